"""What is tidied when Bob or the server starts. No commit, ref, worktree or row is ever removed."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.template.defaultfilters import pluralize
from django.utils import timezone

from orchestration.bob.exports import SNAPSHOTS
from orchestration.engine import control, leases, reconcile
from orchestration.engine.states import Actor
from orchestration.models import Event, Session

IDLE = timedelta(days=30)
SNAPSHOT_AGE = timedelta(days=90)


def run() -> str:
    """Gives its one-line summary."""
    now = timezone.now()
    recent = Event.objects.filter(session=OuterRef("pk"), created_at__gt=now - IDLE)
    idle = list(Session.objects.filter(~Exists(recent), archived=False).values_list("pk", flat=True))
    dead = leases.abandoned()
    for attempt in dead:
        reconcile.recover(attempt)
    for pk in idle:
        control.pause(pk, Actor("the clean-up"))
    Session.objects.filter(pk__in=idle).update(archived=True, poll_at=None)
    snapshots = (settings.DERA_HOME / SNAPSHOTS).glob("*.json")
    old = [file for file in snapshots if file.stat().st_mtime < (now - SNAPSHOT_AGE).timestamp()]
    for file in old:
        file.unlink(missing_ok=True)
    counts = {"lock": len(dead), "session": len(idle), "snapshot": len(old)}
    listed = ", ".join(f"{count} {name}{pluralize(count)}" for name, count in counts.items())
    return f"Cleanup: {listed} removed"
