"""The criteria on which Bob stops for a person, and their order."""

from collections.abc import Iterable
from typing import NamedTuple

from orchestration.models import Checkpoint, Session
from sdd.models import Task

Kind = Checkpoint.Kind

ORDER: list[str] = [Kind.DESTRUCTIVE, Kind.RISK, Kind.ERRORS, Kind.COST, Kind.SCOPE, Kind.CHOICE, Kind.ACCESS]
ROUTINE = [Kind.GO, Kind.PLAN, Kind.COST, Kind.RISK, Kind.SCOPE]  # what `--yes` answers
FIRST_PUSH = "push"


class Signal(NamedTuple):
    kind: Checkpoint.Kind
    key: str  # A GO for this key holds for the rest of the run.
    text: str


def rank(kind: str) -> int:
    return ORDER.index(kind) if kind in ORDER else len(ORDER)


def unanswered(session: Session, signals: Iterable[Signal]) -> list[Signal]:
    """In the order of the criteria. The first names the question, which shows them all and is answered for all."""
    granted = set(session.granted)
    raised = {signal.key: signal for signal in signals if not granted & {signal.key, always(signal.kind)}}
    return sorted(raised.values(), key=lambda signal: rank(signal.kind))


def always(kind: str) -> str:
    return f"{kind}:*"


def doubts(session: Session, task: Task) -> list[Signal]:
    """What still keeps a task from landing, whatever its reviewers say."""
    return unanswered(session, (Signal(*doubt) for doubt in task.doubts))


def in_order(checkpoints: Iterable[Checkpoint]) -> list[Checkpoint]:
    return sorted(checkpoints, key=lambda checkpoint: (rank(checkpoint.kind), checkpoint.pk))
