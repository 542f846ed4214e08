import os
import sys

from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dera.settings")

# The event loop gives the interpreter up at every socket write, and by default waits 5 ms to get it back from a thread
# that renders a page.
sys.setswitchinterval(0.0005)

http = get_asgi_application()

from dashboard.stream.socket import application as websocket  # noqa: E402 (it needs the models)

application = ProtocolTypeRouter({"http": http, "websocket": websocket})
