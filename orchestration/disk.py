"""Room on the runtime root's disk: no work starts while it is short."""

import os

from django.conf import settings
from django.db.models import OuterRef, Subquery
from django.db.models.lookups import Exact

from orchestration.engine.states import tell
from orchestration.models import Event, Session

LOW, FREED = "disk_low", "disk_freed"  # kinds of event
MARGIN = 1.1  # Work resumes a little above the limit, so that it does not start and stop at every file.
FEWEST_FILES = 1000


def free_gb() -> float:
    """A disk that can take no more files is full, whatever its bytes say."""
    disk = os.statvfs(settings.DERA_HOME)
    return 0 if disk.f_files and disk.f_favail < FEWEST_FILES else disk.f_bavail * disk.f_frsize / 1e9


def admits(session: Session) -> bool:
    """Whether more of its work may start. Each change of mind is told. The caller holds the session's lock."""
    if session.home != settings.ROOT_ID:  # Another machine's worker offers no slots while its own disk is short.
        return not is_held(session)
    was_held, free, least = is_held(session), free_gb(), session.config.disk.min_free_gb
    short = free < least * (MARGIN if was_held else 1)
    if short and not was_held:
        said = f"The disk of {settings.DERA_HOME} has {free:.1f} GB free, so nothing more starts."
        tell(session, LOW, f"{said} The run goes on by itself at {least * MARGIN:.1f} GB (`disk.min_free_gb`).")
    elif was_held and not short:
        tell(session, FREED, f"The disk has {free:.1f} GB free, so the run goes on.")
    return not short


def held() -> Exact:
    """A filter for the sessions that wait for room."""
    told = Event.objects.filter(session=OuterRef("pk"), kind__in=[LOW, FREED]).order_by("-pk")
    return Exact(Subquery(told.values("kind")[:1]), LOW)


def is_held(session: Session) -> bool:
    return Session.objects.filter(held(), pk=session.pk).exists()
