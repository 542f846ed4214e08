"""From steps to the plan type."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from sdd.errors import BadInput
from sdd.formats import agents
from sdd.formats.checklist import order, units, wording
from sdd.formats.checklist.steps import BOX, ID, Step
from sdd.formats.markdown import Document
from sdd.plan import ALREADY_DONE, MAX_TASKS, Mark, Plan, PlanTask

PATH = re.compile(
    r"(?<![\w./~$@*{}:\\-])(?:\./)?((?:[\w.-]{1,80}/){1,20}[\w.-]{0,80}\.[A-Za-z]\w{0,7})(?![\w/*{(]|\.\w)"
)
NEARLY_A_STEP = re.compile(rf".{{0,12}}\[ \][ *`]{{0,4}}(?:{ID})\b")
# As a heading's label, and not as its subject.
NOT_NOW = re.compile(
    r"(^|[^\w\s]) ?(deferred|skipped|cancell?ed|adiad[oa]s?|cancelad[oa]s?) ?($|[^\w\s-]|(to|until|para)\b|- )",
    re.IGNORECASE,
)


def new_plan(name: str, path: Path, companions: Mapping[str, str]) -> Plan:
    """`companions` are the names of the files beside it, by label."""
    found = {label: path.with_name(file) for label, file in companions.items() if path.with_name(file).is_file()}
    return Plan(name, path, path.resolve().parent.name, [], files=[path], documents=found)


def files_in(text: str) -> list[str]:
    """The paths that a text names. None leads out of the repository."""
    return [path for path in dict.fromkeys(PATH.findall(text)) if ".." not in path.split("/")]


def note_strays(plan: Plan, strays: list[Step]) -> None:
    still_open = [step for step in strays if step.mark == Mark.OPEN]
    _note_unread(plan, "have no id", [step.index for step in still_open if not step.id])
    _note_unread(plan, "only speak of an earlier step", [step.index for step in still_open if step.id])


def _note_unread(plan: Plan, which: str, indexes: list[int]) -> None:
    if indexes:
        shown = ", ".join(str(index + 1) for index in indexes[:10]) + (", ..." if len(indexes) > 10 else "")
        plan.notes.append(f"{plan.path}: open boxes that {which} will not run, on line {shown}.")


def fill(
    plan: Plan,
    document: Document,
    steps: list[Step],
    *,
    waves: Mapping[Step, float] | None = None,
    branches: Mapping[str, list[str]] | None = None,
) -> Plan:
    """`waves` take the place of position. `branches` are the phases that do not follow one another."""
    plan.tasks = [_task(plan, document, step) for step in steps[: MAX_TASKS + 1]]
    tasks = {task.id: task for task in plan.tasks}
    if len(tasks) < len(steps) or len(steps) > MAX_TASKS:
        return plan  # It is refused, with the reason.
    if document.unclosed:
        plan.notes.append(f"{plan.path}:{document.unclosed}: this code fence never ends, so no step below it is read.")
    odd = (n for n, line in enumerate(document.lines) if NEARLY_A_STEP.match(line) and not BOX.match(line))
    _note_unread(plan, "do not begin a list item", [index for index in odd if index not in document.literal])
    if again := next((step for step in steps if step.round > 1), None):
        said_of_it = f"the numbering starts again, so an id that is used once more gets a suffix, as {again.id} does."
        plan.notes.append(f"{plan.path}:{again.index + 1}: {said_of_it}")
    leaves, by_id = [step for step in steps if not step.children], {step.id: step for step in steps}
    said = order.stated(document, steps)
    for step in steps:
        if unknown := [name for name in said[step.id] if name not in tasks]:
            plan.notes.append(
                f"{plan.path}:{step.index + 1}: {step.id} names {unknown[0]}, which is no step of the plan."
            )
        said[step.id] = [name for name in said[step.id] if name in tasks and by_id[name] not in step.ancestors]
    needs = {step.id: _needs(step, said, by_id) for step in leaves}
    ordered = order.sequence(sorted(leaves, key=waves.__getitem__) if waves else leaves, needs)
    stage: Callable[[Step], object] = waves.__getitem__ if waves else order.by_parallel_marks
    follows = order.implied(ordered, stage, branches or {}) if len(ordered) == len(leaves) else {}
    for step in steps:
        own = [*needs.get(step.id, []), *follows.get(step.id, []), *(child.id for child in step.children)]
        task = tasks[step.id]
        task.depends_on = list(dict.fromkeys([*said[step.id], *own]))
        if step.mark == Mark.DONE and any(child.mark == Mark.OPEN and not child.optional for child in step.children):
            plan.notes.append(f"{plan.path}:{task.line}: {step.id} is ticked, but its open steps will run.")
        elif task.mark == Mark.OPEN and step.children and all(each.mark != Mark.OPEN for each in _leaves(step)):
            plan.notes.append(
                f"{plan.path}:{task.line}: {step.id} is open but none of its steps is, so it will not run."
            )
    plan.parents = {step.id: [leaf.id for leaf in _leaves(step)] for step in steps if step.children}
    plan.regroup = partial(units.group, ordered, tasks)
    plan.grouped = plan.regroup()
    if len({unit.id for unit in plan.grouped}) < len(plan.grouped):
        raise BadInput("An id of this plan looks like a range of its other ids.", "Rename it.", plan.path)
    return plan


def _task(plan: Plan, document: Document, step: Step) -> PlanTask:
    task = PlanTask(step.id, step.title or step.id, step.index + 1, step.mark, optional=step.optional)
    task.description = " ".join([*(each.text for each in step.ancestors), step.text]).replace(ALREADY_DONE, "")
    task.by_hand, task.place = wording.is_by_hand(step), re.sub(r"[\d.]+", "", " ".join(step.headings))
    task.files = files_in(step.text)
    task.user_stories = [tag for tag in step.tags if re.fullmatch(r"US-?\d+", tag)]
    for each in [step, *step.ancestors[::-1]]:
        names, model = agents.of_step(document, each)
        task.mentions, task.model = task.mentions or names, task.model or model
    dropped = any(each.mark == Mark.CANCELLED for each in step.ancestors) or any(map(NOT_NOW.search, step.headings))
    if step.mark == Mark.OPEN and dropped:
        task.mark = Mark.CANCELLED
        plan.notes.append(f"{plan.path}:{task.line}: {step.id} is left out, as what stands above it says.")
    return task


def _needs(step: Step, said: order.Graph, by_id: Mapping[str, Step]) -> list[str]:
    """What is said of a parent holds for its steps, on either side."""
    named = (by_id[name] for each in [*step.ancestors, step] for name in said[each.id])
    return list(dict.fromkeys(leaf.id for other in named for leaf in _leaves(other) if leaf is not step))


def _leaves(step: Step) -> list[Step]:
    return [leaf for child in step.children for leaf in _leaves(child)] or [step]
