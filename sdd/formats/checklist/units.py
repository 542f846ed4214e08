"""Grouping small steps into units that can be green, and are worth a review."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, groupby

from sdd.formats.checklist.steps import Step
from sdd.formats.checklist.wording import (
    asks,
    comes_afterwards,
    is_about_tests,
    is_by_hand,
    is_checkpoint,
    is_red,
    only_looks,
)
from sdd.gates import is_test
from sdd.plan import Mark, PlanTask

USUAL, MOST = 8, 12  # steps in a unit: sections are packed up to the first, and one is cut past the second


def group(ordered: list[Step], tasks: Mapping[str, PlanTask]) -> list[PlanTask]:
    """Marks play no part in where units are cut, so a plan that is partly merged keeps its units."""
    units, waits_for = list[PlanTask](), dict[str, list[str]]()
    before = ordered[0] if ordered else None
    for steps in (steps for block in _blocks(ordered) for steps in _cut(block, tasks)):
        unit = _unit(steps, tasks)
        # Parallel steps have the same dependencies, which may be thousands.
        distinct = dict.fromkeys(tuple(tasks[step.id].depends_on) for step in steps)
        named = list(chain.from_iterable(distinct))
        # A step for a person may have been moved from its place.
        if units and before and (unit.by_hand or units[-1].by_hand) and steps[0].phase == before.phase:
            named.append(before.id)
        before = steps[-1]
        unit.depends_on = list(dict.fromkeys(key for other in named for key in waits_for.get(other, [])))
        # What follows a finished unit still follows the open ones before it.
        waits_for |= {step.id: [unit.id] if unit.mark == Mark.OPEN else unit.depends_on for step in steps}
        units.append(unit)
    return units


def _blocks(ordered: list[Step]) -> Iterator[list[Step]]:
    """Phases. One that ends on failing tests takes in those that make them pass."""
    block, red, met = list[Step](), False, False
    for phase, some in groupby(ordered, lambda step: step.phase):
        steps = list(some)
        if block and not (red and not (met and comes_afterwards(phase))):
            yield block
            block, red = [], False
        met, red = red, red or (all(is_red(step) or only_looks(step) for step in steps) and is_red(steps[0]))
        block += steps
    if block:
        yield block


def _cut(block: list[Step], tasks: Mapping[str, PlanTask]) -> Iterator[list[Step]]:
    def tests(step: Step) -> bool:
        files = tasks[step.id].files
        return all(map(is_test, files)) if files else is_about_tests(step)

    def who(step: Step) -> object:
        return is_by_hand(step), tasks[step.id].mentions, tasks[step.id].model

    # Tests that open a phase come before their code, whether or not the plan says so.
    red = [at for at, step in enumerate(block) if is_red(step) or (not at and tests(step))]
    code = [at for at, step in enumerate(block) if not tests(step) and not is_by_hand(step)]
    start, end = (red[0], max(code[-1], red[-1]) + 1) if red and code and red[0] < code[-1] else (0, 0)
    whole = [step for step in block[start:end] if not is_by_hand(step)]
    # Of the steps for a person among them, an approval comes first and a check afterwards.
    approvals = [step for step in block[start:end] if is_by_hand(step) and asks(step)]
    checks = [step for step in block[start:end] if is_by_hand(step) and step not in approvals]
    sections = [*_sections([*block[:start], *approvals], who), whole, *_sections([*checks, *block[end:]], who)]
    unit: list[Step] = []
    for section in filter(None, sections):
        small = len(unit) + len(section) <= USUAL or len(section) == 1 or (len(section) <= 3 and unit == whole)
        full = len(unit) >= MOST + len(whole) + is_checkpoint(section[0])
        if unit and (who(unit[0]) != who(section[0]) or not small or full):
            yield unit
            unit = []
        unit = [*unit, *section]
    if unit:
        yield unit


def _sections(steps: list[Step], who: Callable[[Step], object]) -> Iterator[list[Step]]:
    for _, some in groupby(steps, lambda step: (step.headings, step.ancestors[:1], who(step))):
        section = list(some)
        size = math.ceil(len(section) / math.ceil(len(section) / MOST))
        yield from (section[at : at + size] for at in range(0, len(section), size))


def _last_open(step: Step, tasks: Mapping[str, PlanTask]) -> Step | None:
    if not step.children:
        return step if tasks[step.id].mark == Mark.OPEN else None
    return next(filter(None, (_last_open(child, tasks) for child in reversed(step.children))), None)


def _unit(steps: list[Step], tasks: Mapping[str, PlanTask]) -> PlanTask:
    first, todo = steps[0], [step for step in steps if tasks[step.id].mark == Mark.OPEN]
    parents = dict.fromkeys(each for step in todo for each in step.ancestors)
    told = sorted([*parents, *todo], key=lambda step: step.index) if parents else todo
    # A parent is ticked with its last step, so it is judged there.
    finished = [each for each in parents if each.mark == Mark.OPEN and _last_open(each, tasks) in todo]
    subjects = dict.fromkeys(step.ancestors[0].title if step.parent else step.phase or step.title for step in steps)
    return PlanTask(
        id=first.id if len(steps) == 1 else f"{first.id}-{steps[-1].id}",
        title=(first.title if len(steps) == 1 else "; ".join(subjects))[:120] or first.id,
        line=first.index + 1,
        mark=_mark_of({tasks[step.id].mark for step in steps}),
        steps={step.id: tasks[step.id].mark for step in steps},
        step_digests=[tasks[step.id].digest for step in todo],
        objective="Do these steps of the plan, in order. They land together, so every test has to pass at the end, "
        "including one that a step has you write to fail first.",
        description="\n".join(map(_described, told)),
        criteria=[f"Step {step.id} is done: {step.title}" for step in [*todo, *finished]],
        files=list(dict.fromkeys(path for step in todo for path in tasks[step.id].files)),
        user_stories=list(dict.fromkeys(name for step in todo for name in tasks[step.id].user_stories)),
        mentions=list(dict.fromkeys(name for step in todo for name in tasks[step.id].mentions)),
        model=next(filter(None, (tasks[step.id].model for step in todo)), ""),
        may_be_empty=not is_by_hand(first) and all(only_looks(step) or is_checkpoint(step) for step in todo),
        by_hand=is_by_hand(first),
    )


def _mark_of(marks: set[Mark]) -> Mark:
    if Mark.OPEN in marks:
        return Mark.OPEN
    return Mark.DONE if Mark.DONE in marks else Mark.CANCELLED


def _described(step: Step) -> str:
    remark = " (optional)" if step.optional else ""
    return "\n".join([f"- {step.id} {step.title}{remark}", *step.details])
