"""How far a story's tasks have come, as its plan is to show it."""

from collections.abc import Collection

from django.db.models import Q, QuerySet

from sdd.models import FINAL, Status, Story, Task
from sdd.plan import Mark, Progress


def wanted(tasks: QuerySet[Task]) -> QuerySet[Task]:
    taken_back = Q(optional=True, status__in=[Status.SKIPPED, Status.CANCELLED])
    return tasks.filter(role="").exclude(Q(mark=Mark.CANCELLED) | taken_back)


def all_done(tasks: QuerySet[Task]) -> bool:
    return not wanted(tasks).filter(mark=Mark.OPEN).exclude(status=Status.DONE).exists()


def progress_of(story: Story, landing: Task | None = None, after: Collection[Task] = ()) -> Progress:
    """The marks that the plan should hold once `landing` has landed; without one, now that the work has stopped.

    The tasks in `after` are taken to have landed before it.
    """
    # A trunk's plan also tells of the stories that have joined it.
    joined = Story.objects.filter(Q(pk=story.pk) | Q(joined=True), epic=story.epic_id)
    own = Q(story=story) if story.key else Q(story__in=joined)
    if landing:
        own |= Q(pk=landing.pk)
    rows = wanted(Task.objects.filter(own)).values_list(
        "key", "status", "source", "blocked_by", "digest", "steps", "mark", named=True
    )
    foreseen = {task.key for task in after}
    tasks = [row._replace(status=Status.DONE) if row.key in foreseen else row for row in rows]
    others = [task for task in tasks if landing is None or task.key != landing.key]
    planned = [task for task in tasks if task.digest]
    left = [task for task in others if task.status != Status.DONE]
    ended = landing is None or all(task.status in FINAL for task in left)
    done = {landing.key} if landing else set()
    # The marks of earlier landings are not in an edited plan, nor in a story that was fitted onto its epic.
    if story.plan_edits or (story.key and not landing):
        done.update(task.key for task in planned if task.status == Status.DONE and task.mark == Mark.OPEN)
    return Progress(
        done=frozenset(done),
        blocked={task.key: task.blocked_by for task in left if ended and task.blocked_by},
        sources={task.key: task.source for task in planned},
        steps={task.key: [name for name, mark in task.steps.items() if mark == Mark.OPEN] for task in planned},
        completed=len(planned) - sum(bool(task.digest) for task in left),
        total=len(planned),
        proven=frozenset(story.proven),
        unproven=frozenset(story.completion) - set(story.proven),
        ended=ended,
        complete=not left and set(story.completion) <= set(story.proven),
    )
