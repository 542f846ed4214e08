"""Checkpoints in the terminal."""

import re
import textwrap

from dera.launcher.stack import running_url
from dera.terminal import put, put_json, say
from orchestration import summary
from orchestration.bob import surface
from orchestration.engine.states import Refused
from orchestration.models import Checkpoint, Session
from sdd.errors import BadInput
from sdd.text import printable


def describe(checkpoint: Checkpoint) -> str:
    lines = [f"Checkpoint {checkpoint.pk}: {checkpoint.reason}"]
    lines += [f"  - {textwrap.indent(problem, '    ').lstrip()}" for problem in checkpoint.problems]
    lines.append(f"  Suggested: {checkpoint.suggestion}")
    for option, effect in checkpoint.offered.items():
        lines.append(f"    dera answer c{checkpoint.pk} {option:<11} {effect}")
    if checkpoint.task_id or checkpoint.session.is_bobs:
        lines.append('  Add a comment with -m "..."')
    return "\n".join(lines)


def give(checkpoint: Checkpoint, option: str, comment: str) -> None:
    from dera.cli.runs import operator  # These load the engine, which showing a checkpoint does without.
    from orchestration.engine import answers

    answers.answer(checkpoint, option.lower(), by=operator(), comment=printable(comment))


def answer(name: str, option: str, comment: str, *, as_json: bool) -> None:
    if not option:
        shown = [_find(name)] if name else surface.in_order(Checkpoint.objects.filter(answer=""))
        if as_json:
            put_json({"checkpoints": [summary.question(checkpoint) for checkpoint in shown]})
        else:
            put("\n\n".join(f"{each.session}\n{describe(each)}" for each in shown) or "No checkpoint is open.")
        return
    checkpoint = _find(name)
    try:
        give(checkpoint, option, comment)
    except Refused as refusal:
        raise BadInput(str(refusal), "`dera answer` lists what is open.") from None
    if as_json:
        put_json({"checkpoint": checkpoint.pk, "answer": checkpoint.answer})
    say(f"Checkpoint {checkpoint.pk}: answered {checkpoint.answer}. ({checkpoint.reason})")
    if checkpoint.answer == Checkpoint.Option.REVIEW:
        say(describe(checkpoint.story.checkpoints.latest("pk")))
    paused = Session.objects.filter(pk=checkpoint.session_id, status=Session.Status.PAUSED).exists()
    if checkpoint.answer != Checkpoint.Option.ABORT and (paused or not running_url()):
        say(f"To go on: {checkpoint.session.command}")


def _find(name: str) -> Checkpoint:
    """`c3` is a checkpoint, and `T3` a task's open one. A bare number may be either, and must not be both."""
    number = re.fullmatch(r"c?([0-9]{1,18})", name)
    numbered = list(Checkpoint.objects.filter(pk=number[1])) if number else []
    found = {*numbered, *Checkpoint.objects.filter(task__key=name, answer="")}
    if len(found) > 1:
        readings = "; ".join(f"c{each.pk} ({each.reason})" for each in sorted(found, key=lambda each: each.pk))
        raise BadInput(f"{name} could mean any of: {readings}", "Name one of those.")
    if not found:
        raise BadInput(f"There is no open checkpoint {name}.", "`dera answer` lists them.")
    return found.pop()
