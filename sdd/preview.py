"""What running a plan would take, before anything is spent."""

from collections import Counter
from typing import Any

from sdd.graph import chain_lengths, critical_path
from sdd.plan import Mark, Plan, PlanTask

RUNS_A_UNIT = 3  # develop, QA and tech review, if nothing is corrected
USD_A_RUN = 0.5  # an assumption, where no price is known


def describe(plan: Plan, usd_a_run: float = USD_A_RUN) -> dict[str, Any]:
    later = plan.postponed()
    todo = [unit for unit in plan.units if unit.mark == Mark.OPEN and unit.id not in later]
    graph = {unit.id: unit.depends_on for unit in todo}
    levels = Counter(length for name, length in chain_lengths(graph).items() if name in graph)
    runs = RUNS_A_UNIT * sum(not unit.by_hand for unit in todo)
    return {
        "format": plan.format,
        "title": plan.title,
        "tag": plan.tag or None,
        "tasks": [
            {"id": task.id, "title": task.title, "done": task.mark == Mark.DONE, "depends_on": task.depends_on}
            | {"files": task.files, "optional": task.optional}
            for task in plan.tasks
        ],
        "units": [
            {"id": unit.id, "title": unit.title, "depends_on": unit.depends_on, "by_hand": unit.by_hand}
            | {"agent": _agent(plan, unit), "model": unit.model or None}
            | {"steps": [name for name, mark in unit.steps.items() if mark == Mark.OPEN] or [unit.id]}
            for unit in todo
        ],
        "critical_path": critical_path(graph),
        "width": max(levels.values(), default=0),
        "agent_runs": runs,
        "cost": {"usd": round(runs * usd_a_run, 2), "usd_per_run": usd_a_run},
        "notes": plan.notes,
    }


def _agent(plan: Plan, unit: PlanTask) -> str | None:
    """Outside a story, only the repository can tell whether a name that is mentioned is an agent's."""
    if unit.agent:
        return unit.agent
    return unit.mentions[0] if plan.has_stories and unit.mentions else None
