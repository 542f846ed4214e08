"""What the board shows, in a number of queries that does not grow with it."""

from dataclasses import dataclass, field
from typing import Any

from django.db.models import Case, Count, Q, QuerySet, When
from django.utils.translation import gettext_lazy as _

from orchestration import summary
from orchestration.activity import Activity
from orchestration.bob import status
from orchestration.models import Attempt, Checkpoint, Session
from sdd.models import EDITING, FINAL, QUEUE_ORDER, Phase, Status, Story, Task, Verdict
from sdd.report import Spend

QUEUED = Q(status__in=[Status.PENDING, Status.PAUSED], revision=0)
UNDER_WAY = ~QUEUED & Q(status__in=[each for each in Status if each not in FINAL])  # No index serves a negation.
LEFT_OUT = Q(status__in=[Status.SKIPPED, Status.CANCELLED])
STOPPED = Q(status__in=[Status.BLOCKED, Status.WAITING, Status.PAUSED])
STOPPED_FIRST = [Case(When(STOPPED, then=0), default=1), "pk"]
COLUMNS: list[tuple[str, Any, Q, list[Any]]] = [
    ("queued", _("Queued"), QUEUED, QUEUE_ORDER),
    ("develop", _("Develop"), UNDER_WAY & Q(phase__in=[Phase.PLAN, *EDITING]), STOPPED_FIRST),
    ("check", _("Checks"), UNDER_WAY & Q(phase=Phase.CHECK), STOPPED_FIRST),
    ("qa", _("QA"), UNDER_WAY & Q(phase=Phase.QA), STOPPED_FIRST),
    ("review", _("Review"), UNDER_WAY & Q(phase=Phase.REVIEW), STOPPED_FIRST),
    ("land", _("Landing"), UNDER_WAY & Q(phase=Phase.LAND), STOPPED_FIRST),
    ("done", _("Done"), Q(status=Status.DONE), ["-updated_at"]),
]
STATES = {
    "stopped": STOPPED,
    "running": Q(status=Status.RUNNING) & ~Q(story__epic__session__status=Session.Status.PAUSED),
    "done": Q(status=Status.DONE),
    "out": LEFT_OUT,
}
LONG_TEXTS = [
    "objective",
    "description",
    "tests",
    "criteria",
    "checklist",
    "references",
    "feedback",
    "guidance",
    "changed",
    "notes",
]
RUNS_SHOWN = 4


@dataclass
class Card:
    task: Task
    session: Session
    why: str
    attempt: Attempt | None
    checkpoint: Checkpoint | None
    spend: Spend | None
    ahead_of: list[str]
    verdicts: dict[str, str] = field(default_factory=dict)

    @property
    def agent(self) -> str:
        return (self.attempt and self.attempt.agent) or self.task.agent or self.session.agent or "dev"

    @property
    def orchestrated(self) -> bool:
        return self.session.status in Session.ACTIVE and self.task.status not in FINAL


def cards(tasks: list[Task]) -> dict[int, Card]:
    activity = Activity(tasks)
    spend = summary.spend_by("attempt__task", attempt__task__in=tasks)
    made = {}
    for task in tasks:
        attempt = activity.live.get(task.pk)
        made[task.pk] = Card(
            task=task,
            session=activity.session(task),
            why=activity.why(task),
            attempt=attempt,
            checkpoint=activity.checkpoint(task),
            spend=spend.get(task.pk),
            ahead_of=activity.awaited(task) if attempt and attempt.ahead else [],
        )
    verdicts = Verdict.objects.filter(task__in=tasks).values_list("task", "gate", "revision", "passed")
    for pk, gate, revision, passed in verdicts:
        if revision == made[pk].task.revision:
            made[pk].verdicts[gate] = "passed" if passed else "failed"
    return made


def columns(tasks: QuerySet[Task], limit: int, *, left_out: bool = False) -> list[dict[str, Any]]:
    """With `left_out`, the last column holds the tasks that were skipped or cancelled."""
    layout = [*COLUMNS[:-1], ("out", _("Left out"), LEFT_OUT, ["-updated_at"])] if left_out else COLUMNS
    found: list[dict[str, Any]] = []
    for name, title, holds, order in layout:
        shown = list(tasks.filter(holds).order_by(*order).defer(*LONG_TEXTS)[:limit])
        # No index serves a search, so counting what has just been read to its end would read every task again.
        count = tasks.filter(holds).count() if len(shown) == limit else len(shown)
        found.append({"name": name, "title": title, "tasks": shown, "count": count, "more": count - len(shown)})
    made = cards([task for column in found for task in column["tasks"]])
    return [column | {"cards": [made[task.pk] for task in column["tasks"]]} for column in found]


def tasks_of(sessions: QuerySet[Session]) -> QuerySet[Task]:
    """Those of all runs need no join. Others are a subquery, or SQLite would look for them among all that are done."""
    if not sessions.query.where:
        return Task.objects.all()
    return Task.objects.filter(pk__in=Task.objects.filter(story__epic__session__in=sessions).values("pk"))


def totals(sessions: QuerySet[Session]) -> dict[str, Any]:
    tasks = tasks_of(sessions)
    counts = {name: tasks.filter(holds).count() for name, holds in (STATES | {"total": Q()}).items()}
    return counts | {
        "paused": tasks.filter(status=Status.PAUSED).count(),
        "spend": summary.spend_of(attempt__session__in=sessions) if sessions.query.where else summary.spend_of(),
    }


def pipelines(sessions: QuerySet[Session]) -> list[dict[str, Any]]:
    """The unfinished runs, or else the latest."""
    order: list[Any] = [Case(When(status__in=Session.UNFINISHED, then=0), default=1), "-pk"]
    shown = list(sessions.select_related("epic__project", "request").order_by(*order)[:RUNS_SHOWN])
    shown = [session for session in shown if session.status in Session.UNFINISHED] or shown[:1]
    epics = {session.epic_id: list[Story]() for session in shown}
    for story in Story.objects.filter(epic__in=epics).order_by("pk").defer("draft", "notes"):
        epics[story.epic_id].append(story)
    counted = {"total": Count("pk"), **{name: Count("pk", filter=holds) for name, holds in STATES.items()}}
    planning = [epic for epic, stories in epics.items() if len(stories) == 1]  # Afterwards its steps do not count.
    rows = (
        Task.objects.filter(Q(role="") | Q(story__epic__in=planning), story__epic__in=epics)
        .values("story__epic")
        .annotate(**counted)
        .order_by()
    )
    counts = {row["story__epic"]: row for row in rows}
    spend = summary.spend_by("attempt__session", attempt__session__in=shown)
    return [
        _progress(session, epics[session.epic_id])
        | {"counts": counts.get(session.epic_id, dict.fromkeys(counted, 0)), "spend": spend.get(session.pk)}
        for session in shown
    ]


def _progress(session: Session, stories: list[Story]) -> dict[str, Any]:
    current = status.current_story(stories)
    return {
        "session": session,
        "story": current,
        "stories": len(stories) - 1,  # The trunk is not one.
        "joined": sum(story.joined for story in stories),
        "stages": status.pipeline(session, current),
        "lesson": status.lesson(session),
    }
