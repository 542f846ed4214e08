from pathlib import Path

from dera.terminal import put, put_json, say
from sdd.formats import read_plan
from sdd.graph import chain_lengths
from sdd.plan import Mark


def show(path: Path, tag: str, *, as_json: bool) -> None:
    plan = read_plan(path, tag)
    for note in plan.notes:
        say(f"Note: {note}")
    if as_json:
        tasks = [
            {"id": t.id, "title": t.title, "done": t.mark == Mark.DONE, "depends_on": t.depends_on, "files": t.files}
            for t in plan.tasks
        ]
        put_json(
            {"format": plan.format, "title": plan.title, "tag": plan.tag or None, "tasks": tasks, "notes": plan.notes}
        )
        return
    todo = {task.id: task.depends_on for task in plan.tasks if task.mark == Mark.OPEN}
    longest = max((length for name, length in chain_lengths(todo).items() if name in todo), default=0)
    width = max(len(task.id) for task in plan.tasks)
    lines = [
        f"{plan.title} ({plan.format}): {len(todo)} of {len(plan.tasks)} tasks to run, {longest} on the longest chain",
        "",
    ]
    for task in plan.tasks:
        after = f"  <- {', '.join(task.depends_on)}" if task.depends_on else ""
        lines.append(f"{task.id:<{width}}  {task.mark:<9}  {task.title}{after}")
    put("\n".join(lines))
