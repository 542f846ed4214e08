"""The worktree that an agent works in."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from orchestration import caps, casting, providers
from orchestration.checks.warming import reserved_for
from orchestration.engine.job import Job
from orchestration.git.pool import borrow
from orchestration.git.worktrees import Worktree
from orchestration.models import Checkpoint
from sdd.models import Phase

INTERPRETER = re.compile(r"python[\d.]*|(ba|z|da)?sh|node|deno|bun|ruby|perl|php|uv")


@contextmanager
def workplace(job: Job) -> Iterator[Worktree]:
    """A task keeps its worktree until it ends, so that the paths in its executor's conversation stay true."""
    if job.phase != Phase.ATTACH:  # Work that has to wait takes none.
        names = casting.names(job)
        providers.choose(job, job.config.agent(names))
        if job.session.checkpoints.filter(answer="", kind=Checkpoint.Kind.CAP).exists():
            caps.admit(job, casting.first(names))
    owner = f"task-{job.attempt.task_id}" if job.attempt.task_id else ""
    with borrow(job.clone, "work", owner, reserved_for(job)) as worktree:
        worktree.save()  # what an attempt that was killed left there
        yield worktree


def pin_script(job: Job, worktree: Worktree, command: Sequence[str]) -> None:
    """A reviewer that is a script in the repository runs as the user has it, not as the change rewrote it."""
    if not (script := _script_in(command)):
        return
    # Away from home, the user's working tree is on another machine.
    if job.session.is_away and (committed := job.clone.read(job.session.epic.base, script)):
        with tempfile.NamedTemporaryFile() as file:
            file.write(committed.encode(errors="surrogateescape"))
            file.flush()
            os.fchmod(file.fileno(), 0o755)
            worktree.pin(script, Path(file.name))
    original = job.checkout.path / script
    if original != worktree.path / script and original.is_file():
        worktree.pin(script, original)


def _script_in(command: Sequence[str]) -> str:
    program, *arguments = command or [""]
    if not INTERPRETER.fullmatch(Path(program).name):
        return program if "/" in program else ""
    operands = (word for word in arguments if word != "run" and not word.startswith("-"))
    return next((word for word in operands if not INTERPRETER.fullmatch(word)), "")
