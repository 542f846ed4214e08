from sdd.models import FINAL, Status, Story, Task
from sdd.plan import Mark, Progress


def progress_of(story: Story, landing: Task | None = None) -> Progress:
    """The marks that the plan should hold once `landing` has landed; without one, now that the work has stopped."""
    tasks = story.tasks.exclude(mark=Mark.CANCELLED).values_list(
        "key", "status", "source", "blocked_by", "digest", named=True
    )
    others = [task for task in tasks if landing is None or task.key != landing.key]
    planned = [task for task in tasks if task.digest]
    left = [task for task in others if task.status != Status.DONE]
    ended = landing is None or all(task.status in FINAL for task in left)
    return Progress(
        done=frozenset([landing.key] if landing else []),
        blocked={task.key: task.blocked_by for task in left if ended and task.blocked_by},
        sources={task.key: task.source for task in planned},
        completed=len(planned) - sum(bool(task.digest) for task in left),
        total=len(planned),
        proven=frozenset(story.proven),
        ended=ended,
        complete=not left and set(story.completion) <= set(story.proven),
    )
