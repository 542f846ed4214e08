"""The one function that moves a story's branch."""

from dataclasses import dataclass

from orchestration.engine import answers
from orchestration.engine.states import IllegalMove, move, tell
from orchestration.models import Checkpoint, Session
from sdd.models import CheckRun, Phase, Status, Story, Task

GATES = {Phase.QA, Phase.REVIEW}


@dataclass(frozen=True)
class Proof:
    """Dera's own checks, as they ran on one tree."""

    tree: str
    setup: str
    checks: dict[str, str]
    runs: list[CheckRun]

    def objections(self, session: Session) -> list[CheckRun]:
        return [run for run in self.runs if not run.green and session.waived.get(run.name) != run.result]

    def word(self, session: Session) -> str:
        if not all(run.green for run in self.runs):
            return "failed" if self.objections(session) else "unverified"
        return "flaky" if any(run.result == CheckRun.Result.FLAKY for run in self.runs) else "passed"


class Overtaken(Exception):
    """The branch or its checks changed while the proof was being made."""


def move_branch(session: Session, story: Story, *, old: str, commit: str, proof: Proof, task: Task | None) -> None:
    """Move the tip from `old` to `commit`, whose tree is `proof.tree`. Without a task, only plan marks have changed.

    The tip is a column, so it moves in the transaction that marks the task done: no crash can part the two, and
    nothing done to a git ref can land anything.
    """
    ran = {(run.name, run.command) for run in proof.runs if run.tree == proof.tree}
    if not ran or not ran >= set(proof.checks.items()) or proof.objections(session):
        raise IllegalMove("The checks have not passed on this tree.")
    if task and not (task.exempt or _passed_gates(task) >= GATES):
        raise IllegalMove(f"{task.key} does not hold both verdicts for this revision.")
    config = session.config
    if (config.checks and config.checks != proof.checks) or not Story.objects.filter(pk=story.pk, head=old).update(
        head=commit
    ):
        raise Overtaken
    story.head = commit
    tell(session, "branch", f"The branch is at {commit[:10]}.", commit=commit)
    if task:
        landed = {"base": old, "commit": commit, "checks": proof.word(session), "feedback": {}}
        move(session, task, f"landed as {commit[:10]}", status=Status.DONE, **landed)
        task.landed_checks.set(proof.runs)
    adopt(session, proof)


def adopt(session: Session, proof: Proof) -> None:
    """Hold later work to what the branch's tip achieves: what passes there may not fail again."""
    if proof.checks:
        session.configuration |= {"setup": proof.setup, "checks": proof.checks}
    session.has_tests = not any(run.result == CheckRun.Result.NO_TESTS for run in proof.runs)
    session.old_failures = {r.name: r.failures for r in proof.runs if r.result == CheckRun.Result.OLD_FAILURES}
    session.waived = {run.name: run.result for run in proof.runs if session.waived.get(run.name) == run.result}
    session.save(update_fields=["configuration", "has_tests", "old_failures", "waived"])
    if session.has_tests:
        answers.withdraw(session, Checkpoint.Kind.NO_TESTS, "the branch now has tests.")


def _passed_gates(task: Task) -> set[str]:
    latest = dict(task.verdicts.filter(revision=task.revision).values_list("gate", "passed"))
    return {gate for gate, passed in latest.items() if passed}
