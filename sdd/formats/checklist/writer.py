"""Ticking steps, in the way that the plan's other boxes are."""

from collections.abc import Iterable

from sdd.formats.checklist.steps import BOX, MARKS, Step
from sdd.formats.markdown import Document, Span
from sdd.plan import Mark, Progress


def write(document: Document, steps: list[Step], progress: Progress) -> str:
    """A parent is ticked with the last of its open steps."""
    landed = {name for key in progress.done for name in progress.steps.get(key, [])}
    ticked = set[Step]()
    for step in reversed(steps):
        closed = all(child in ticked or child.mark != Mark.OPEN for child in step.children)
        if step.mark == Mark.OPEN and (step.id in landed or (closed and ticked.intersection(step.children))):
            ticked.add(step)
    tick(document, (index for step in ticked for index in [step.index, *step.boxes]))
    return str(document)


def tick(document: Document, indexes: Iterable[int]) -> None:
    text = str(document)
    cross = "X" if text.count("[X]") > text.count("[x]") else "x"
    for index in indexes:
        if (box := BOX.match(document.lines[index])) and box["mark"].strip() not in MARKS:
            document.replace(Span(box["mark"], index, box.start("mark")), cross)
