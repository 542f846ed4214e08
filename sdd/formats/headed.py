"""A `tasks.md` off Spec Kit's template: a heading for each task, with a status and a checklist of criteria."""

import re
from pathlib import Path
from typing import NamedTuple

from sdd.formats import agents, speckit, status
from sdd.formats.checklist import reader, steps, writer
from sdd.formats.checklist.order import Ids
from sdd.formats.checklist.steps import Step
from sdd.formats.markdown import Document, Section, Span, plain
from sdd.plan import MAX_TASKS, Mark, Plan, PlanTask, Progress

STATUS, DEPENDENCIES = "status", r"dependenc(y|ies|ias?)|depends( on)?|depende de|blocked by"
TICK = re.compile(r"\s*(✅|\[[xX]\])")


class Headed(NamedTuple):
    step: Step
    section: Section
    said: Span | None  # its status
    boxes: list[Step]


def find(document: Document) -> list[Headed]:
    heads, above = [], dict[int, str]()
    for section in document.sections:
        above = {level: title for level, title in above.items() if 1 < level < section.level}
        head = steps.HEAD.match(re.sub(r"^\W+", "", TICK.sub("", section.title)))
        if head and not head["id"].isdigit():
            heads.append((head, section, tuple(above.values())))
        above[section.level] = section.title
    level = min((section.level for _, section, _ in heads), default=0)
    boxes = {box.index: box for box in steps.find(document)} if heads else {}
    return [_headed(document, boxes, *each) for each in heads if each[1].level == level][: MAX_TASKS + 1]


def are_steps(found: list[Headed]) -> bool:
    """Numbered as Spec Kit's steps are, and so as small, and ordered by their phases."""
    return bool(found) and all(re.match(r"[Tt]\d{3}", each.step.id) for each in found)


def read(path: Path, document: Document, found: list[Headed]) -> Plan:
    if are_steps(found):
        return speckit.of_steps(path, document, [each.step for each in found], [])
    plan, ids = reader.new_plan(speckit.NAME, path, speckit.COMPANIONS), Ids([each.step.id for each in found])
    for step, section, _, boxes in found:
        task = PlanTask(step.id, step.title or step.id, section.lines.start, step.mark)
        needs = document.field(DEPENDENCIES, section.lines)
        # Without the field, the task above is the only order that there is.
        task.depends_on = [*dict.fromkeys(ids.named(plain(needs.text)))] if needs else [t.id for t in plan.tasks[-1:]]
        task.stated_at = dict.fromkeys(task.depends_on, (path, needs.line if needs else task.line))
        task.description = "\n".join(step.details).strip("\n -")
        task.criteria = [box.title for box in boxes] or [task.title]
        task.mentions, task.model = agents.of_step(document, step)
        plan.tasks.append(task)
    return plan


def write(document: Document, progress: Progress) -> str:
    found = find(document)
    done = status.usual_done(each.said for each in found)
    landed = {name for key in progress.done for name in progress.steps.get(key) or [key]}
    for step, _, said, boxes in found:
        if step.id in landed:
            writer.tick(document, (box.index for box in boxes))
            if said:
                status.put(document, said, done)
            elif not boxes and step.mark == Mark.OPEN:  # It has no other place for a mark.
                document.replace(Span("", step.index, len(document.lines[step.index].rstrip())), " ✅")
    return str(document)


def _headed(
    document: Document, boxes: dict[int, Step], head: re.Match[str], section: Section, headings: tuple[str, ...]
) -> Headed:
    own, said = [boxes[index] for index in section.lines if index in boxes], document.field(STATUS, section.lines)
    ticked = TICK.search(section.title) or (own and all(box.mark != Mark.OPEN for box in own))
    unsaid = Mark.DONE if ticked else Mark.OPEN
    mark = status.mark_of(status.words_of(said)) if said else unsaid
    step = Step(head["id"], head["title"], section.lines.start - 1, mark, 0, headings, steps.tags_of(head))
    step.details = [document.lines[index].rstrip() for index in section.lines if not said or index != said.index]
    step.end = section.lines.stop
    return Headed(step, section, said, own)
