import os
import threading
from typing import Any

from celery import Celery, signals
from django.conf import settings

from dera import notifying

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dera.settings")

app = Celery("dera", include=["orchestration.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
_signalled = threading.Event()


@signals.worker_ready.connect
def start_threads(**_: Any) -> None:
    from orchestration.engine import reconcile  # Models cannot be imported before Django is set up.
    from orchestration.knowledge import keeper

    threading.Thread(target=reconcile.run_forever, name="reconciler", daemon=True).start()
    if not settings.JOINED:  # These need the repositories and the vault key, which a server has.
        threading.Thread(target=keeper.run_forever, name="keeper", daemon=True).start()
        threading.Thread(target=notifying.run_forever, name="notifier", daemon=True).start()


@signals.setup_logging.connect
def keep_djangos_logging(**_: Any) -> None:
    """That it has a receiver is what keeps Celery from setting up its own."""


@signals.worker_shutting_down.connect
def drain(**_: Any) -> None:
    """Phases under way get some time to finish. Then, or at a second signal, their agents are stopped."""
    from orchestration.engine import leases

    leases.drain()
    timer = threading.Timer(0 if _signalled.is_set() else settings.DRAIN_SECONDS, leases.stop_all)
    _signalled.set()
    timer.start()
