"""Spec Kit's `tasks.md`: `T001 [P] [US1]` steps under phases, whose user stories run side by side."""

import re
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path

from sdd.formats.checklist import order, reader, steps
from sdd.formats.checklist.steps import Step
from sdd.formats.markdown import Document
from sdd.plan import Plan

NAME = "speckit"
COMPANIONS = {"Spec": "spec.md", "Design": "plan.md", "Data model": "data-model.md", "Research": "research.md"}
STORY = re.compile(r"(?:user story|\bUS)[ -]?(\d+)", re.IGNORECASE)
NEEDS = re.compile(r"\b(?:depends?|requires?|needs?|after|builds on)\b", re.IGNORECASE)
ARROW = re.compile("→|->")
NEEDS_NOT = re.compile(r"\b(no|not|independent\w*|parallel|may|optional\w*)\b[^.;,]*", re.IGNORECASE)


def read(path: Path, document: Document) -> Plan:
    plan, (found, strays) = reader.new_plan(NAME, path, COMPANIONS), steps.numbered(document)
    reader.note_strays(plan, strays)
    return reader.fill(plan, document, found, branches=_stories(plan, document, found))


def _stories(plan: Plan, document: Document, found: list[Step]) -> dict[str, list[str]]:
    """Each user story's phase, with the stories that the closing section says it needs."""
    phases = [phase for phase in dict.fromkeys(step.phase for step in found) if STORY.search(phase)]
    names = {name: phase for phase in phases for name in _named(phase)[::-1]}
    needs = {phase: list[str]() for phase in phases}
    for later, earlier in (pair for line in order.prose(document) for pair in _pairs(line)):
        if later in names and earlier in names:
            needs[names[later]].append(names[earlier])
            if phases.index(names[earlier]) > phases.index(names[later]):
                plan.notes.append(
                    f"{plan.path}: {later} is said to need {earlier}, below it. Move it down, or it runs first."
                )
    return needs


def _pairs(line: str) -> Iterator[tuple[str, str]]:
    """What is said to come later, and what earlier."""
    parts = ARROW.split(line)
    if verb := NEEDS.search(line):
        yield from product(_named(line[: verb.start()])[:1], _named(NEEDS_NOT.sub("", line[verb.end() :])))
    elif len(parts) == 2 and re.search(r"\b(done|complete)", parts[1]):  # `Phase 5 → US1 done`
        yield from product(_named(parts[0])[:1], _named(parts[1]))
    elif not re.search(r"\bor\b|\bparallel", line, re.IGNORECASE):
        for earlier, later in pairwise(parts):
            yield from product(_named(later), _named(earlier))


def _named(text: str) -> list[str]:
    found = re.findall(r"(?:(user stor(?:y|ies)|\bUS)|phase)[ -]?(\d+(?:(?:, | and | & )\d+)*)", text, re.IGNORECASE)
    return [f"{'US' if story else 'Phase '}{n}" for story, numbers in found for n in re.findall(r"\d+", numbers)]
