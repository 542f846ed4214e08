"""`dera logs`."""

import time
from collections.abc import Callable
from pathlib import Path

from dera.cli.finding import find_run, find_task
from dera.terminal import put
from orchestration.models import Output, Session
from sdd.models import FINAL, Task

POLL = 0.25


def show(repo: Path | None, number: int | None, key: str, *, follow: bool) -> None:
    session = find_run(repo, number)
    task = find_task(session, key) if key else None
    print_new = _transcripts(task) if task else _events(session)
    while True:
        ended = _has_ended(session, task)  # Asked first, so that the last lines are not missed.
        print_new()
        if ended or not follow:
            break
        time.sleep(POLL)
    if task and task.attempts.exists():
        put(f"\nIts edits are kept under refs/dera/tasks/{task.pk}/ in {session.clone.path}")


def _has_ended(session: Session, task: Task | None) -> bool:
    if task:
        task.refresh_from_db()
        return task.status in FINAL
    session.refresh_from_db()
    return session.status not in Session.UNFINISHED


def _events(session: Session) -> Callable[[], None]:
    seen = 0

    def print_new() -> None:
        nonlocal seen
        for event in session.events.filter(pk__gt=seen).iterator():
            put(f"{event.created_at.astimezone():%Y-%m-%d %H:%M:%S}  {event.message}")
            seen = event.pk

    return print_new


def _transcripts(task: Task) -> Callable[[], None]:
    opened: set[int] = set()
    closed: set[int] = set()
    last_batch = last_check = 0

    def print_new() -> None:
        nonlocal last_batch, last_check
        for attempt in task.attempts.exclude(started_at=None):
            if attempt.pk not in opened:
                put(f"== {attempt.phase}")
                opened.add(attempt.pk)
            for batch in Output.objects.filter(attempt=attempt, pk__gt=last_batch).iterator(chunk_size=50):
                put(str(batch))
                last_batch = batch.pk
            if attempt.ended_at and attempt.pk not in closed:
                for run in task.check_runs.filter(pk__gt=last_check, created_at__lte=attempt.ended_at):
                    put(f"$ {run.command}\n{run.output}\n{run}")
                    last_check = run.pk
                put(f"-- {attempt.outcome} {attempt.failure}".rstrip())
                closed.add(attempt.pk)

    return print_new
