"""Running the checks on one tree, in a worktree that no agent has touched."""

import hashlib
import shutil
import time
from collections import deque

from orchestration.checks import detect, runners
from orchestration.engine.branch import Proof
from orchestration.engine.job import Job
from orchestration.git.worktrees import Worktree, borrow
from orchestration.process.watch import End, Limits
from orchestration.room import open_room
from sdd.models import CheckRun

Result = CheckRun.Result

# `setup` runs again when one of these changes.
MANIFESTS = """
    *.lock *lock.json *lock.yaml *requirements*.txt *pyproject.toml *setup.py *setup.cfg *package.json *go.mod *go.sum
    *Cargo.toml *pom.xml *.gradle *.gradle.kts *Gemfile *composer.json
""".split()  # noqa: SIM905
READ_LINES = 5000
KEPT_CHARACTERS = 12_000


def commands(job: Job, tree: str) -> tuple[str, dict[str, str]]:
    """The session's set-up and checks; or, until it has any, those that this tree suggests."""
    if job.config.checks:
        return job.config.setup, job.config.checks
    setup, checks = detect.detect(
        detect.Tree(
            files=set(job.clone.files(tree)),
            read=lambda path: job.clone.read(tree, path) or "",
            has_program=lambda name: bool(shutil.which(name, path=job.session.search_path)),
        )
    )
    return job.config.setup or setup, checks


def prove(job: Job, tree: str, parent: str, *, baseline: bool = False) -> Proof:
    """On the `baseline`, before any task, tests that fail are the old failures which no task is blamed for."""
    setup, checks = commands(job, tree)
    earlier = {(run.name, run.command): run for run in job.story.check_runs.filter(tree=tree)}
    if checks and all(check in earlier and earlier[check].green for check in checks.items()):
        return Proof(tree, setup, checks, [earlier[check] for check in checks.items()])
    runs = [CheckRun(name="test", result=Result.NO_TESTS)]
    if checks or (baseline and setup):
        commit = job.clone.commit(tree, parent, "Under check")
        with borrow(job.clone, "check") as worktree:
            first = _round(job, worktree, commit, setup, checks, baseline)
            if any(run.result == Result.FAILED for run in Proof(tree, setup, checks, first).objections(job.session)):
                first = _mark_flaky(first, _round(job, worktree, commit, setup, checks, baseline))
        runs = first + ([] if checks else runs)
    for run in runs:
        run.story, run.task, run.tree = job.story, job.attempt.task, tree
    return Proof(tree, setup, checks, CheckRun.objects.bulk_create(runs))


def set_up(job: Job, worktree: Worktree, commit: str, setup: str) -> CheckRun | None:
    """Bring the worktree to `commit`, with its dependencies installed. Gives the run of `setup` if that failed."""
    worktree.reset(commit)
    if not setup:
        return None
    wanted = hashlib.sha256(ascii([setup, worktree.git("ls-files", "--stage", "--", *MANIFESTS)]).encode()).hexdigest()
    if worktree.state.setup == wanted:
        return None
    worktree.update(setup="")
    run = _run(job, worktree, "setup", setup)
    installed = [path for path in worktree.untracked() if "__pycache__" not in path]
    worktree.update(setup=wanted if run.green else "", installed=installed)
    worktree.reset(commit)
    return None if run.green else run


def _round(
    job: Job, worktree: Worktree, commit: str, setup: str, checks: dict[str, str], baseline: bool
) -> list[CheckRun]:
    failed = set_up(job, worktree, commit, setup)
    runs = [failed] if failed else []
    if failed and not baseline and job.session.waived.get(failed.name) != failed.result:
        return runs
    for number, (name, command) in enumerate(checks.items()):
        if number:  # A formatter among the checks must not mend the tree for the next one.
            worktree.git("reset", "--quiet", "--hard")
        runs.append(_run(job, worktree, name, command, None if baseline else job.session.old_failures.get(name, [])))
    return runs


def _mark_flaky(first: list[CheckRun], second: list[CheckRun]) -> list[CheckRun]:
    failed = {run.name: run for run in first if not run.green}
    for run in second:
        if run.result == Result.PASSED and run.name in failed:
            run.result, run.output = Result.FLAKY, failed[run.name].output
    return second


def _run(job: Job, worktree: Worktree, name: str, command: str, excused: list[str] | None = None) -> CheckRun:
    """`excused` are the tests that may fail; None excuses any."""
    seconds, started = job.config.limits.check_seconds, time.monotonic()
    limits = Limits(seconds, seconds, int(job.config.limits.output_mb * 1e6))
    lines: deque[str] = deque(maxlen=READ_LINES)
    with open_room(job, worktree) as room:
        report = room.scratch / "junit.xml"
        # CI makes runners that would wait for a key, or write missing snapshots, run once and fail instead.
        env = runners.report_options(report) | {"CI": "true"}
        ended = room.run(
            ["/bin/sh", "-c", command], env=env, limits=limits, on_stdout=lambda line: lines.append(line[:2000])
        )
        output, failures = runners.ANSI.sub("", "\n".join(lines)), runners.failed_tests(report)
        no_tests = name != "setup" and runners.ran_no_test(output, report)
    if ended.end != End.EXITED:
        result, output = Result.TIMED_OUT, f"{output}\nDera stopped it: {ended.end.replace('_', ' ')}."
    elif ended.code in {126, 127}:
        result = Result.MISSING
    elif no_tests and ended.code in {0, 1, 5}:
        result = Result.NO_TESTS
    elif ended.code == 0:
        result = Result.PASSED
    elif (
        failures
        and runners.names_every_failure(command, ended.code, output)
        and (excused is None or set(failures) <= set(excused))
    ):
        result = Result.OLD_FAILURES
    else:
        result = Result.FAILED
    seconds = time.monotonic() - started
    return CheckRun(
        name=name, command=command, result=result, failures=failures, output=output[-KEPT_CHARACTERS:], seconds=seconds
    )
