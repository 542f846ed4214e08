"""Running one check or set-up command, and naming its result."""

import time
from collections import deque

from kb import secrets
from orchestration.checks import reports, runners
from orchestration.engine.job import Job
from orchestration.git.worktrees import Worktree
from orchestration.process.watch import End, Limits
from orchestration.room import open_room
from sdd.models import CheckRun

Result = CheckRun.Result

READ_LINES = 5000
KEPT_CHARACTERS = 12_000


def run_command(
    job: Job, worktree: Worktree, name: str, command: str, excused: list[str] | None = None, seconds: float = 0
) -> CheckRun:
    """`excused` are the tests that may fail; None excuses any."""
    seconds, started = seconds or job.config.limits.check_seconds, time.monotonic()
    limits = Limits(seconds, seconds, int(job.config.limits.output_mb * 1e6))
    lines: deque[str] = deque(maxlen=READ_LINES)
    # In a script of several lines, any line that fails counts, and not just the last.
    argv = ["/bin/sh", "-ec" if "\n" in command else "-c", command]
    with open_room(job, worktree) as room:
        folder, own = room.scratch / "reports", job.config.reports.get(name, "")
        for stale in reports.find(worktree.path, own):
            stale.unlink()
        # CI makes runners that would wait for a key, or write missing snapshots, run once and fail instead.
        env = ({} if name == "setup" else reports.ask_for(folder)) | {"CI": "true"}
        ended = room.run(argv, env=env, limits=limits, on_stdout=lambda line: lines.append(line[:2000]))
        files = reports.find(worktree.path, own) or reports.find(folder, "*.xml")
        output, cases = runners.ANSI.sub("", "\n".join(lines)), reports.read(files, worktree.path)
    report = runners.tally(cases, output)
    failures = report.failed if report else []
    if ended.end != End.EXITED:
        result, output = Result.TIMED_OUT, f"{output}\nDera stopped it: {ended.end.replace('_', ' ')}."
    elif ended.code in {126, 127}:
        result = Result.MISSING
    elif name != "setup" and ended.code in {0, 1, 5} and runners.ran_no_test(output, report):
        result = Result.NO_TESTS
    elif not failures:  # Whatever the status says: `pytest | tee log` exits 0.
        result = Result.FAILED if ended.code else Result.PASSED
    elif (excused is None or set(failures) <= set(excused)) and runners.names_every_failure(
        command, ended.code, output, worktree.git.run("show", "HEAD:package.json", ok=(0, 128))[1], reports=bool(own)
    ):
        # A suite in which nothing passes proves nothing.
        result = Result.OLD_FAILURES if report and report.passed else Result.FAILED
    else:
        result = Result.FAILED
    if len(output) > KEPT_CHARACTERS or len(lines) == READ_LINES:
        output = f"[Earlier output is left out.]\n{output[-KEPT_CHARACTERS:]}"
    seconds, kept = time.monotonic() - started, secrets.scrub(output, guess=False)
    run = CheckRun(name=name, command=command, result=result, failures=failures, output=kept, seconds=seconds)
    run.cases = cases
    return run
