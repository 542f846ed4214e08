"""Repairs what a crash or a lost message left behind. It is never the normal way from one phase to the next."""

import logging
import time
from contextlib import suppress
from datetime import timedelta
from itertools import count
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from orchestration import disk, retention, wal
from orchestration.bob.exports import Exporter
from orchestration.config import Disk
from orchestration.engine import chains, control, leases, placement
from orchestration.engine.advance import advance
from orchestration.engine.states import Actor, locked, tell
from orchestration.models import LIVE, Attempt, Checkpoint, Session
from orchestration.process import owned
from sdd.models import Phase, Story, Task

logger = logging.getLogger(__name__)

TICK = 0.5
TICKS_PER_PASS = 4
RESEND_AFTER = timedelta(seconds=2)


def run_forever() -> None:
    """On a thread of its own, so that it runs while every slot is busy."""
    exporter, reported = Exporter(), 0.0
    retention.start()
    for tick in count():
        try:
            # In this order: after the machine has slept, this worker's leases are renewed before any is judged.
            leases.renew()
            if time.time() - reported > leases.HEARTBEAT.total_seconds() or leases.is_draining():
                leases.report(0 if settings.JOINED and disk.free_gb() < Disk().min_free_gb else settings.SLOTS)
                reported = time.time()
            if tick % TICKS_PER_PASS == 0:
                reconcile(resend_after=RESEND_AFTER if tick else timedelta())
            if tick % 2 == 0 and not settings.JOINED:
                exporter.refresh()
                if connection.vendor == "sqlite":
                    wal.checkpoint(connection.settings_dict["NAME"])
        except Exception:
            logger.exception("The reconciler failed, and will try again.")
            connection.close()
        time.sleep(TICK)


def reconcile(resend_after: timedelta = RESEND_AFTER) -> None:
    if Attempt.objects.filter(LIVE).exists():  # A server at rest is spared the longer queries.
        _mend_attempts(resend_after)
    if Session.objects.filter(status__in=[Session.Status.RUNNING, Session.Status.WAITING]).exists():
        _mend_sessions()
    _poll_pull_requests()


def _mend_attempts(resend_after: timedelta) -> None:
    now = timezone.now()
    unclaimed = Attempt.objects.filter(LIVE, token="", published_at__lte=now - resend_after)
    for attempt in unclaimed.filter(worker=settings.ROOT_ID):
        leases.holding(attempt).update(published_at=now)
        chains.publish(attempt)
    # A person's terminal claims its own attempt at once, unless it was killed just then.
    unclaimed.filter(phase=Phase.ATTACH, published_at__lt=now - leases.EXPIRY).update(ended_at=now, outcome="lost")
    for attempt in leases.abandoned():
        recover(attempt)
    placement.assign()


def _mend_sessions() -> None:
    now = timezone.now()
    busy = Exists(Attempt.objects.filter(LIVE, session=OuterRef("pk")))
    due: Any = Exists(Task.objects.filter(story__epic=OuterRef("epic"), not_before__lte=now))
    due |= Exists(Story.objects.filter(epic=OuterRef("epic"), not_before__lte=now))
    due |= Q(disk.held())
    for pk in Session.objects.filter(~Q(busy) | Q(due), status=Session.Status.RUNNING).values_list("pk", flat=True):
        with locked(pk) as session:
            advance(session)
    overdue = Checkpoint.objects.filter(answer="", pause_at__lte=now, session__status=Session.Status.WAITING)
    for pk in set(overdue.values_list("session", flat=True)):
        with locked(pk):
            if overdue.filter(session=pk).update(pause_at=None, timed_out=True):  # An answer may have come meanwhile.
                control.pause(pk, Actor("the checkpoint's timeout"))


def _poll_pull_requests() -> None:
    now = timezone.now()
    for session in Session.objects.filter(poll_at__lte=now, home=settings.ROOT_ID):
        later = now + timedelta(seconds=session.config.pull_request_poll_seconds)
        if Session.objects.filter(pk=session.pk, poll_at=session.poll_at).update(poll_at=later):
            chains.send(session.home, chains.POLL, [(session.pk,)])


def recover(attempt: Attempt) -> None:
    if attempt.worker == settings.ROOT_ID:
        owned.end_marked(attempt.token)
    with suppress(leases.LeaseLost), locked(attempt.session_id) as session:
        leases.release(attempt, Attempt.Outcome.LOST)
        for cost in attempt.costs.filter(seconds=None):  # Its time counts towards the caps, as far as it is known.
            cost.seconds = max(((attempt.heartbeat_at or cost.created_at) - cost.created_at).total_seconds(), 0)
            cost.save(update_fields=["seconds"])
        tell(session, "lost", f"The worker that ran {attempt.phase} was lost; it starts again.", attempt.task)
        advance(session)
