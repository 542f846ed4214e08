"""Running the checks on one tree, in a worktree that no agent has touched."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Semaphore

from orchestration.checks import detect
from orchestration.checks.command import run_command
from orchestration.checks.install import set_up
from orchestration.engine.branch import Proof
from orchestration.engine.job import Interrupted, Job
from orchestration.git.pool import borrow
from orchestration.git.worktrees import Worktree
from sdd.models import CheckRun, Phase, Task

Result = CheckRun.Result

_turns: dict[tuple[Path, int], Semaphore] = {}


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
    if runs := cached(job, tree, checks):
        return Proof(tree, setup, checks, runs)
    runs = [CheckRun(name="test", result=Result.NO_TESTS)]
    if checks or (baseline and setup):
        runs = try_out(job, tree, parent, setup, checks, baseline=baseline) + ([] if checks else runs)
    return Proof(tree, setup, checks, record(job, job.attempt.task, tree, runs))


def cached(job: Job, tree: str, checks: dict[str, str]) -> list[CheckRun]:
    """A pass of each check on this very tree, or nothing. An old failure that has since been mended excuses none."""
    runs = CheckRun.objects.filter(story__epic=job.story.epic_id, tree=tree)
    earlier = {(run.name, run.command): run for run in runs}
    passes = [run for check in checks.items() if (run := earlier.get(check)) and run.green]
    excused = job.phase == Phase.PREPARE or all(
        set(run.failures) <= set(job.branch.old_failures.get(run.name, [])) for run in passes
    )
    return passes if excused and len(passes) == len(checks) else []


def record(job: Job, task: Task | None, tree: str, runs: list[CheckRun]) -> list[CheckRun]:
    for run in runs:
        run.story, run.task, run.tree = job.story, task, tree
    return CheckRun.objects.bulk_create(runs)


def try_out(
    job: Job, tree: str, parent: str, setup: str, checks: dict[str, str], *, baseline: bool = False, twice: bool = True
) -> list[CheckRun]:
    """Runs that are not saved. With `twice`, a check that fails gets a second go."""
    commit = job.clone.scratch(tree, parent, "Under check")
    with _turn(job), borrow(job.clone, "check") as worktree:
        first = _round(job, worktree, commit, setup, checks, baseline)
        objections = Proof(tree, setup, checks, first).objections(job.branch)
        if twice and any(run.result == Result.FAILED for run in objections):
            return _mark_flaky(first, _round(job, worktree, commit, setup, checks, baseline))
    return first


@contextmanager
def _turn(job: Job) -> Iterator[None]:
    """A project's checks on this machine are held to `max_checks`."""
    turns = _turns.setdefault((job.clone.folder, job.config.checks_at_once), Semaphore(job.config.checks_at_once))
    while not turns.acquire(timeout=0.2):
        if job.stop.is_set():
            raise Interrupted
    try:
        yield
    finally:
        turns.release()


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
