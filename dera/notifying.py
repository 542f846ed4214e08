"""Each notifier is served by a short-lived process of its own, so one that hangs delays nothing and nobody."""

import logging
import subprocess
import sys
import threading
import time

from django.conf import settings
from django.db import connection
from filelock import FileLock

logger = logging.getLogger(__name__)

REST, REST_AFTER_A_FAULT = 2, 10


def wake(pk: int) -> subprocess.Popen[bytes]:
    """It outlives its parent, so a run's last news goes out after the run's own server has stopped."""
    with (settings.DERA_HOME / "logs/notifier.log").open("ab") as log:
        argv = [sys.executable, "-P", "-m", __name__, str(pk)]
        return subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)


def run_forever() -> None:
    from orchestration.models import Notifier  # Models cannot be imported before Django is set up.
    from orchestration.notices import herald

    senders: dict[int, subprocess.Popen[bytes]] = {}
    listeners: dict[int, threading.Thread] = {}
    while True:
        try:
            senders = {pk: sender for pk, sender in senders.items() if sender.poll() is None}
            senders |= {each.pk: wake(each.pk) for each in herald.due() if each.pk not in senders}
            for pk in Notifier.objects.exclude(chat=None).values_list("pk", flat=True):
                if pk not in listeners or not listeners[pk].is_alive():
                    listeners[pk] = threading.Thread(target=_listen, args=(pk,), name="telegram", daemon=True)
                    listeners[pk].start()
        except Exception:
            logger.exception("The notifiers could not be looked at.")
            connection.close()
        time.sleep(REST)


def _listen(pk: int) -> None:
    from orchestration.models import Notifier
    from orchestration.notices import bot, telegram
    from sdd.errors import BadInput

    try:
        while listener := Notifier.objects.filter(pk=pk).exclude(chat=None).first():
            bot.poll(listener)
    except (telegram.TelegramError, BadInput) as error:
        Notifier.objects.filter(pk=pk).update(last_error=str(error))
        time.sleep(max(getattr(error, "retry_after", 0), REST_AFTER_A_FAULT))
    finally:
        connection.close()


def _send(pk: int) -> None:
    import django

    django.setup()
    from orchestration.models import Notifier
    from orchestration.notices import herald

    with FileLock(settings.DERA_HOME / f"data/notifier-{pk}.lock", timeout=120):
        for notifier in Notifier.objects.filter(pk=pk):
            herald.catch_up(notifier)


if __name__ == "__main__":
    _send(int(sys.argv[1]))
