"""A bug fix starts from a test that Dera sees fail, and ends with tests that still fail without the fix."""

from typing import Any

from orchestration.checks.prove import commands, prove, testers
from orchestration.engine import questions, setbacks
from orchestration.engine.feedback import CHECKS, Feedback
from orchestration.engine.job import Job
from orchestration.engine.states import move
from orchestration.models import Attempt
from sdd.gates import is_test
from sdd.models import CheckRun, Phase

Result = CheckRun.Result


def conclude(job: Job, fields: dict[str, Any]) -> None:
    """`fields` are those of the revision that the executor left. Only its tests are kept."""
    base = fields["base"]
    tree = tests_of(job, base, fields["commit"])
    fields |= {"commit": job.clone.commit(tree, base, "Work in progress"), "notes": ""}
    if runs := fails(job, base, tree):
        seen = Feedback.from_checks(CHECKS, "", runs, job.story.old_failures).model_dump()
        with job.concluding(Attempt.Outcome.PASSED):
            move(job.session, job.task, "Dera saw the new test fail", phase=Phase.DEVELOP, feedback=seen, **fields)
        return
    if tree != job.clone.tree(base) and not commands(job, tree)[1]:  # Dera knows no command that runs it.
        no_run = CheckRun(name="test", result=Result.NO_TESTS)
        with job.concluding(Attempt.Outcome.WAITING):
            if job.story.waived.get(no_run.name) == no_run.result:
                move(job.session, job.task, "its test cannot be run", phase=Phase.DEVELOP, reproduces=False, **fields)
            else:
                questions.no_tests(job.session, job.task, [no_run])
        return
    summary = "No new test fails, so the bug is not shown yet. In this step only edits to test files are kept."
    with job.concluding(Attempt.Outcome.REJECTED):
        setbacks.correct(job.session, job.task, Feedback(gate=CHECKS, summary=summary), **fields)


def tests_of(job: Job, base: str, commit: str) -> str:
    """The tree of `base` with the change's test files alone."""
    others = [change for change in job.clone.changes(base, commit) if not is_test(change.path)]
    return job.clone.tree(job.clone.without(commit, others))


def fails(job: Job, base: str, tree: str) -> list[CheckRun]:
    """The test commands that fail on this tree, and did not on its base."""
    if seen := list(job.task.check_runs.filter(tree=tree, result=Result.REPRODUCED)):
        return seen
    if tree == job.clone.tree(base):
        return []
    proof = prove(job, tree, base)
    # A linter that dislikes the new test has not shown the bug.
    runs = [run for run in proof.setbacks(job.story) if run.result == Result.FAILED and run.name in testers(proof)]
    for run in runs:
        run.result = Result.REPRODUCED
        run.save(update_fields=["result"])
    return runs
