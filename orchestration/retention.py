"""Giving disk space back. Only what can be made again, and old logs, are removed: never a commit, a ref or an edit."""

import logging
import os
import shutil
import tempfile
import threading
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Max
from django.utils import timezone

from orchestration import disk
from orchestration.config import Disk
from orchestration.git import pool
from orchestration.git.run import GitError
from orchestration.models import LIVE, Attempt, Output, Session
from sdd.models import FINAL, Task

logger = logging.getLogger(__name__)

PASS_SECONDS = 60
DAY = 86_400
LONGEST_LOG = 10_000_000


def start() -> None:
    """On a thread of its own: removing a large folder must not delay a heartbeat."""
    threading.Thread(target=_reclaim_forever, name="retention", daemon=True).start()


def reclaim() -> None:
    """A project is held to the settings of its latest run, and what projects share to the longest of those."""
    latest = Session.objects.values("epic__project").annotate(last=Max("pk")).values("last")
    sessions = list(Session.objects.filter(pk__in=latest).select_related("epic__project"))
    for session in sessions:
        policy = session.config.disk
        short = disk.free_gb() < policy.min_free_gb * disk.MARGIN
        _worktrees(session, time.time() - (0 if short else policy.worktree_days * DAY))
    _output({session.epic.project_id: session.config.disk.log_days for session in sessions})
    before = time.time() - max((s.config.disk.log_days for s in sessions), default=Disk().log_days) * DAY
    _logs(before)
    _conversations(before)


def _reclaim_forever() -> None:
    while True:
        try:
            reclaim()
        except Exception:
            logger.exception("Reclaiming disk space failed, and will be tried again.")
        connection.close()
        time.sleep(PASS_SECONDS)


def _worktrees(session: Session, before: float) -> None:
    """Those that were last used before this time. An unfinished task keeps its own, with its ignored files."""
    clone, project = session.clone, session.epic.project
    unused = pool.last_used(clone) < before
    unfinished = Task.objects.filter(story__epic__project=project).exclude(status__in=FINAL)
    for tree in pool.idle(clone, before):
        if tree.state.owner not in {f"task-{pk}" for pk in unfinished.values_list("pk", flat=True)}:
            with suppress(GitError):  # What cannot be saved stays.
                tree.save()
                _discard(tree.path, clone.folder)
    cache = clone.folder / "cache"
    if unused and cache.exists() and not Attempt.objects.filter(LIVE, session__epic__project=project).exists():
        _discard(cache, clone.folder)
    for folder in clone.folder.glob("trash-*"):
        _remove(folder)


def _discard(folder: Path, project: Path) -> None:
    """In one step, so that a crash leaves no half of it in use."""
    if folder.exists():
        folder.rename(Path(tempfile.mkdtemp(prefix="trash-", dir=project)) / folder.name)


def _remove(folder: Path) -> None:
    for parent, names, _ in os.walk(folder):  # Go's module cache, for one, is read-only.
        for child in (Path(parent, name) for name in names):
            if not child.is_symlink():
                with suppress(OSError):
                    child.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def _output(days_by_project: dict[int, float]) -> None:
    """Of runs that have ended. One short transaction for each attempt, since a writer holds up every other."""
    kept = Output.objects.filter(size__gt=0).order_by()
    holding = Attempt.objects.filter(pk__in=kept.values("attempt")).values("session")
    for run, project, ended in Session.objects.filter(pk__in=holding).values_list("pk", "epic__project", "ended_at"):
        days = days_by_project.get(project)
        if ended and days is not None and ended < timezone.now() - timedelta(days):
            said = f"This output was removed after {days:g} days (`disk.log_days`)."
            for attempt in list(kept.filter(attempt__session=run).values_list("attempt", flat=True).distinct()):
                with transaction.atomic():
                    Output.objects.filter(attempt=attempt).delete()
                    Output.objects.create(attempt_id=attempt, entries=[["log", said]])


def _logs(before: float) -> None:
    for old in settings.DERA_HOME.glob("logs/*.old"):
        if old.stat().st_mtime < before:
            old.unlink()
    for log in settings.DERA_HOME.glob("logs/*.log"):
        if log.stat().st_size > LONGEST_LOG:  # Its writer keeps it open, and appends.
            with log.open("r+b") as file:
                file.seek(-LONGEST_LOG, os.SEEK_END)
                end = file.read()
                file.truncate(0)
            log.with_suffix(".old").write_bytes(end)


def _conversations(before: float) -> None:
    """An agent whose conversation has gone starts afresh. Agents write these folders, so no link is followed."""
    for store in settings.DERA_HOME.glob("agents/*/store"):
        for _, _, names, folder in os.fwalk(store):
            for name in names:
                with suppress(OSError):
                    if name.endswith(".jsonl") and os.lstat(name, dir_fd=folder).st_mtime < before:
                        os.unlink(name, dir_fd=folder)
