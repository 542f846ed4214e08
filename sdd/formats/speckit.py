"""Spec Kit's `tasks.md`: `T001 [P] [US1]` steps under phases, whose user stories run side by side."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise, product
from pathlib import Path

from sdd.formats.checklist import listing, order, reader
from sdd.formats.checklist.steps import Step
from sdd.formats.markdown import Document
from sdd.plan import Plan
from sdd.text import unaccented

NAME = "speckit"
COMPANIONS = {"Spec": "spec.md", "Design": "plan.md", "Data model": "data-model.md", "Research": "research.md"}
A_STORY = r"user stor(?:y|ies)|historias?(?: d[eo] usuario)?|\bUS|\bHU"
STORY = re.compile(rf"(?:{A_STORY})[ -]?(\d+)", re.IGNORECASE)
NEEDS = re.compile(
    r"\b(?:depends?|requires?|needs?|after|builds on|relies on|depende|requer|precisa|apos|depois d[aeo])\b",
    re.IGNORECASE,
)
DENIED = re.compile(rf"(\bnot|n't|\bnao) {NEEDS.pattern}[^.;,]*", re.IGNORECASE)
NEEDS_NOT = re.compile(
    r"\b(no|not|independent\w*|parallel|may|optional\w*|nao|sem|paralel\w*|pode integrar|opciona\w*)\b[^.;,]*",
    re.IGNORECASE,
)


def read(path: Path, document: Document) -> Plan:
    return of_steps(path, document, *listing.numbered(document))


def of_steps(path: Path, document: Document, found: list[Step], strays: list[Step]) -> Plan:
    plan = reader.new_plan(NAME, path, COMPANIONS)
    reader.note_strays(plan, strays)
    return reader.fill(plan, document, found, branches=_stories(plan, document, found))


def _stories(plan: Plan, document: Document, found: list[Step]) -> dict[str, list[str]]:
    """Each user story's phase, with the stories that the closing section says it needs."""
    phases = [phase for phase in dict.fromkeys(step.phase for step in found) if STORY.search(unaccented(phase))]
    names = {name: phase for phase in phases for name in _named(unaccented(phase))[::-1]}
    needs = {phase: list[str]() for phase in phases}
    for later, earlier in chain(*map(_pairs, order.prose(document)), _drawing(order.drawn(document))):
        if later in names and earlier in names:
            needs[names[later]].append(names[earlier])
            if phases.index(names[earlier]) > phases.index(names[later]):
                plan.notes.append(
                    f"{plan.path}: {later} is said to need {earlier}, below it. Move it down, or it runs first."
                )
    return needs


def _pairs(line: str) -> Iterator[tuple[str, str]]:
    """What is said to come later, and what earlier."""
    line = DENIED.sub("", line)
    parts = order.ARROW.split(line)
    if verb := NEEDS.search(line):
        yield from product(_named(line[: verb.start()])[:1], _named(NEEDS_NOT.sub("", line[verb.end() :])))
    elif len(parts) == 2 and re.search(r"\b(done|complete)", parts[1]):  # `Phase 5 → US1 done`
        yield from product(_named(parts[0])[:1], _named(parts[1]))
    elif not re.search(r"\b(or|ou)\b|\bparal?lel", line, re.IGNORECASE):
        for earlier, later in pairwise(parts):
            yield from product(_named(later), _named(earlier))


def _drawing(lines: list[str]) -> Iterator[tuple[str, str]]:
    """A chain that is drawn downwards with `↓`, or a tree whose branches begin with `└─`."""
    for above, arrow, below in zip(lines, lines[1:], lines[2:], strict=False):
        if arrow.strip() in {"↓", "▼", "v"} and not re.search(r"(?i)paral?lel|independ", below):
            yield from product(_named(below)[:1], _named(above)[:1])
    parents: dict[int, list[str]] = {}
    for line in lines:
        depth = branch.end() if (branch := re.match(r"[\s│]*[├└]", line)) else 0
        parents = {at: names for at, names in parents.items() if at < depth}
        yield from product(_named(line)[:1], [name for names in parents.values() for name in names])
        parents[depth] = _named(line)[:1]


def _named(text: str) -> list[str]:
    found = re.findall(rf"(?:({A_STORY})|phase|fase)[ -]?(\d+(?:(?:, | and | e | & )\d+)*)", text, re.IGNORECASE)
    return [f"{'US' if story else 'Phase '}{n}" for story, numbers in found for n in re.findall(r"\d+", numbers)]
