"""Running the checks on one tree, in a worktree that no agent has touched."""

import shutil

from orchestration.checks import detect
from orchestration.checks.command import run_command
from orchestration.checks.install import set_up
from orchestration.engine.branch import Proof
from orchestration.engine.job import Job
from orchestration.git.worktrees import Worktree, borrow
from sdd.models import CheckRun

Result = CheckRun.Result


def commands(job: Job, tree: str) -> tuple[str, dict[str, str]]:
    """The session's set-up and checks; or, until it has any, those that this tree suggests."""
    if job.config.checks:
        return job.config.setup, job.config.checks
    setup, checks = detect.detect(
        detect.Tree(
            files=set(job.clone.files(tree)),
            read=lambda path: job.clone.read(tree, path) or "",
            has_program=lambda name: bool(shutil.which(name, path=job.search_path)),
        )
    )
    return job.config.setup or setup, checks


def prove(job: Job, tree: str, parent: str, *, baseline: bool = False) -> Proof:
    """On the `baseline`, before any task, tests that fail are the old failures which no task is blamed for."""
    setup, checks = commands(job, tree)
    earlier = {
        (run.name, run.command): run for run in CheckRun.objects.filter(story__epic=job.story.epic_id, tree=tree)
    }
    if checks and all(check in earlier and earlier[check].green for check in checks.items()):
        return Proof(tree, setup, checks, [earlier[check] for check in checks.items()])
    runs = [CheckRun(name="test", result=Result.NO_TESTS)]
    if checks or (baseline and setup):
        runs = try_out(job, tree, parent, setup, checks, baseline=baseline) + ([] if checks else runs)
    for run in runs:
        run.story, run.task, run.tree = job.story, job.attempt.task, tree
    return Proof(tree, setup, checks, CheckRun.objects.bulk_create(runs))


def try_out(
    job: Job, tree: str, parent: str, setup: str, checks: dict[str, str], *, baseline: bool = False
) -> list[CheckRun]:
    """Runs that are not saved. A check that fails gets a second go."""
    commit = job.clone.commit(tree, parent, "Under check")
    job.clone.unshared.remove(commit)
    with borrow(job.clone, "check") as worktree:
        first = _round(job, worktree, commit, setup, checks, baseline)
        if any(run.result == Result.FAILED for run in Proof(tree, setup, checks, first).objections(job.branch)):
            return _mark_flaky(first, _round(job, worktree, commit, setup, checks, baseline))
    return first


def testers(proof: Proof) -> list[str]:
    """The checks that run tests, as opposed to linters."""
    reporting = {run.name for run in proof.runs if run.cases is not None}
    named = [
        name for name, command in proof.checks.items() if name in reporting or "test" in f"{name} {command}".lower()
    ]
    return named or list(proof.checks)


def _round(
    job: Job, worktree: Worktree, commit: str, setup: str, checks: dict[str, str], baseline: bool
) -> list[CheckRun]:
    failed = set_up(job, worktree, commit, setup)
    runs = [failed] if failed else []
    if failed and not baseline and job.branch.waived.get(failed.name) != failed.result:
        return runs
    for number, (name, command) in enumerate(checks.items()):
        if number:  # A formatter among the checks must not mend the tree for the next one.
            worktree.git("reset", "--quiet", "--hard")
        runs.append(
            run_command(job, worktree, name, command, None if baseline else job.branch.old_failures.get(name, []))
        )
    return runs


def _mark_flaky(first: list[CheckRun], second: list[CheckRun]) -> list[CheckRun]:
    failed = {run.name: run for run in first if not run.green}
    for run in second:
        if run.result == Result.PASSED and run.name in failed:
            run.result, run.output = Result.FLAKY, failed[run.name].output
    return second
