"""Dera's own checks, after every edit."""

from orchestration.bob import asks, signals, surface
from orchestration.checks.clashes import dropped_lines
from orchestration.checks.guard import Guard
from orchestration.engine import setbacks
from orchestration.engine.feedback import CHECKS, Feedback
from orchestration.engine.job import Job
from orchestration.engine.states import move
from orchestration.models import Attempt
from orchestration.phases import reproduce
from orchestration.phases.integrate import Candidate, integrate
from sdd.gates import covers, is_test, needs_gates
from sdd.models import Phase
from sdd.text import printable

PLAIN_MODES = {"100644", "000000"}


def run(job: Job) -> None:
    candidate = integrate(job)
    if candidate is None:
        return
    task, changes = job.task, candidate.changes
    if fault := _breaks_its_flow(job, candidate):
        with job.concluding(Attempt.Outcome.REJECTED):
            setbacks.correct(job.session, task, Feedback(gate=CHECKS, summary=fault), **candidate.fields)
        return
    # The task stays in this phase while a person is asked, so that no other way back into the run can skip the answer.
    if raised := surface.unanswered(
        job.session, signals.of_change(job.session, task, candidate.head, candidate.commit)
    ):
        with job.concluding(Attempt.Outcome.WAITING):
            move(job.session, task, "its change needs a person's word", **candidate.fields)
            asks.about_change(job.session, task, raised)
        return
    exempt = (task.by_hand and not changes) or (
        not needs_gates([change.path for change in changes], task.files, f"{task.title} {task.objective}")
        and not task.steps  # One step may be about prose while another is not.
        and all(change.mode in PLAIN_MODES for change in changes)
        and not task.verdicts.exists()  # Taking the code out is no answer to a reviewer.
    )
    guard = Guard(job, candidate.head, changes, candidate.proof)
    fields = candidate.fields | {"doubts": [*guard.compare(), *guard.replay(), *dropped_lines(job)]}
    with job.concluding(Attempt.Outcome.PASSED):
        message = "; ".join(map(str, candidate.proof.runs))
        if exempt:
            message += "; no code changed, so it needs no review"
        phase = Phase.LAND if exempt else Phase.QA
        move(job.session, task, message, phase=phase, exempt=exempt, repairs=0, **fields)


def _breaks_its_flow(job: Job, candidate: Candidate) -> str:
    """What a bug fix, or a refactoring, has to show beyond green checks."""
    task, story = job.task, job.story
    if task.reproduces and not reproduce.fails(
        job, candidate.head, reproduce.tests_of(job, candidate.head, candidate.commit)
    ):
        return "The tests pass even without the fix, so they do not show the bug. Put back one that does."
    if job.session.is_bobs and story.key and job.session.request.kind == "refactoring" and not task.carries:
        altered = [c.path for c in candidate.changes if c.status != "A" and is_test(c.path)]
        if unasked := [path for path in altered if not any(covers(named, path) for named in story.files)]:
            return (
                f"A refactoring is proven by the tests as they were. Undo the edits to {printable(', '.join(unasked))}."
            )
    return ""
