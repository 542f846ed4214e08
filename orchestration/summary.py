"""A run as plain data, for `--json`, the report and the admin."""

import re
from typing import Any

from django.db.models import Count, F, Q, Sum

from orchestration import ahead
from orchestration.bob import surface
from orchestration.models import Checkpoint, Cost, Session
from orchestration.paths import TEMPLATES
from sdd import report
from sdd.report import Spend

TOTALS = {
    "runs": Count("pk"),
    "unpriced": Count("pk", filter=Q(usd=None)),
    "tokens": Sum(F("input_tokens") + F("output_tokens"), default=0),
    "dollars": Sum("usd", default=0),
}


def spend_by(field: str, **filters: Any) -> dict[Any, Spend]:
    rows = Cost.objects.filter(**filters).values_list(field).annotate(**TOTALS)
    return {key: Spend(*totals) for key, *totals in rows}


def spend_by_task(session: Session) -> dict[int | None, Spend]:
    return spend_by("attempt__task", attempt__session=session)


def spend_of(**filters: Any) -> Spend:
    return Spend(*Cost.objects.filter(**filters).aggregate(**TOTALS).values())


def total_spend(session: Session) -> Spend:
    return spend_of(attempt__session=session)


def question(checkpoint: Checkpoint) -> dict[str, Any]:
    return {
        "id": checkpoint.pk,
        "task": checkpoint.task.key if checkpoint.task else None,
        "options": checkpoint.offered,
        **{name: getattr(checkpoint, name) for name in ("kind", "reason", "gate", "problems", "suggestion", "commit")},
    }


def summarise(session: Session) -> dict[str, Any]:
    epic, story, spend = session.epic, session.trunk, total_spend(session)
    bobs = session.is_bobs
    return {
        "run": session.pk,
        "title": epic.title,
        "status": session.status,
        "repository": epic.project.path,
        "plan": epic.source,
        "branch": epic.branch,
        "base": epic.base,
        "head": story.head,
        "request": {name: getattr(session.request, name) for name in ("text", "path", "kind")} if bobs else None,
        "pull_request": session.pull_request or None,
        "planning": list(session.tasks.exclude(role="").values("key", "title", "agent", "status")) if bobs else [],
        "stories": report.stories(session.stories),
        "tasks": report.evidence(session.tasks.filter(role=""), spend_by_task(session)),
        "parents": story.plan_parents,
        "completion": report.completion(story),
        "user_stories": epic.user_stories,
        "old_failures": [test for tests in story.old_failures.values() for test in tests],
        "checkpoints": [
            question(open_) for open_ in surface.in_order(session.checkpoints.filter(answer="").select_related("task"))
        ],
        "decisions": [
            {name: getattr(checkpoint, name) for name in ("reason", "answer", "answered_by", "comment")}
            for checkpoint in session.checkpoints.exclude(answered_by="")
        ],
        "notes": list(session.events.filter(kind="note").values_list("message", flat=True)),
        "look_ahead": ahead.account(session, spend_of),
        "cost": spend.as_json() | {"text": str(spend)},
    }


def as_json(facts: dict[str, Any]) -> dict[str, Any]:
    """Programs find each task under the id that the plan gives it."""
    if facts["plan"] and facts["stories"]:
        return facts | {"tasks": report.by_story(facts["tasks"], facts["stories"]), "units": facts["tasks"]}
    grouped = any(task["steps"] for task in facts["tasks"])
    return (
        facts | {"tasks": report.by_step(facts["tasks"], facts["parents"]), "units": facts["tasks"]}
        if grouped
        else facts
    )


def markdown(facts: dict[str, Any], template: str = "report.md") -> str:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined  # `dera status` does without it.

    loader = FileSystemLoader(TEMPLATES)
    environment = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, finalize=_inert)
    return environment.get_template(template).render(facts).strip() + "\n"


def _inert(value: object) -> str:
    """Text from plans and agents stays on its line and in its cell, and makes no link, image or tag."""
    return re.sub(r"([|<\\*]|\](?=\()|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", re.sub(r"\s+", " ", str(value)))
