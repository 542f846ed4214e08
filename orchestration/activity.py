from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from orchestration import disk
from orchestration.engine.schedule import Candidate, collide
from orchestration.models import LIVE, Attempt, Checkpoint, Session
from sdd.models import FINAL, Phase, Status, Story, Task
from sdd.plan import Mark

FIELDS = [*Candidate._fields[1:], "story", "commit", "waits_for", "mark", "role"]  # those of a task that are read here


class Activity:
    """What each of these tasks is doing, or why it waits, in a fixed number of queries."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        stories = Story.objects.filter(pk__in={task.story_id for task in tasks}).select_related("epic__session")
        self.stories = {story.pk: story for story in stories}
        trunks = Story.objects.filter(epic__in={story.epic_id for story in stories}, key="")
        self.trunk_waits = dict(trunks.values_list("epic", "waits_for"))
        self.live = {attempt.task_id: attempt for attempt in Attempt.objects.filter(LIVE)}
        self.checkpoints = {(c.session_id, c.key): c for c in Checkpoint.objects.filter(answer="")}
        self.short_of_disk = set(
            Session.objects.filter(disk.held(), status=Session.Status.RUNNING).values_list("epic", flat=True)
        )
        others = Task.objects.filter(story__in=self.stories).exclude(status__in=FINAL)
        needed = {key for task in tasks if task.status not in FINAL for key in task.depends_on}
        self.unfinished = set(others.filter(key__in=needed).values_list("story", "key"))
        running = others.filter(status=Status.RUNNING).values_list("story", *Candidate._fields)
        self.running = [(story, Candidate(*fields)) for story, *fields in running]

    def session(self, task: Task) -> Session:
        return self.stories[task.story_id].epic.session

    def checkpoint(self, task: Task) -> Checkpoint | None:
        """The question that holds it, which may be one about the whole run."""
        story = self.stories[task.story_id]
        key = task.waits_for or story.waits_for or self.trunk_waits.get(story.epic_id, "")
        return None if task.status in FINAL else self.checkpoints.get((self.session(task).pk, key))

    def awaited(self, task: Task) -> list[str]:
        return [key for key in task.depends_on if (task.story_id, key) in self.unfinished]

    def of(self, task: Task) -> str:
        if task.status in FINAL:
            return task.commit[:10] if task.status == Status.DONE and task.commit else self.why(task)
        if (attempt := self.live.get(task.pk)) and attempt.worker:
            doing = f"{attempt.phase} {duration(timezone.now() - attempt.published_at)}"
            return f"{doing} (ahead)" if attempt.ahead else doing
        return self.why(task)

    def why(self, task: Task) -> str:
        """Empty for a task that is at work or has landed."""
        if task.status in FINAL:
            marks: dict[str, str] = {Mark.DONE: _("done in the plan"), Mark.OPEN: ""}
            return marks.get(task.mark, _("left out by the plan"))
        if task.pk in self.live:
            return "" if self.live[task.pk].worker else _("waits for a worker")
        if task.status == Status.PAUSED:
            return _("paused")
        if checkpoint := self.checkpoint(task):
            return _("waits for checkpoint %(number)s") % {"number": checkpoint.pk}
        if self.session(task).status == Session.Status.PAUSED:
            return _("the run is paused")
        if task.not_before:
            return _("usage limit, until %(time)s") % {"time": f"{task.not_before.astimezone():%Y-%m-%d %H:%M}"}
        story = self.stories[task.story_id]
        if story.epic_id in self.short_of_disk:
            return _("waits for room on the disk")
        if story.status == Status.PENDING:
            return _("waits for its story's turn")
        if story.phase in {Phase.VALIDATION, Phase.REDRAFT}:
            return _("its story is being validated")
        if needed := self.awaited(task):
            said = _("parked until %(tasks)s has landed") if task.revision else _("after %(tasks)s")
            return said % {"tasks": ", ".join(needed)}
        if task.status == Status.PENDING:
            own = Candidate(*(getattr(task, name) for name in Candidate._fields))
            if rivals := [other.key for pk, other in self.running if pk == story.pk and collide(own, other)]:
                return _("shares a file with %(tasks)s") % {"tasks": ", ".join(rivals)}
        if story.phase == Phase.PREPARE:
            return _("after the first checks")
        return _("in the merge queue") if task.phase == Phase.LAND else _("waits for a free slot")


def duration(span: timedelta) -> str:
    minutes, seconds = divmod(max(int(span.total_seconds()), 0), 60)
    return f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m{seconds:02}s"
