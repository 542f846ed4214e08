"""The Celery worker, as the launcher starts it. Celery's own command line would cost it a tenth more memory."""

import os
import warnings

from celery.exceptions import CPendingDeprecationWarning, SecurityWarning
from django.conf import settings

from dera.celery import app
from dera.launcher.stack import hold_root

THREADS = 128  # They wait on processes, and are made as needed.

if __name__ == "__main__":
    for category in (SecurityWarning, CPendingDeprecationWarning):  # about pickle and late acks, which Dera has not
        warnings.simplefilter("ignore", category)
    held = hold_root() if settings.JOINED else None  # A server's launcher holds its root.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # The log is standard error. Celery prints remarks of its own here.
    alone = {"without_mingle": True, "without_gossip": True, "without_heartbeat": True}
    worker = app.Worker(pool_cls="threads", concurrency=THREADS, loglevel="WARNING", quiet=True, **alone)
    worker.start()
    os._exit(worker.exitcode or 0)  # Python cannot safely shut down around the reconciler and the keeper.
