"""What running a plan would take, before anything is spent."""

from collections import Counter
from typing import Any

from sdd.graph import chain_lengths, critical_path
from sdd.plan import Mark, Plan

RUNS_A_UNIT = 3  # develop, QA and tech review, if nothing is corrected


def describe(plan: Plan) -> dict[str, Any]:
    todo = [unit for unit in plan.units if unit.mark == Mark.OPEN]
    graph = {unit.id: unit.depends_on for unit in todo}
    levels = Counter(length for name, length in chain_lengths(graph).items() if name in graph)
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
            | {"agent": unit.agent or None, "model": unit.model or None}
            | {"steps": [name for name, mark in unit.steps.items() if mark == Mark.OPEN] or [unit.id]}
            for unit in todo
        ],
        "critical_path": critical_path(graph),
        "width": max(levels.values(), default=0),
        "agent_runs": RUNS_A_UNIT * sum(not unit.by_hand for unit in todo),
        "notes": plan.notes,
    }
