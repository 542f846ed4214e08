"""The tree that would land, and whether Dera's checks pass on it.

The check phase builds it too, plan marks included. So a clash is found before any reviewer is paid, and a task that
nothing overtakes lands on the proof that it already has.
"""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from orchestration.checks.prove import prove
from orchestration.engine import questions, setbacks
from orchestration.engine.branch import Overtaken, Proof
from orchestration.engine.feedback import CHECKS, MERGE, Feedback
from orchestration.engine.job import Job
from orchestration.git.clone import Change
from orchestration.models import Attempt
from orchestration.phases.queue import checking_ahead
from orchestration.phases.stacking import TooEarly, ground, moved, with_marks
from sdd.gates import is_test
from sdd.models import CheckRun, Phase
from sdd.progress import progress_of
from sdd.text import printable


@dataclass(frozen=True)
class Candidate:
    head: str
    commit: str  # the task's change on `head`, without the plan's marks
    changes: list[Change]
    proof: Proof
    checks: str

    @property
    def fields(self) -> dict[str, Any]:
        changed = [printable(change.path) for change in self.changes]
        return {"base": self.head, "commit": self.commit, "changed": changed, "checks": self.checks}


def integrate(job: Job) -> Candidate | None:
    """None if it cannot land as it is. The attempt has then been concluded."""
    task, clone, (head, beneath) = job.task, job.clone, ground(job)
    commit = task.commit
    if task.conflicts and (
        marked := set(clone.with_markers(commit)) & {c.path for c in clone.changes(task.base, commit)}
    ):
        _repair(
            job, Feedback(gate=MERGE, summary=f"Conflict markers are left in {printable(', '.join(sorted(marked)))}.")
        )
        return None
    if task.base != head:
        merge = moved(job, task, head)
        if merge.conflicts:
            task.repairs = 0  # The last repair did its job. This is a new clash, and landings are finite.
            summary = f"It conflicts with work that landed first, in {', '.join(merge.conflicts)}."
            _repair(job, Feedback(gate=MERGE, summary=summary), conflicts=merge.conflicts)
            return None
        commit = clone.commit(merge.tree, head, "Work in progress")
    changes = clone.changes(head, commit)
    if not changes and not task.may_be_empty:
        summary = "Nothing was changed. Edits to the plan, to .dera-core/ and to ignored files do not count."
        with job.concluding(Attempt.Outcome.REJECTED):
            feedback = Feedback(gate=CHECKS, summary=summary, nothing_changed=True)
            setbacks.correct(job.session, task, feedback, base=head, commit=commit, checks="failed")
        return None
    tree = with_marks(job, clone.tree(commit), progress_of(job.story, landing=task, after=beneath))
    with checking_ahead(job, tree) if job.phase == Phase.LAND else nullcontext():
        proof = prove(job, tree, head)
    candidate = Candidate(head, commit, changes, proof, proof.word(job.story))
    if objections := candidate.proof.objections(job.story):
        if beneath and prove(job, clone.tree(head), head).objections(job.story):
            raise TooEarly
        _refuse(job, candidate, objections)
        return None
    return candidate


def _refuse(job: Job, candidate: Candidate, objections: list[CheckRun]) -> None:
    task, story = job.task, job.story
    no_suite = not story.has_tests and all(run.result == CheckRun.Result.NO_TESTS for run in objections)
    # Tests were written, and Dera knows no command that runs them.
    unknown_runner = not candidate.proof.checks and any(is_test(change.path) for change in candidate.changes)
    if no_suite and (unknown_runner or not any(map(is_test, task.files))):
        with job.concluding(Attempt.Outcome.WAITING):
            if task.went_ahead and not task.patient:  # Only the branch itself can show that there are none.
                raise TooEarly
            if job.story.head != candidate.head or not candidate.proof.objections(job.story):
                raise Overtaken  # A suite may have landed, or the question been answered, meanwhile.
            questions.no_tests(job.session, task, objections)
    elif task.repairs or (task.base != candidate.head and (job.phase == Phase.LAND or _blameless(job))):
        summary = "It fails the checks together with the work that is ahead of it."
        _repair(job, Feedback.from_checks(MERGE, summary, objections, story.old_failures), **candidate.fields)
    else:
        summary = "No test was found. This task is to add some." if no_suite else ""
        with job.concluding(Attempt.Outcome.REJECTED):
            feedback = Feedback.from_checks(CHECKS, summary, objections, story.old_failures)
            setbacks.correct(job.session, task, feedback, **candidate.fields)


def _blameless(job: Job) -> bool:
    """It is green alone, or was given unlanded work to build on that was red without it."""

    def red(commit: str) -> bool:
        return bool(prove(job, job.clone.tree(commit), job.task.base).objections(job.story))

    return not red(job.task.commit) or (job.task.went_ahead and red(job.task.base))


def _repair(job: Job, feedback: Feedback, **fields: Any) -> None:
    with job.concluding(Attempt.Outcome.NEEDS_REPAIR):
        setbacks.repair(job.session, job.task, feedback, **fields)
