"""Which of a file's boxes are its steps."""

from sdd.formats.checklist import repeats
from sdd.formats.checklist.steps import Step, find, nest
from sdd.formats.markdown import Document
from sdd.plan import ALREADY_DONE, Mark


def nested(document: Document) -> tuple[list[Step], list[Step]]:
    """The boxes with their parents, and those that only speak of a step."""
    steps, remarks = repeats.without_remarks(find(document))
    nest(steps)
    repeats.tell_apart(steps)
    return steps, remarks


def numbered(document: Document) -> tuple[list[Step], list[Step]]:
    """Boxes without a number become the checklist of the step above them. Gives the steps, and the other boxes."""
    steps, strays = nested(document)
    for step in steps:
        if not step.id and (owner := next((each for each in reversed(step.ancestors) if each.id), None)):
            remark = ALREADY_DONE if step.mark == Mark.DONE else ""
            owner.details += [f"  - {step.title}{remark}", *step.details]
            owner.boxes.append(step.index)
            if owner.mark == Mark.DONE:
                strays.append(step)
        elif not step.id:
            strays.append(step)
        step.children = [child for child in step.children if child.id]
    return [step for step in steps if step.id], strays
