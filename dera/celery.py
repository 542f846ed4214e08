import os
import threading
from typing import Any

from celery import Celery, signals

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dera.settings")

app = Celery("dera", include=["orchestration.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()


@signals.worker_ready.connect
def start_threads(**_: Any) -> None:
    from orchestration.engine import reconcile  # Models cannot be imported before Django is set up.
    from orchestration.knowledge import keeper

    threading.Thread(target=reconcile.run_forever, name="reconciler", daemon=True).start()
    threading.Thread(target=keeper.run_forever, name="keeper", daemon=True).start()


@signals.worker_shutting_down.connect
def stop_agents(**_: Any) -> None:
    from orchestration.engine import leases

    leases.drain()
