"""What the gates made of a task."""

from contextlib import suppress
from typing import Any

from django.db.models import Q
from django.utils import timezone

from dashboard.evidence import diffs
from kb.models import Query
from orchestration import summary
from orchestration.git.clone import Clone
from orchestration.git.run import GitError
from orchestration.models import Attempt, Session
from sdd.models import EDITING, Task

LISTED = 200


def latest_work(task: Task, clone: Clone) -> tuple[str, str]:
    """The base and commit of its newest edits, which an executor that was stopped may have left unfinished."""
    ref, saved = f"refs/dera/{task.work_ref}", ""
    with suppress(GitError):  # The diff then says what is missing.
        clone.need(task.commit, task.saved.get(ref, ""))
    if task.phase in EDITING and clone.path.exists():
        saved = clone.git.resolve(ref) or task.saved.get(ref, "")
    return (clone.git.resolve(f"{saved}^"), saved) if saved else (task.base, task.commit)


def diff(session: Session, task: Task, page: str | None) -> dict[str, Any]:
    """In the assisted profile, work that still holds a conflict is not shown."""
    base, commit = latest_work(task, session.clone)
    if session.is_assisted and task.conflicts and commit and session.clone.with_markers(commit):
        return {"fitting": True}
    return diffs.page(session.clone, base, commit, page)


def judged(task: Task) -> dict[str, Any]:
    """Each criterion with what each reviewer saw, and the latest verdicts. One from an older revision is `void`."""
    latest = {verdict.gate: verdict for verdict in task.verdicts.all()}
    verdicts = [{"verdict": v, "judgement": v.judgement, "void": v.revision != task.revision} for v in latest.values()]
    seen: dict[str, list[dict[str, Any]]] = {}
    for verdict in latest.values():
        for criterion in verdict.judgement.criteria:
            entry = {"gate": verdict.get_gate_display(), "void": verdict.revision != task.revision}
            seen.setdefault(criterion.id, []).append(entry | criterion.model_dump())
    texts = {str(number): text for number, text in enumerate(task.criteria, 1)}
    criteria = [{"text": texts.get(key, key), "seen": seen.get(key, [])} for key in {**texts, **seen}]
    return {"criteria": criteria, "verdicts": verdicts}


def told(task: Task) -> list[tuple[dict[str, Any], list[str]]]:
    """What the knowledge base gave the task's agents, and which of them."""
    given: dict[object, tuple[dict[str, Any], list[str]]] = {}
    served = Query.objects.filter(Q(sufficient=True) | Q(purpose=Query.Purpose.BRIEF), task=task)
    for query in served.order_by("-pk")[:30]:
        for hit in query.hits:
            askers = given.setdefault(hit["entry"] or hit["ref"], (hit, []))[1]
            if query.asker not in askers:
                askers.insert(0, query.asker)
    return list(given.values())


def history(task: Task) -> dict[str, Any]:
    spend, verdicts = summary.spend_by("attempt", attempt__task=task), list(task.verdicts.all())
    rows: list[dict[str, Any]] = []
    for attempt in task.attempts.order_by("-pk")[:LISTED]:
        ended = attempt.ended_at or timezone.now()
        # A verdict is saved in the transaction that ends its attempt.
        given = (v for v in verdicts if v.gate == attempt.phase and v.created_at >= ended)
        verdict = next(given, None) if attempt.outcome in {Attempt.Outcome.PASSED, Attempt.Outcome.REJECTED} else None
        facts = {"took": ended - attempt.published_at, "spend": spend.get(attempt.pk), "verdict": verdict}
        rows.append({"at": attempt.published_at, "attempt": attempt, **facts})
    decisions = task.events.filter(kind="decision").order_by("-pk")[:LISTED]
    rows += [{"at": event.created_at, "decision": event} for event in decisions]
    return {"history": sorted(rows, key=lambda row: row["at"], reverse=True)}
