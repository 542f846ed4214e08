"""Plan formats. Each is read onto the one plan type, and written back with only its status marks changed."""

import re
from itertools import islice
from pathlib import Path

from sdd.errors import BadInput
from sdd.formats import bmad, headed, kiro, openspec, speckit, task_plan, taskmaster
from sdd.formats.checklist import listing, steps, writer
from sdd.formats.markdown import Document
from sdd.graph import find_cycle
from sdd.plan import MAX_TASKS, Plan, PlanTask, Progress, Reader

ENTRIES = ["task_plan.md", "tasks.md", "tasks.json", "tasks/tasks.json", ".taskmaster/tasks/tasks.json"]
KNOWN = (
    "Dera reads the tasks.md of Spec Kit, Kiro and OpenSpec, Taskmaster's tasks.json, BMAD and AIOS stories, "
    "and an SDD task_plan.md with its task table. docs/plans.md has a small one to copy."
)


def read_plan(path: Path, tag: str = "") -> Plan:
    """Read and validate the plan in a file, or in a folder that holds one."""
    if path.is_file() and path.name in {bmad.SPRINT, *bmad.INDEXES}:
        path = path.parent
    if path.is_dir():
        path = _entry(path) or path
    if path.is_dir():
        if not (stories := bmad.stories_in(path)):
            below = [each.name for each in islice(sorted(path.glob("*/")), 200) if _entry(each)]
            remedy = f"Name one of those below it: {', '.join(below[:20])}." if below else KNOWN
            raise BadInput("This folder holds no plan.", remedy, path)
        plan = bmad.read_folder(stories)
    elif not path.is_file():
        raise BadInput("There is no such plan.", f"Check the path. {KNOWN}", path)
    elif path.suffix.lower() == ".json":
        plan = taskmaster.read(path, tag)
    elif path.suffix.lower() in {".md", ".markdown"}:
        plan = task_plan.read(path) if path.name.lower() == "task_plan.md" else _read_markdown(path)
    else:
        raise BadInput("This file is not a plan.", KNOWN, path)
    if tag and plan.format != taskmaster.NAME:
        raise BadInput("Only Taskmaster plans have tags.", "Leave out --tag.", path)
    _validate(plan)
    if postponed := plan.postponed():
        plan.notes.append(f"These tasks depend on a deferred one, and are skipped: {', '.join(sorted(postponed))}.")
    return plan


def write_progress(plan_format: str, read: Reader, entry: str, tag: str, progress: Progress) -> dict[str, str]:
    """The new text of the plan's files that hold these marks, by name relative to the plan's folder."""
    if plan_format in {speckit.NAME, kiro.NAME, openspec.NAME}:
        document = Document(read(entry) or "")
        found = (openspec.steps_of if plan_format == openspec.NAME else listing.numbered)(document)[0]
        return {entry: writer.write(document, found, progress) if found else headed.write(document, progress)}
    match plan_format:
        case taskmaster.NAME:
            return taskmaster.write(read, entry, tag, progress)
        case bmad.NAME:
            return bmad.write(read, progress)
    return task_plan.write(read, entry, progress)


def _entry(folder: Path) -> Path | None:
    """The file that a plan in this folder begins with, in any letter case."""
    patterns = (re.sub(r"[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", name) for name in ENTRIES)
    return next((file for each in patterns for file in sorted(folder.glob(each), reverse=True) if file.is_file()), None)


def _read_markdown(path: Path) -> Plan:
    """Its tool is told by its ids, then by where it is kept, then by its look."""
    document, folders = Document.at(path), path.resolve().parts[-6:]
    if bmad.title_of(document):
        return bmad.read({path: document})
    boxes, tasks = steps.find(document), headed.find(document)
    ids, usual_name = [box.id for box in boxes if box.id], path.name.lower().startswith("tasks")
    lettered = sum(name[0].isalpha() for name in ids)
    if not usual_name and any(task_plan.task_rows(document)) and path.with_name("tasks").is_dir():
        return task_plan.read(path)
    is_openspec = "openspec" in folders or path.with_name("proposal.md").is_file()
    if lettered * 2 > len(boxes if is_openspec else ids) and lettered * 10 > len(boxes):
        return speckit.read(path, document)
    if boxes and is_openspec:
        return openspec.read(path, document)
    if ids and (
        ".kiro" in folders
        or re.search(r"(?im)^#* implementation plan|_requirements?:|^#+ タスク|\] \d+\. ", str(document))
    ):
        return kiro.read(path, document)
    if not ids and (any(each.said for each in tasks) or (usual_name and tasks and (boxes or headed.are_steps(tasks)))):
        return headed.read(path, document, tasks)
    if ids or (boxes and usual_name):
        return openspec.read(path, document)
    if any(task_plan.task_rows(document)):
        return task_plan.read(path)
    raise BadInput("This file has no numbered steps, no story and no task table.", KNOWN, path)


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

    def where(task: PlanTask, dependency: str) -> tuple[Path, int]:
        return task.stated_at.get(dependency, (plan.path, task.line))

    for task in plan.tasks:
        if unknown := [name for name in task.depends_on if name not in tasks]:
            problem = f"Task {task.id} depends on {unknown[0]}, which is not in the plan."
            raise BadInput(problem, "Correct the id, or remove the dependency.", *where(task, unknown[0]))
    if cycle := find_cycle({task.id: task.depends_on for task in plan.tasks}):
        problem = f"These tasks depend on each other in a cycle: {' -> '.join(cycle)}."
        raise BadInput(problem, "Remove one of those dependencies.", *where(tasks[cycle[0]], cycle[1]))
