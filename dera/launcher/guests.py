"""Runs that use another command's stack say so, and its owner does not stop their agents in mid-turn."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings


@contextmanager
def attending() -> Iterator[None]:
    with (settings.DERA_HOME / "data/guests.lock").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def any_left() -> bool:
    with (settings.DERA_HOME / "data/guests.lock").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
