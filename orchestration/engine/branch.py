"""The one function that moves a story's branch."""

from dataclasses import dataclass

from orchestration.bob import surface
from orchestration.engine import release
from orchestration.engine.states import IllegalMove, move, tell
from orchestration.models import Checkpoint, Session
from sdd.models import FINAL, CheckRun, Phase, Status, Story, Task

GATES = {Phase.QA, Phase.REVIEW}


@dataclass(frozen=True)
class Proof:
    """Dera's own checks, as they ran on one tree."""

    tree: str
    setup: str
    checks: dict[str, str]
    runs: list[CheckRun]

    def objections(self, story: Story) -> list[CheckRun]:
        return [run for run in self.runs if not run.green and story.waived.get(run.name) != run.result]

    def setbacks(self, story: Story) -> list[CheckRun]:
        """The objections that the story's tip does not have already."""
        return [run for run in self.objections(story) if story.unmet.get(run.name) != run.result]

    def word(self, story: Story) -> str:
        if not all(run.green for run in self.runs):
            return "failed" if self.objections(story) else "unverified"
        return "flaky" if any(run.result == CheckRun.Result.FLAKY for run in self.runs) else "passed"


class Overtaken(Exception):
    """The branch or its checks changed while the proof was being made."""


def move_branch(
    session: Session,
    story: Story,
    *,
    old: str,
    commit: str,
    proof: Proof,
    task: Task | None,
    joining: Story | None = None,
) -> None:
    """Move the tip from `old` to `commit`, whose tree is `proof.tree`, for a task or for a story that joins the trunk.

    With neither, only Dera's own marks and documents have changed, and those must merely make no check worse.

    The tip is a column, so it moves in the transaction that marks the task done: no crash can part the two, and
    nothing done to a git ref can land anything.
    """
    ran = {(run.name, run.command) for run in proof.runs if run.tree == proof.tree}
    objections = proof.objections(story) if task or joining else proof.setbacks(story)
    if not ran or not ran >= set(proof.checks.items()) or objections:
        raise IllegalMove("The checks have not passed on this tree.")
    if task and not (task.exempt or _passed_gates(task) >= GATES):
        raise IllegalMove(f"{task.key} does not hold both verdicts for this revision.")
    if task and surface.doubts(session, task):
        raise IllegalMove(f"No person has allowed what {task.key} does to the tests, or to other tasks' lines.")
    if joining and not _passed_quality_gate(joining):
        raise IllegalMove(f"{joining.key} does not hold its quality gate's verdict for this commit.")
    if task and story.tasks.filter(key__in=task.depends_on).exclude(status__in=FINAL).exists():
        raise Overtaken
    config = session.config
    if (config.checks and config.checks != proof.checks) or not Story.objects.filter(pk=story.pk, head=old).update(
        head=commit
    ):
        raise Overtaken
    story.head = commit
    if not story.key:
        tell(session, "branch", f"The branch is at {commit[:10]}.", commit=commit)
    if task:
        landed = {"base": old, "commit": commit, "checks": proof.word(story), "feedback": {}}
        move(session, task, f"landed as {commit[:10]}", status=Status.DONE, **landed)
        task.landed_checks.set(proof.runs)
    adopt(session, story, proof)


def adopt(session: Session, story: Story, proof: Proof) -> None:
    """Hold later work to what the branch's tip achieves: what passes there may not fail again."""
    if proof.checks and (proof.setup, proof.checks) != (session.config.setup, session.config.checks):
        session.configuration |= {"setup": proof.setup, "checks": proof.checks}
        session.save(update_fields=["configuration"])
    story.has_tests = not any(run.result == CheckRun.Result.NO_TESTS for run in proof.runs)
    story.old_failures = {r.name: r.failures for r in proof.runs if r.result == CheckRun.Result.OLD_FAILURES}
    story.unmet = {run.name: run.result for run in proof.runs if not run.green}
    story.waived = {run.name: run.result for run in proof.runs if story.waived.get(run.name) == run.result}
    story.save(update_fields=story.baseline)
    if story.has_tests:
        release.withdraw(session, Checkpoint.Kind.NO_TESTS, "the branch now has tests.")


def _passed_quality_gate(story: Story) -> bool:
    verdict = story.verdicts.filter(gate=Phase.QUALITY_GATE).last()
    return bool(verdict and verdict.passed and verdict.commit == story.head)


def _passed_gates(task: Task) -> set[str]:
    latest = dict(task.verdicts.filter(revision=task.revision).values_list("gate", "passed"))
    return {gate for gate, passed in latest.items() if passed}
