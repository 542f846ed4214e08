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
        (task or session).refresh_from_db()
        ended = task.status in FINAL if task else session.status not in Session.UNFINISHED
        print_new()
        if ended or not follow:
            break
        time.sleep(POLL)
    if task and task.attempts.exists():
        put(f"\nIts edits are kept under refs/dera/tasks/{task.pk}/ in {session.clone.path}")


def _events(session: Session) -> Callable[[], None]:
    seen = 0

    def print_new() -> None:
        nonlocal seen
        for event in session.events.filter(pk__gt=seen).iterator():
            put(f"{event.created_at.astimezone():%Y-%m-%d %H:%M:%S}  {event.message}")
            seen = event.pk

    return print_new


def _transcripts(task: Task) -> Callable[[], None]:
    opened, closed, batches, checks = set(), set(), 0, 0

    def print_new() -> None:
        nonlocal batches, checks
        for attempt in task.attempts.exclude(started_at=None):
            if attempt.pk not in opened:
                put(f"== {attempt.phase}")
                opened.add(attempt.pk)
            for batch in Output.objects.filter(attempt=attempt, pk__gt=batches).iterator(chunk_size=50):
                put(str(batch))
                batches = batch.pk
            if attempt.ended_at and attempt.pk not in closed:
                for run in task.check_runs.filter(pk__gt=checks, created_at__lte=attempt.ended_at):
                    put(f"$ {run.command}\n{run.output}\n{run}")
                    checks = run.pk
                put(f"-- {attempt.outcome} {attempt.failure}".rstrip())
                closed.add(attempt.pk)

    return print_new
