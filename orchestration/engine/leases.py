"""Who runs an attempt. Every write by its runner is conditional on the token, so a stale one changes nothing."""

import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib.metadata import version

from django.conf import settings
from django.db.models import Manager, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from orchestration.models import LIVE, Attempt, Worker
from orchestration.process import owned
from sdd.models import Phase

# Leases are timed by the database's clock, which all machines share.
EXPIRY = timedelta(seconds=settings.LEASE_SECONDS)
HEARTBEAT = EXPIRY / 6


class Stop(threading.Event):
    """Also set once the lease has gone unconfirmed for as long as it lasts: by then the work is another's."""

    def __init__(self) -> None:
        super().__init__()
        self.confirmed = time.monotonic()

    def is_set(self) -> bool:
        return super().is_set() or time.monotonic() - self.confirmed > EXPIRY.total_seconds()


_held: dict[str, Stop] = {}
_draining, _stopping = threading.Event(), threading.Event()


class LeaseLost(Exception):
    pass


@contextmanager
def claim(stretch: str, phase: str) -> Iterator[tuple[Attempt, threading.Event] | None]:
    """The attempt, and an event that is set when its runner must stop; None if the message came twice, or late."""
    token = secrets.token_hex(16)
    attempts = Attempt.objects.filter(stretch=stretch, phase=phase, worker__in=["", settings.ROOT_ID])
    owner = {"token": token, "worker": settings.ROOT_ID, "process": owned.identity(), "started_at": timezone.now()}
    if _draining.is_set() or not attempts.filter(LIVE, token="").update(**owner, heartbeat_at=Now()):
        yield None
        return
    stop = _held[token] = Stop()
    if _stopping.is_set():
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
    held = dict(_held)
    if not held:
        return
    attempts = Attempt.objects.filter(LIVE, token__in=held)
    beats = dict(attempts.annotate(due=Q(heartbeat_at__lt=Now() - HEARTBEAT)).values_list("token", "due"))
    if any(beats.values()):
        attempts.update(heartbeat_at=Now())
    for token, stop in held.items():
        stop.confirmed = time.monotonic()
        if token not in beats:
            stop.set()


def report(slots: int) -> None:
    """Say that this worker is there, and what it takes."""
    own = {"host": socket.gethostname(), "version": version("dera-orchestrator"), "seen_at": Now(), "slots": slots}
    own |= {"joined": settings.JOINED, "confines": settings.CONFINES, "draining": _draining.is_set()}
    if not Worker.objects.filter(root=settings.ROOT_ID).update(**own):
        Worker.objects.create(root=settings.ROOT_ID, **own)


def drain() -> None:
    """Take nothing new."""
    _draining.set()


def is_draining() -> bool:
    return _draining.is_set()


def stop_all() -> None:
    _stopping.set()
    for stop in list(_held.values()):
        stop.set()


def abandoned() -> list[Attempt]:
    claimed = Attempt.objects.filter(LIVE).exclude(token="").select_related("task")
    return [
        attempt
        for attempt in claimed.annotate(expired=Q(heartbeat_at__lt=Now() - EXPIRY))
        if attempt.expired or (attempt.worker == settings.ROOT_ID and not owned.is_alive(attempt.process))
    ]
