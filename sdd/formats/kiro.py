"""Kiro's `tasks.md`: steps numbered on two levels, in the order of the file or of its waves."""

import json
import re
from pathlib import Path

from sdd.formats.checklist import listing, reader
from sdd.formats.checklist.steps import Step
from sdd.formats.markdown import Document
from sdd.plan import Plan

NAME = "kiro"
COMPANIONS = {"Requirements": "requirements.md", "Design": "design.md", "Bug": "bugfix.md"}
PARENT = re.compile(r"(?:task|tarefa|タスク)\s*(\d+)\s*[:.]", re.IGNORECASE)


def read(path: Path, document: Document) -> Plan:
    plan = reader.new_plan(NAME, path, COMPANIONS)
    found, strays = listing.numbered(document)
    reader.note_strays(plan, strays)
    stepped = {step.id.partition(".")[0] for step in found}
    if bare := [task[1] for each in document.sections if (task := PARENT.match(each.title)) and task[1] not in stepped]:
        plan.notes.append(f"{path}: these tasks have no checkbox, and will not run: {', '.join(bare)}.")
    return reader.fill(plan, document, found, waves=_waves(plan, document, found))


def _waves(plan: Plan, document: Document, found: list[Step]) -> dict[Step, float]:
    """A step that is in no wave, such as a checkpoint, comes after all that stand above it."""
    text = document.text(document.section("task dependency graph"))
    if "{" not in text:
        return {}
    try:
        listed = json.JSONDecoder(parse_float=str).raw_decode(text, text.index("{"))[0]["waves"]
        numbers = {str(name): number for number, wave in enumerate(listed) for name in wave["tasks"]}
    except (ValueError, LookupError, TypeError, RecursionError):
        plan.notes.append(f"{plan.path}: its waves cannot be read, so the steps run in the order of the file.")
        return {}
    waves, latest = dict[Step, float](), -1.0
    for step in found:
        if not step.children:
            own = (numbers[each.id] for each in [step, *step.ancestors] if each.id in numbers)
            waves[step] = next(own, latest + 1 / (len(found) + 1))
            latest = max(latest, waves[step])
    return waves
