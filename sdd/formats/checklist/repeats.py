"""An id that a plan uses again on purpose. Any other repeat is left as it is, and refused."""

import re
from itertools import groupby

from sdd.formats.checklist.steps import PHASE, Step
from sdd.text import fold

CLOSING = re.compile(
    r"check ?list|validat|verificat|validac|verificac|definition of done|criteri|summary|resumo|progress|not[ae]s"
    r"|dependenc|order|ordem|parallel|paralel|strategy|estrategia"
)
REMARK = re.compile(r"(has|have|is|are|was|pass(es)?|covers?|and|to|through|tem|esta|passa|cobre|e)\b")


def without_remarks(found: list[Step]) -> tuple[list[Step], list[Step]]:
    """The steps, and the boxes that only speak of an earlier step, such as `T001 has tests` in a closing checklist."""
    steps, remarks, seen = list[Step](), list[Step](), set[str]()
    for headings, some in groupby(found, lambda step: step.headings):
        section = list(some)
        repeats = [step for step in section if step.id in seen]
        closing = CLOSING.search(fold(" ".join(headings))) and not any(map(PHASE.match, headings))
        only_repeats = len(repeats) == sum(bool(step.id) for step in section)
        for step in section:
            if step.id in seen and ((closing and only_repeats) or REMARK.match(step.title)):
                remarks.append(step)
            else:
                steps.append(step)
                seen.update(filter(None, [step.id]))
    return steps, remarks


def tell_apart(steps: list[Step]) -> None:
    """Where the numbering starts again under a heading, the second `1.1` becomes `1.1_2`."""
    earlier, current, openers, count = set[str](), set[str](), set[str](), 1
    for _, some in groupby((step for step in steps if step.id), lambda step: step.headings):
        section = list(some)
        if section[0].id in current and section[0].id in openers:
            earlier, current, count = earlier | current, set(), count + 1
        if not current:
            openers.add(section[0].id)
        for step in section:
            current.add(step.id)
            step.round = count
            if step.id in earlier:
                step.id = f"{step.id}_{count}"
