"""`dera plan`: how a plan is read, and what running it would take."""

import math
from pathlib import Path

from dera.terminal import put, put_json, say
from sdd.formats import read_plan
from sdd.plan import Mark
from sdd.preview import USD_A_RUN, describe


def show(path: Path, tag: str, price: float | None, *, as_json: bool) -> None:
    usd_a_run = USD_A_RUN if price is None or math.isnan(price) else price
    plan = read_plan(path, tag)
    facts = describe(plan, usd_a_run)
    for note in plan.notes:
        say(f"Note: {note}")
    if as_json:
        put_json(facts)
        return
    todo = sum(task.mark == Mark.OPEN for task in plan.tasks)
    units = ""
    if plan.grouped is not None:
        units = " in 1 unit" if len(facts["units"]) == 1 else f" in {len(facts['units'])} units"
    lines = [
        f"{plan.title} ({plan.format}): {todo} of {len(plan.tasks)} tasks to run{units}, "
        f"{len(facts['critical_path'])} on the longest chain",
        f"Up to {facts['width']} side by side, and {facts['agent_runs']} agent runs if nothing needs correcting.",
        f"That is about ${facts['cost']['usd']:,.2f}, assuming ${usd_a_run:.2f} a run (--usd-per-run).",
        f"Longest chain: {' -> '.join(facts['critical_path']) or 'none'}",
        "",
    ]
    width = max(len(unit.id) for unit in plan.units)
    for unit in plan.units:
        after = f"  <- {', '.join(unit.depends_on)}" if unit.depends_on else ""
        state = "by hand" if unit.by_hand and unit.mark == Mark.OPEN else unit.mark
        model = f" [{unit.model}]" if unit.model else ""
        lines.append(f"{unit.id:<{width}}  {state:<9}  {unit.title}{model}{after}")
    put("\n".join(lines))
