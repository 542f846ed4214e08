"""What look-ahead has gained in a run, and what it has put at stake."""

from collections import defaultdict
from collections.abc import Callable
from datetime import timedelta
from graphlib import TopologicalSorter
from typing import Any

from django.db.models import F, Max, Min, Sum

from orchestration.models import Session
from sdd.models import Phase, Status
from sdd.report import Spend


def account(session: Session, spend_of: Callable[..., Spend]) -> dict[str, Any] | None:
    """None if no task has gone ahead."""
    if not (went := session.tasks.filter(attempts__ahead=True).distinct().count()):
        return None
    ahead = {"attempt__session": session, "attempt__ahead": True}
    unlanded = [status for status in Status if status != Status.DONE]
    spends: dict[str, Spend] = {
        "spent_ahead": spend_of(**ahead),
        "at_risk": spend_of(**ahead, attempt__task__status__in=unlanded),
        "repairs": spend_of(attempt__task__in=session.tasks.filter(went_ahead=True), attempt__phase=Phase.REPAIR),
    }
    texts = {name: spend.as_json() | {"text": str(spend)} for name, spend in spends.items()}
    return {"tasks": went, "seconds_saved": round(_saved(session).total_seconds()), **texts}


def _saved(session: Session) -> timedelta:
    """The longest chain, had each task begun after its dependencies and taken as long, against the time taken."""
    saved, ended = timedelta(), session.attempts.exclude(task=None).exclude(ended_at=None).exclude(started_at=None)
    own = ended.exclude(phase=Phase.REPAIR).order_by()
    busy = dict(own.values_list("task").annotate(span=Sum(F("ended_at") - F("started_at"))))
    stories: dict[int, dict[str, tuple[int, list[str]]]] = defaultdict(dict)
    for story, pk, key, after in session.tasks.filter(role="").values_list("story", "pk", "key", "depends_on"):
        stories[story][key] = pk, after
    spans = (
        ended.filter(task__role="").order_by().values_list("story").annotate(took=Max("ended_at") - Min("started_at"))
    )
    for story, took in spans:
        tasks, finish = stories[story], dict[str, timedelta]()
        for key in TopologicalSorter({key: after for key, (_, after) in tasks.items()}).static_order():
            pk, after = tasks.get(key, (0, []))
            finish[key] = max((finish[each] for each in after), default=timedelta()) + busy.get(pk, timedelta())
        saved += max(max(finish.values()) - took, timedelta())
    return saved
