import os

from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dera.settings")

http = get_asgi_application()

from dashboard.stream.socket import application as websocket  # noqa: E402 (it needs the models)

application = ProtocolTypeRouter({"http": http, "websocket": websocket})
