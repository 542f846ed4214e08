"""The final report: each task with its evidence."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from sdd.models import FINAL, Phase, Status, Story, Task, Verdict
from sdd.plan import Mark
from sdd.verdicts import Finding


@dataclass(frozen=True)
class Spend:
    runs: int = 0
    unpriced: int = 0  # runs whose price nobody reported
    tokens: int = 0
    usd: float = 0

    def __str__(self) -> str:
        if not self.runs:
            return "none"
        if self.unpriced == self.runs:
            price = "unknown"
        elif self.unpriced:
            price = f"at least ${self.usd:.2f}"
        else:
            price = f"${self.usd:.2f}"
        return f"{price} ({self.tokens:,} tokens)" if self.tokens else price

    def as_json(self) -> dict[str, Any]:
        usd = None if self.unpriced == self.runs else round(self.usd, 6)
        return {"usd": usd, "tokens": self.tokens, "runs": self.runs, "unpriced_runs": self.unpriced}


def evidence(tasks: QuerySet[Task], spend: Mapping[int | None, Spend]) -> list[dict[str, Any]]:
    """One entry for each task, in the plan's order. `spend` is by task key in the database."""
    tasks = tasks.prefetch_related("verdicts", "landed_checks", "story")
    return [_task(task, spend.get(task.pk, Spend())) for task in tasks]


def by_step(units: list[dict[str, Any]], parents: Mapping[str, list[str]]) -> list[dict[str, Any]]:
    """For each item of the plan, how its unit has fared. A parent stands where its least finished step does."""
    statuses, shared = {Mark.DONE: Status.DONE, Mark.CANCELLED: Status.SKIPPED}, ["corrections", "commit", "verified"]
    tasks = []
    for unit in units:
        if not unit["steps"]:
            tasks.append(unit)
        for name, mark in unit["steps"].items():
            fared = {key: unit[key] for key in shared} if mark == Mark.OPEN else {"corrections": 0}
            tasks.append({"id": name, "unit": unit["id"], "status": statuses.get(mark, unit["status"]), **fared})
    steps = {task["id"]: task for task in tasks}
    for name, below in parents.items():
        if own := [steps[step] for step in below if step in steps]:
            wanted = [step for step in own if step["status"] == Status.DONE or "commit" in step] or own
            last = next((step for step in wanted if step["status"] != Status.DONE), wanted[-1])
            tasks.append(last | {"id": name})
    return tasks


def by_story(tasks: list[dict[str, Any]], stories: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """One entry for each story of an imported plan. It is done once it has joined, with all that Dera added to it."""
    parts, told = defaultdict(list), {story["id"]: story for story in stories}
    for task in tasks:
        parts[task["story"] or task["id"]].append(task)
    entries = []
    for key, own in parts.items():
        entry = next((task for task in own if task["id"] == key), own[0]) | {"id": key}
        if story := told.get(key):
            status = next((task["status"] for task in own if task["status"] not in FINAL), story["status"])
            entry |= {"status": status, "corrections": sum(task["corrections"] for task in own)}
        entries.append(entry)
    return entries


def stories(planned: QuerySet[Story]) -> list[dict[str, Any]]:
    gates = {v.story_id: v for v in Verdict.objects.filter(story__in=planned, gate=Phase.QUALITY_GATE)}
    return [
        {
            "id": story.key,
            **{name: getattr(story, name) for name in ("title", "status", "joined", "executor", "quality_gate")},
            "phase": None if story.status in FINAL else story.phase,
            "criteria": completion(story),
            "files": story.changed,
            "scanner": story.scanner or None,
            "findings": [str(Finding(**finding)) for finding in story.findings],
            "gate": _gate(gates[story.pk], [gates[story.pk]]) if story.pk in gates else None,
        }
        for story in planned
    ]


def completion(story: Story) -> list[dict[str, Any]]:
    return [{"text": text, "proven": text in story.proven} for text in story.completion]


def _task(task: Task, spend: Spend) -> dict[str, Any]:
    verdicts, checks = list(task.verdicts.all()), list(task.landed_checks.all())
    latest = {verdict.gate: verdict for verdict in verdicts if verdict.revision == task.revision}
    landed = task.status == Status.DONE and task.mark == Mark.OPEN
    qa = latest.get(Phase.QA)
    met = {criterion.id for criterion in qa.judgement.criteria if criterion.status == "met"} if qa else set()
    return {
        "id": task.key,
        "story": task.story.key or None,
        "title": task.title,
        "status": task.status,
        "phase": task.phase if task.status == Status.RUNNING else None,
        "mark": task.mark,
        "steps": task.steps,
        "corrections": task.corrections,
        "commit": task.commit if landed else None,
        "unlanded": task.commit if task.commit and not landed else None,
        "files": task.changed,
        "verified": landed and all(run.green for run in checks),
        "exempt": task.exempt,
        "reproduced": landed and task.reproduces,
        "checks": [{"name": run.name, "command": run.command, "result": run.result} for run in checks],
        "criteria": [{"text": text, "met": str(number) in met} for number, text in enumerate(task.criteria, 1)],
        **{gate: _gate(latest.get(gate), [v for v in verdicts if v.gate == gate]) for gate in ("qa", "review")},
        "blocked_by": task.blocked_by,
        "cost": spend.as_json() | {"text": str(spend)},
    }


def _gate(latest: Verdict | None, rounds: list[Verdict]) -> dict[str, Any] | None:
    if not rounds:
        return None
    judgement = (latest or rounds[-1]).judgement
    return {
        "verdict": latest.word if latest else "void",
        "summary": judgement.summary,
        "score": judgement.score,
        "rejections": sum(not verdict.passed for verdict in rounds),
        "findings": [str(finding) for finding in judgement.findings],
        "problems_found": sum(len(verdict.reply["findings"]) for verdict in rounds),
    }
