"""Plan formats. Each module has `read`, onto the one plan type, and `write`, which changes status marks alone."""

from pathlib import Path

from sdd.errors import BadInput
from sdd.formats import task_plan, taskmaster
from sdd.graph import find_cycle
from sdd.plan import Plan, PlanTask, Progress, Reader

MAX_TASKS = 5_000
ENTRIES = ["task_plan.md", "tasks.json", "tasks/tasks.json", ".taskmaster/tasks/tasks.json"]
KNOWN = "Dera reads an SDD task_plan.md (with its tasks/<ID>.md files) and Taskmaster's tasks.json."


def read_plan(path: Path, tag: str = "") -> Plan:
    """Read and validate the plan in a file, or in a folder that holds one."""
    if path.is_dir():
        entry = next((path / name for name in ENTRIES if (path / name).is_file()), None)
        if entry is None:
            raise BadInput("This folder holds no plan.", KNOWN, path)
        path = entry
    if not path.is_file():
        raise BadInput("There is no such plan.", f"Check the path. {KNOWN}", path)
    match path.suffix.lower():
        case ".json":
            plan = taskmaster.read(path, tag)
        case ".md" | ".markdown" if tag:
            raise BadInput("Only Taskmaster plans have tags.", "Leave out --tag.", path)
        case ".md" | ".markdown":
            plan = task_plan.read(path)
        case _:
            raise BadInput("This file is not a plan.", KNOWN, path)
    _validate(plan)
    return plan


def write_progress(plan_format: str, read: Reader, entry: str, tag: str, progress: Progress) -> dict[str, str]:
    """The new text of the plan's files that hold these marks, by name relative to the plan's folder."""
    if plan_format == taskmaster.NAME:
        return taskmaster.write(read, entry, tag, progress)
    return task_plan.write(read, entry, progress)


def _validate(plan: Plan) -> None:
    if not plan.tasks:
        raise BadInput("This plan has no tasks.", "Add at least one.", plan.path)
    if len(plan.tasks) > MAX_TASKS:
        raise BadInput(f"This plan has more than {MAX_TASKS:,} tasks.", "Split it into smaller plans.", plan.path)
    tasks: dict[str, PlanTask] = {}
    for task in plan.tasks:
        if task.id in tasks:
            problem = f"The id {task.id} is repeated; it is first used on line {tasks[task.id].line}."
            raise BadInput(problem, "Give each task an id of its own.", plan.path, task.line)
        tasks[task.id] = task
    for task in plan.tasks:
        for dependency in task.depends_on:
            if dependency not in tasks:
                problem = f"Task {task.id} depends on {dependency}, which is not in the plan."
                raise BadInput(problem, "Correct the id, or remove the dependency.", *task.stated_at[dependency])
    if cycle := find_cycle({task.id: task.depends_on for task in plan.tasks}):
        problem = f"These tasks depend on each other in a cycle: {' -> '.join(cycle)}."
        raise BadInput(problem, "Remove one of those dependencies.", *tasks[cycle[0]].stated_at[cycle[1]])
