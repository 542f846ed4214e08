"""OpenSpec's `tasks.md`: groups of checkboxes, in the order of the file."""

import re
from collections import Counter
from pathlib import Path

from sdd.formats.checklist import listing, reader
from sdd.formats.checklist.steps import Step
from sdd.formats.markdown import Document
from sdd.plan import Plan

NAME = "openspec"
COMPANIONS = {"Proposal": "proposal.md", "Design": "design.md"}


def steps_of(document: Document) -> tuple[list[Step], list[Step]]:
    """Every box is a step. One without a number is named by its group or parent, and its place there."""
    found, remarks = listing.nested(document)
    groups, counts = dict[str, str](), Counter[str]()
    taken = {step.id for step in found}
    for step in found:
        if step.parent:
            above = step.parent.id
        else:
            number = re.search(r"\d{1,4}", step.phase[:10])
            above = groups.setdefault(step.phase, number[0] if number else str(len(groups) + 1))
        while not step.id:
            counts[above] += 1
            if (name := f"{above}.{counts[above]}") not in taken:
                step.id = name
    return found, remarks


def read(path: Path, document: Document) -> Plan:
    plan = reader.new_plan(NAME, path, COMPANIONS)
    specs = [file for file in sorted(path.parent.glob("specs/*/spec.md")) if not file.parent.is_symlink()]
    if not (path.parent / "specs").is_symlink():
        plan.documents |= {f"Spec of {file.parent.name}": file for file in specs}
    found, remarks = steps_of(document)
    reader.note_strays(plan, remarks)
    return reader.fill(plan, document, found)
