"""The place in which agent-written code runs: one worktree, one scratch folder, and the sandbox around them."""

import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.conf import settings

from orchestration.engine.job import Interrupted, Job, PhaseError
from orchestration.git.worktrees import Worktree
from orchestration.process import environment, owned, sandbox, tools
from orchestration.process.sandbox import Access
from orchestration.process.watch import End, Exit, watch


def is_confined(job: Job) -> bool:
    return job.config.sandbox.enabled and not job.session.unconfined


@dataclass(frozen=True)
class Room:
    job: Job
    worktree: Worktree
    scratch: Path

    def run(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str],
        variables: Iterable[str] = (),
        access: Access | None = None,
        **watching: Any,
    ) -> Exit:
        with self.confined(argv, env, variables, access) as (argv, env):
            ended = watch(argv, env=env, cwd=self.worktree.path, stop=self.job.stop, **watching)
        if ended.end == End.STOPPED:
            raise Interrupted
        return ended

    @contextmanager
    def confined(
        self, argv: Sequence[str], env: Mapping[str, str], variables: Iterable[str], access: Access | None
    ) -> Iterator[tuple[Sequence[str], Mapping[str, str]]]:
        """The command and environment to start. What they leave running ends with the block."""
        job, cwd = self.job, self.worktree.path
        search_path, cache = job.session.search_path, job.clone.folder / "cache"
        cache.mkdir(exist_ok=True)
        patterns = [*variables, *job.config.sandbox.env]
        env = {
            **environment.python_path(search_path, job.session.checkout.path, cwd),
            **environment.build(search_path=search_path, patterns=patterns, temp=self.scratch / "tmp", cache=cache),
            **env,
            owned.MARKER: job.attempt.token,
        }
        if is_confined(job):
            program = tools.find(tools.SANDBOX, settings.DERA_HOME / "tools")
            if program is None:
                raise PhaseError("sandbox", "The sandbox program has gone. `dera doctor` gives the remedy.")
            blank = self.scratch.parent / "blank"
            blank.touch()
            argv = sandbox.wrap(program, argv, self._access(cache) + (access or Access()), env, cwd, blank)
        try:
            yield argv, env
        finally:
            if not is_confined(job) or sys.platform != "linux":
                owned.end_marked(job.attempt.token)

    def _access(self, cache: Path) -> Access:
        job, checkout = self.job, self.job.session.checkout.path
        extra = [checkout / Path(folder).expanduser() for folder in job.config.sandbox.writable]
        shared = [Path.home() / name for name in environment.SHARED_CACHES]
        return Access(
            # A remote's URL in the checkout's config can hold a token.
            hidden=[settings.DERA_HOME, *settings.DERA_PRIVATE_PATHS, checkout / ".git/config"],
            readable=[
                job.clone.path,
                *(self.worktree.path / name for name in [".git", *self.worktree.state.submodules]),
            ],
            writable=[self.worktree.path, self.scratch, cache, *shared, *extra],
        )


@contextmanager
def open_room(job: Job, worktree: Worktree) -> Iterator[Room]:
    (settings.DERA_HOME / "tmp").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="", dir=settings.DERA_HOME / "tmp", ignore_cleanup_errors=True) as folder:
        (Path(folder) / "tmp").mkdir()
        yield Room(job, worktree, Path(folder))
