"""A `tasks.md` off Spec Kit's template: a heading for each task, with a status and a checklist of criteria."""

import re
from pathlib import Path

from sdd.formats import agents, speckit, status
from sdd.formats.checklist import reader, steps, writer
from sdd.formats.checklist.order import Ids
from sdd.formats.markdown import Document, Section, plain
from sdd.plan import MAX_TASKS, Mark, Plan, PlanTask, Progress

STATUS, DEPENDENCIES = "status", r"dependenc(y|ies|ias?)|depends( on)?|depende de|blocked by"


def sections(document: Document) -> list[tuple[re.Match[str], Section]]:
    heads = ((steps.HEAD.match(re.sub(r"^\W+", "", each.title)), each) for each in document.sections)
    found = [(head, section) for head, section in heads if head and not head["id"].isdigit()]
    level = min((section.level for _, section in found), default=0)
    return [(head, section) for head, section in found if section.level == level][: MAX_TASKS + 1]


def read(path: Path, document: Document) -> Plan:
    plan, found = reader.new_plan(speckit.NAME, path, speckit.COMPANIONS), sections(document)
    ids, boxes = Ids([head["id"] for head, _ in found]), {step.index: step for step in steps.find(document)}
    for head, section in found:
        own = [boxes[index] for index in section.lines if index in boxes]
        said, needs = (document.field(name, section.lines) for name in (STATUS, DEPENDENCIES))
        ticked = Mark.DONE if own and all(step.mark != Mark.OPEN for step in own) else Mark.OPEN
        task = PlanTask(head["id"], head["title"] or head["id"], section.lines.start)
        task.mark = status.mark_of(status.words_of(said)) if said else ticked
        # Without the field, the task above is the only order that there is.
        task.depends_on = [*dict.fromkeys(ids.named(plain(needs.text)))] if needs else [t.id for t in plan.tasks[-1:]]
        task.stated_at = dict.fromkeys(task.depends_on, (path, needs.line if needs else task.line))
        lines = (document.lines[index] for index in section.lines if not said or index != said.index)
        task.description = "\n".join(line.rstrip() for line in lines).strip("\n -")
        task.criteria = [step.title for step in own] or [task.title]
        agents.read_fields(task, document, section.lines)
        plan.tasks.append(task)
    return plan


def write(document: Document, progress: Progress) -> str:
    found = [(head["id"], section, document.field(STATUS, section.lines)) for head, section in sections(document)]
    done = status.usual_done(said for *_, said in found)
    for name, section, said in found:
        if name in progress.done:
            writer.tick(document, (index for index in section.lines if index not in document.literal))
            if said:
                status.put(document, said, done)
    return str(document)
