"""`dera plan`: how a plan is read, and what running it would take."""

from collections import Counter
from pathlib import Path
from typing import Any

from dera.terminal import put, put_json, say
from sdd.formats import read_plan
from sdd.graph import chain_lengths, critical_path
from sdd.plan import Mark, Plan

RUNS_A_UNIT = 3  # develop, QA and tech review, if nothing is corrected


def show(path: Path, tag: str, *, as_json: bool) -> None:
    facts = describe(plan := read_plan(path, tag))
    for note in plan.notes:
        say(f"Note: {note}")
    if as_json:
        put_json(facts)
        return
    todo = sum(task.mark == Mark.OPEN for task in plan.tasks)
    units = f" in {len(facts['units'])} units" * (plan.grouped is not None)
    lines = [
        f"{plan.title} ({plan.format}): {todo} of {len(plan.tasks)} tasks to run{units}, "
        f"{len(facts['critical_path'])} on the longest chain",
        f"Up to {facts['width']} side by side, and {facts['agent_runs']} agent runs if nothing needs correcting.",
        "",
    ]
    width = max(len(unit.id) for unit in plan.units)
    for unit in plan.units:
        after = f"  <- {', '.join(unit.depends_on)}" if unit.depends_on else ""
        state = "by hand" if unit.by_hand and unit.mark == Mark.OPEN else unit.mark
        lines.append(f"{unit.id:<{width}}  {state:<9}  {unit.title}{after}")
    put("\n".join(lines))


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
            | {"steps": [name for name, mark in unit.steps.items() if mark == Mark.OPEN] or [unit.id]}
            for unit in todo
        ],
        "critical_path": critical_path(graph),
        "width": max(levels.values(), default=0),
        "agent_runs": RUNS_A_UNIT * sum(not unit.by_hand for unit in todo),
        "notes": plan.notes,
    }
