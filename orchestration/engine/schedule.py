"""Which tasks take their next step now. It decides from plain values and changes nothing."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from sdd.gates import overlap
from sdd.models import Phase, Status


class Candidate(NamedTuple):
    """A task that has not ended."""

    pk: int
    key: str
    status: str
    phase: str
    priority: int
    rank: int
    revision: int
    depends_on: list[str]
    files: list[str]
    conflicts: list[str]
    not_before: datetime | None


def choose(tasks: list[Candidate], live: set[int], slots: int, now: datetime) -> Iterator[Candidate]:
    """Work that has begun comes first, then what a person put first, then the longest remaining chain.

    A task holds one of the `slots` from its executor to its last gate. Landings take none, and go one at a time.
    """
    unfinished = {task.key for task in tasks}
    running = [task for task in tasks if task.status == Status.RUNNING]
    landing = any(task.pk in live and task.phase == Phase.LAND for task in running)
    slots -= sum(task.pk in live and task.phase != Phase.LAND for task in running)
    for task in sorted(
        tasks, key=lambda t: (t.status != Status.RUNNING and not t.revision, -t.priority, -t.rank, t.pk)
    ):
        due = task.pk not in live and (task.not_before is None or task.not_before <= now)
        if not due or task.status not in {Status.PENDING, Status.RUNNING}:
            continue
        if landing if task.phase == Phase.LAND else slots <= 0:
            continue
        if task.status == Status.PENDING:
            if unfinished.intersection(task.depends_on) or any(collide(task, other) for other in running):
                continue
            running.append(task)
        if task.phase == Phase.LAND:
            landing = True
        else:
            slots -= 1
        yield task


def collide(one: Candidate, other: Candidate) -> bool:
    """Repairs of one file also take turns: side by side, all but one would conflict again."""
    return overlap(one.files + one.conflicts, other.files + other.conflicts)
