"""Which tasks take their next step now. It decides from plain values and changes nothing."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from sdd.gates import overlap
from sdd.models import FINAL, Phase, Status, Story

UNDER_REVIEW = {Phase.QA, Phase.REVIEW, Phase.LAND}  # Its latest change has passed Dera's checks.
MOVING = {Status.PENDING, Status.RUNNING}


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
    updated_at: datetime
    patient: bool


class Order:
    """What a story's unfinished tasks wait for."""

    def __init__(self, tasks: Sequence[Candidate], look_ahead: int = 0) -> None:
        self.tasks, self.look_ahead = {task.key: task for task in tasks}, look_ahead

    def awaited(self, task: Candidate) -> list[Candidate]:
        return [self.tasks[key] for key in task.depends_on if key in self.tasks]

    def beneath(self, task: Candidate) -> list[Candidate] | None:
        """The unlanded tasks that it would build on, each after its own. None if it may not go ahead of them."""
        found: dict[str, Candidate] = {}
        # One that has its starting point goes on from there while a dependency is corrected.
        starts = not task.revision or task.phase == Phase.REPAIR
        level = self.awaited(task)
        if level and (task.patient or task.phase == Phase.LAND):
            return None
        for _ in range(self.look_ahead):
            if not level or any(d.status not in MOVING or (starts and d.phase not in UNDER_REVIEW) for d in level):
                break
            for each in level:  # One that is met again, further down, moves further down.
                found[each.key] = found.pop(each.key, each)
            level = list({below.key: below for each in level for below in self.awaited(each)}.values())
        return None if level else list(reversed(found.values()))

    def landings(self) -> list[Candidate]:
        """The merge queue, in the order in which it lands if all goes well."""
        waiting = [t for t in self.tasks.values() if t.phase == Phase.LAND and t.status in MOVING and not t.not_before]
        waiting.sort(key=lambda task: (task.updated_at, task.pk))
        queue: dict[str, Candidate] = {}
        while task := next((t for t in waiting if all(d.key in queue for d in self.awaited(t))), None):
            waiting.remove(task)
            queue[task.key] = task
        return list(queue.values())


def choose(
    tasks: list[Candidate], live: set[int], slots: int, now: datetime, look_ahead: int = 0
) -> Iterator[tuple[Candidate, list[str]]]:
    """Each task, with those that it goes ahead of.

    Work that is certain comes first; then what has begun, what a person put first, and the longest remaining chain.
    A task holds one of the `slots` from its executor to its last gate. Landings take none, and go one at a time.
    """
    order = Order(tasks, look_ahead)
    # One that only waits for its dependencies keeps nobody from a file.
    running = [t for t in tasks if t.status == Status.RUNNING and (t.pk in live or not order.awaited(t))]
    slots -= sum(task.pk in live and task.phase != Phase.LAND for task in running)
    if not any(task.pk in live and task.phase == Phase.LAND for task in running):
        yield from (
            (task, []) for task in [t for t in order.landings() if t.pk not in live][:1] if not order.awaited(task)
        )
    if slots <= 0:
        return
    due = [
        (task, [each.key for each in beneath])
        for task in tasks
        if task.pk not in live and task.status in MOVING and task.phase != Phase.LAND
        if (task.not_before is None or task.not_before <= now) and (beneath := order.beneath(task)) is not None
    ]
    for task, ahead_of in sorted(due, key=lambda pair: (bool(pair[1]), *_urgency(pair[0]))):
        if task.status == Status.PENDING:
            rivals = (other for other in running if other.key not in ahead_of and collide(task, other))
            if any(task.key not in other.depends_on for other in rivals):
                continue
            running.append(task)
        yield task, ahead_of
        if not (slots := slots - 1):
            return


def collide(one: Candidate, other: Candidate) -> bool:
    """Repairs of one file also take turns: side by side, all but one would conflict again."""
    return overlap(one.files + one.conflicts, other.files + other.conflicts)


def _urgency(task: Candidate) -> tuple[bool, int, int, int]:
    return task.status != Status.RUNNING and not task.revision, -task.priority, -task.rank, task.pk


def order_of(story: Story, look_ahead: int = 0) -> Order:
    rows = story.tasks.exclude(status__in=FINAL).values_list(*Candidate._fields)
    return Order([Candidate(*row) for row in rows], look_ahead)
