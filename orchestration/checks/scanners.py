"""What self-healing scans with: CodeRabbit where it is installed, and otherwise the project's linters."""

import json
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestration.checks.command import run_command
from orchestration.checks.install import set_up
from orchestration.engine.job import Job
from orchestration.git.pool import borrow
from orchestration.git.worktrees import Worktree
from orchestration.process.sandbox import Access
from orchestration.process.watch import End, Limits
from orchestration.room import open_room
from sdd.models import CheckRun
from sdd.verdicts import Finding

SEVERITIES = {"critical": "critical", "major": "high", "minor": "medium"}


@dataclass
class Scan:
    by: str = ""  # nothing, if no scanner ran to its end
    findings: list[Finding] = field(default_factory=list)
    troubles: list[str] = field(default_factory=list)


def scan(job: Job, base: str, head: str) -> Scan:
    config, found = job.config, Scan()
    rabbit = config.coderabbit_integration.enabled and shutil.which("coderabbit", path=job.search_path)
    if rabbit or config.linters:
        with borrow(job.clone, "check") as worktree:
            set_up(job, worktree, head, config.setup)
            if rabbit:
                _coderabbit(job, worktree, base, found)
            if not found.by:
                _linters(job, worktree, [change.path for change in job.clone.changes(base, head)], found)
    return found


def _coderabbit(job: Job, worktree: Worktree, base: str, found: Scan) -> None:
    events: list[dict[str, Any]] = []

    def read(line: str) -> None:
        with suppress(ValueError):
            if isinstance(event := json.loads(line), dict):
                events.append(event)

    with open_room(job, worktree) as room:
        ended = room.run(
            ["coderabbit", "review", "--agent", "--base-commit", base],
            env={},
            variables=["CODERABBIT_*"],
            access=Access(writable=[Path.home() / ".coderabbit"]),
            limits=Limits(job.seconds, job.seconds, int(job.config.limits.output_mb * 1e6)),
            on_stdout=read,
        )
    for event in [event for event in events if event.get("type") == "finding"]:
        said = {"title": "CodeRabbit", "description": event.get("codegenInstructions") or event.get("comment")}
        severity = SEVERITIES.get(str(event.get("severity")), "low")
        found.findings.append(Finding.model_validate(said | {"severity": severity, "file": event.get("fileName")}))
    # A `complete` event alone is no pass.
    last = {event.get("type"): event for event in events if isinstance(event.get("type"), str)}
    done, error = last.get("complete"), last.get("error")
    whole = done and done.get("outcome") != "failed" and not done.get("unreviewedFileCount")
    if whole and not error and ended.end == End.EXITED and not ended.code:
        found.by = "CodeRabbit"
    else:
        why = (error or done or {}).get("message") or f"{ended.end.replace('_', ' ')}, status {ended.code}"
        found.troubles.append(f"CodeRabbit did not finish its review ({str(why)[:300]}).")


def _linters(job: Job, worktree: Worktree, changed: list[str], found: Scan) -> None:
    """A linter that fails is held against the story only where it names a file that the story changed."""
    ran = []
    for name, command in job.config.linters.items():
        worktree.git("reset", "--quiet", "--hard")
        run = run_command(job, worktree, name, command, seconds=job.seconds)
        if run.result in {CheckRun.Result.MISSING, CheckRun.Result.TIMED_OUT}:
            found.troubles.append(f"The linter {run}.")
            continue
        ran.append(name)
        lines = [] if run.green else run.output.splitlines()
        for path in changed:
            if places := [number for number, line in enumerate(lines) if path in line]:
                # Many linters print the file on one line, and its problems below.
                shown = sorted({n for place in places for n in range(max(place - 1, 0), min(place + 6, len(lines)))})
                description = "\n".join(lines[number] for number in shown)[:3000]
                found.findings.append(
                    Finding(severity="high", title=f"`{command}`", description=description, file=path)
                )
    found.by = ", ".join(ran)
