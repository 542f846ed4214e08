"""Spec Kit's `tasks.md`: `T001 [P] [US1]` steps under phases, whose user stories run side by side."""

import re
from pathlib import Path

from sdd.formats.checklist import order, reader, steps
from sdd.formats.checklist.steps import Step
from sdd.formats.markdown import Document
from sdd.plan import Plan

NAME = "speckit"
COMPANIONS = {"Spec": "spec.md", "Design": "plan.md", "Data model": "data-model.md", "Research": "research.md"}
STORY = re.compile(r"(?:user story|\bUS)[ -]?(\d+)", re.IGNORECASE)
NEEDS = re.compile(r"\b(?:depends?|requires?|needs?|after|builds on)\b|→", re.IGNORECASE)
NEEDS_NOT = re.compile(r"\b(no|not|independent\w*|parallel|may|optional\w*)\b[^.;]*", re.IGNORECASE)


def steps_of(document: Document) -> list[Step]:
    return steps.numbered_only(steps.find(document))[0]


def read(path: Path, document: Document) -> Plan:
    plan, (found, strays) = reader.new_plan(NAME, path, COMPANIONS), steps.numbered_only(steps.find(document))
    reader.note_strays(plan, strays)
    return reader.fill(plan, document, found, branches=_stories(document, found))


def _stories(document: Document, found: list[Step]) -> dict[str, list[str]]:
    """Each user story's phase, with the stories that the closing section says it needs."""
    phases = {story[1]: step.phase for step in found if (story := STORY.search(step.phase))}
    needs = {phase: list[str]() for phase in phases.values()}
    for line in order.prose(document):
        if (verb := NEEDS.search(line)) and (subject := STORY.search(line[: verb.start()])) and subject[1] in phases:
            named = STORY.findall(NEEDS_NOT.sub("", line[subject.end() :]))
            needs[phases[subject[1]]] += [phases[number] for number in named if number in phases]
    return needs
