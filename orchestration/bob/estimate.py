"""What an epic will cost, going by what this project's agents have cost so far."""

from collections import defaultdict
from statistics import fmean

from orchestration import summary
from orchestration.bob import drafts
from orchestration.models import Cost, Session
from sdd.models import FINAL, Status
from sdd.preview import RUNS_A_UNIT

HISTORY = 2000  # agent runs
# Stories and tasks, before anything is drafted.
GUESSES = {"small": (1, 1), "medium": (3, 3), "large": (5, 10)}


def total(session: Session) -> float | None:
    """What is spent plus what is left. None if no run of this project has had a price."""
    if (usual := prices(session.epic.project_id)) is None:
        return None
    (per_run, per_task), (stories, tasks) = usual, _left(session)
    return summary.total_spend(session).usd + tasks * per_task + stories * per_run


def prices(project: int) -> tuple[float, float] | None:
    """What an agent run and a task have cost there, on average."""
    costs = Cost.objects.filter(attempt__story__epic__project=project).exclude(usd=None)
    rows = costs.order_by("-pk").values_list("usd", "attempt__task", "attempt__task__status", "attempt__task__role")
    runs, landed = [], defaultdict[int, float](float)
    for usd, task, status, role in rows[:HISTORY]:
        runs.append(usd or 0)
        if status == Status.DONE and not role:
            landed[task] += usd or 0  # with its corrections and repairs
    if not runs:
        return None
    return fmean(runs), fmean(landed.values()) if landed else RUNS_A_UNIT * fmean(runs)


def _left(session: Session) -> tuple[int, int]:
    if session.stories.exists():
        unfinished = session.stories.filter(joined=False).exclude(status__in=FINAL)
        return unfinished.count(), session.tasks.exclude(status__in=FINAL).count()
    if planned := drafts.stories(session):
        return len(planned), sum(drafts.task_count(session, story) for story in planned)
    return GUESSES[session.request.size]
