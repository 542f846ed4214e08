"""`dera plan`: how a plan is read, and what running it would take."""

from pathlib import Path

from dera.terminal import put, put_json, say
from sdd.formats import read_plan
from sdd.plan import Mark
from sdd.preview import describe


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
