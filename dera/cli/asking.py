"""Checkpoints in the terminal."""

import getpass
import textwrap

from dera.cli.terminal import put, put_json, say
from dera.launcher.stack import running_url
from orchestration import summary
from orchestration.engine import answers
from orchestration.models import Checkpoint
from sdd.errors import BadInput
from sdd.text import printable


def describe(checkpoint: Checkpoint) -> str:
    return "\n".join(
        [
            f"Checkpoint {checkpoint.pk}: {checkpoint.reason}",
            *(f"  - {textwrap.indent(problem, '    ').lstrip()}" for problem in checkpoint.problems),
            f"  Suggested: {checkpoint.suggestion}",
            *(
                f"    dera answer {checkpoint.pk} {option:<11} {effect}"
                for option, effect in checkpoint.offered.items()
            ),
            *(['  Add a comment with -m "..."'] if checkpoint.task_id else []),
        ]
    )


def give(checkpoint: Checkpoint, option: str, comment: str) -> None:
    answers.answer(checkpoint, option.lower(), by=getpass.getuser(), comment=printable(comment))


def answer(name: str, option: str, comment: str, *, as_json: bool) -> None:
    if not option:
        shown = [_find(name)] if name else list(Checkpoint.objects.filter(answer=""))
        if as_json:
            put_json({"checkpoints": [summary.question(checkpoint) for checkpoint in shown]})
        else:
            put("\n\n".join(f"{each.session}\n{describe(each)}" for each in shown) or "No checkpoint is open.")
        return
    checkpoint = _find(name)
    try:
        give(checkpoint, option, comment)
    except answers.Refused as refusal:
        raise BadInput(str(refusal), "`dera answer` lists what is open.") from None
    if as_json:
        put_json({"checkpoint": checkpoint.pk, "answer": checkpoint.answer})
    say(f"Checkpoint {checkpoint.pk}: answered {checkpoint.answer}.")
    if checkpoint.answer != Checkpoint.Option.ABORT and not running_url():
        say(f"To go on: dera run {checkpoint.session.epic.source}")


def _find(name: str) -> Checkpoint:
    """A number means a checkpoint. Task ids can be numbers too, and are tried only if no checkpoint has that one."""
    numbered = Checkpoint.objects.filter(pk=name) if name.isascii() and name.isdigit() else Checkpoint.objects.none()
    found = list(numbered or Checkpoint.objects.filter(task__key=name, answer=""))
    if len(found) != 1:
        problem = f"Several runs have a checkpoint for {name}." if found else f"There is no open checkpoint {name}."
        raise BadInput(problem, "`dera answer` lists them with their numbers.")
    return found[0]
