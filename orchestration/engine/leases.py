"""Who runs an attempt. Every write by its runner is conditional on the token, so a stale one changes nothing."""

import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db.models import Manager, QuerySet
from django.utils import timezone

from orchestration.models import LIVE, Attempt
from orchestration.process import owned
from sdd.models import Phase

HEARTBEAT = timedelta(seconds=10)
EXPIRY = timedelta(seconds=60)

_held: dict[str, threading.Event] = {}
_draining = threading.Event()


class LeaseLost(Exception):
    pass


@contextmanager
def claim(stretch: str, phase: str) -> Iterator[tuple[Attempt, threading.Event] | None]:
    """The attempt, and an event that is set when its runner must stop; None if the message came twice, or late."""
    token, now = secrets.token_hex(16), timezone.now()
    attempts = Attempt.objects.filter(stretch=stretch, phase=phase)
    owner = {"token": token, "host": socket.gethostname(), "process": owned.identity()}
    if _draining.is_set() or not attempts.filter(LIVE, token="").update(**owner, started_at=now, heartbeat_at=now):
        yield None
        return
    stop = _held[token] = threading.Event()
    if _draining.is_set():
        stop.set()
    try:
        yield attempts.select_related("session__epic__project", "story__epic", "task").get(), stop
    finally:
        del _held[token]


def holding(attempt: Attempt) -> QuerySet[Attempt]:
    return Attempt.objects.filter(LIVE, pk=attempt.pk, token=attempt.token)


def release(attempt: Attempt, outcome: Attempt.Outcome, failure: str = "") -> None:
    if not holding(attempt).update(ended_at=timezone.now(), outcome=outcome, failure=failure):
        raise LeaseLost


def take(attempts: Manager[Attempt] | QuerySet[Attempt]) -> None:
    """Each runner then stops its agent and saves its edits. A delivery is left to finish: that work has landed."""
    live = attempts.filter(LIVE).exclude(phase=Phase.DELIVER)
    live.update(ended_at=timezone.now(), outcome=Attempt.Outcome.INTERRUPTED)


def renew() -> None:
    """Beat for this process's attempts, and stop those that were taken from it."""
    held, now = dict(_held), timezone.now()
    if not held:
        return
    attempts = Attempt.objects.filter(LIVE, token__in=held)
    beats = dict(attempts.values_list("token", "heartbeat_at"))
    if any(beat and now - beat > HEARTBEAT for beat in beats.values()):
        attempts.update(heartbeat_at=now)
    for token in held.keys() - beats.keys():
        held[token].set()


def drain() -> None:
    _draining.set()
    for stop in list(_held.values()):
        stop.set()


def is_abandoned(attempt: Attempt) -> bool:
    if attempt.host == socket.gethostname() and not owned.is_alive(attempt.process):
        return True
    return attempt.heartbeat_at is not None and timezone.now() - attempt.heartbeat_at > EXPIRY
