from datetime import datetime

from django.utils import timezone

from orchestration.engine.schedule import Candidate, collide
from orchestration.models import LIVE, Session
from sdd.models import FINAL, Phase, Status, Task
from sdd.plan import Mark

FIELDS = [*Candidate._fields[1:], "story", "commit", "waits_for", "mark"]  # those of a task that are read here


class Activity:
    """What each task is doing, or why it waits."""

    def __init__(self, session: Session, tasks: list[Task]) -> None:
        self.session = session
        self.started = dict(session.attempts.filter(LIVE).values_list("task", "published_at"))
        self.checkpoints = dict(session.checkpoints.filter(answer="").values_list("key", "pk"))
        self.unfinished = {task.key for task in tasks if task.status not in FINAL}
        self.running = [_candidate(task) for task in tasks if task.status == Status.RUNNING]
        self.story = session.story

    def of(self, task: Task) -> str:
        if task.status in FINAL:
            return (
                task.commit[:10]
                if task.status == Status.DONE and task.commit
                else f"{task.mark} in the plan" * (task.mark != Mark.OPEN)
            )
        if task.pk in self.started:
            return f"{task.phase} {_since(self.started[task.pk])}"
        if number := self.checkpoints.get(task.waits_for or self.story.waits_for):
            return f"checkpoint {number}"
        if task.not_before:
            return f"usage limit, until {task.not_before.astimezone():%a %H:%M}"
        if needed := [key for key in task.depends_on if key in self.unfinished]:
            return f"after {', '.join(needed)}"
        if self.session.status == Session.Status.PAUSED:
            return "paused"
        if task.status == Status.PENDING and (rivals := [o.key for o in self.running if collide(_candidate(task), o)]):
            return f"shares a file with {', '.join(rivals)}"
        if self.story.phase == Phase.PREPARE:
            return "after the first checks"
        return "in the merge queue" if task.phase == Phase.LAND else "for a free slot"


def _candidate(task: Task) -> Candidate:
    return Candidate(*(getattr(task, name) for name in Candidate._fields))


def _since(moment: datetime) -> str:
    minutes, seconds = divmod(int((timezone.now() - moment).total_seconds()), 60)
    return f"{minutes}:{seconds:02}"
