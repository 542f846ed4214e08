import os
import threading
from typing import Any

from celery import Celery, signals

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dera.settings")

app = Celery("dera", include=["orchestration.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()


@signals.worker_ready.connect
def start_reconciler(**_: Any) -> None:
    from orchestration.engine import reconcile  # Models cannot be imported before Django is set up.

    threading.Thread(target=reconcile.run_forever, name="reconciler", daemon=True).start()


@signals.worker_shutting_down.connect
def stop_agents(**_: Any) -> None:
    from orchestration.engine import leases

    leases.drain()
