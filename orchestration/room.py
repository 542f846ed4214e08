"""The place in which agent-written code runs: one worktree, one scratch folder, and the sandbox around them."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings

from orchestration import trespass
from orchestration.config import Sandbox
from orchestration.engine.job import Interrupted, Job, PhaseError
from orchestration.git.checkout import Checkout
from orchestration.git.worktrees import Worktree
from orchestration.process import environment, owned, sandbox, stores, tools
from orchestration.process.sandbox import Access
from orchestration.process.watch import End, Exit, watch


def warnings(job: Job) -> list[str]:
    """The ways in which this run's agents are less confined than by default."""
    if not job.config.sandbox.enabled:
        return ["The sandbox is off (`sandbox.enabled`), so agents and checks can do all that you can."]
    database, broker = settings.DATABASES["default"], urlsplit(settings.REDIS_URL)
    on_a_port = str(database.get("HOST") or "/")[0] != "/"
    unguarded = {
        "DATABASE_URL": on_a_port and not database.get("PASSWORD"),
        "REDIS_URL": broker.hostname and not broker.password,
    }
    return [f"{name} has no password, and agents can reach its port." for name, yes in unguarded.items() if yes]


@contextmanager
def sandboxed(
    argv: Sequence[str], env: Mapping[str, str], cwd: Path, checkout: Checkout, chosen: Sandbox, access: Access
) -> Iterator[list[str]]:
    """The command that runs `argv` confined, for as long as the block lasts. `chosen` are the project's settings."""
    home = settings.DERA_HOME
    if (program := tools.find(tools.SANDBOX, home / "tools")) is None:
        raise PhaseError("sandbox", "The sandbox program has gone. `dera doctor` gives the remedy.")
    hidden, readable, writable = (
        [checkout.path / Path(name).expanduser() for name in names]
        for names in (chosen.hidden, chosen.readable, chosen.writable)
    )
    for folder in writable:  # What was written to a missing one would be thrown away.
        if not folder.exists() and not folder.is_relative_to(checkout.path):
            folder.mkdir(parents=True, exist_ok=True)
    private = [home, *settings.DERA_PRIVATE_PATHS, *_server_sockets(), *checkout.private_paths()]
    access += Access([*private, *hidden], readable, writable)
    (blank := home / "tmp/blank").touch()
    with ExitStack() as held:
        for store in access.stores:
            access += held.enter_context(stores.opened(store, home / "agents"))
        yield sandbox.wrap(program, argv, access, env, cwd, blank)


def _server_sockets() -> list[Path]:
    """Of the user's own Postgres and Redis. Through a socket, they usually ask for no password."""
    database, broker = settings.DATABASES["default"], urlsplit(settings.REDIS_URL)
    sockets = []
    if "postgres" in database["ENGINE"]:
        folders = filter(os.path.isabs, [str(database.get("HOST") or ""), "/run/postgresql", "/tmp"])
        sockets = [Path(folder, f".s.PGSQL.{database.get('PORT') or 5432}") for folder in folders]
    if broker.scheme == "unix" and not settings.REDIS_SOCKET:
        sockets.append(Path(broker.path))
    return sockets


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
        search_path, cache = job.search_path, job.clone.folder / "cache"
        cache.mkdir(exist_ok=True)
        patterns = [*variables, *job.config.sandbox.env]
        env = {
            **environment.python_path(search_path, job.checkout.path, cwd),
            **environment.build(search_path=search_path, patterns=patterns, temp=self.scratch / "tmp", cache=cache),
            **self.worktree.variables(),
            **env,
            owned.MARKER: (marker := f"{job.attempt.token}-{self.scratch.name}"),  # One attempt may have several rooms.
        }
        with ExitStack() as held:
            if job.session.is_confined:
                access = self._access(cache) + (access or Access())
                argv = held.enter_context(sandboxed(argv, env, cwd, job.checkout, job.config.sandbox, access))
            else:
                held.enter_context(trespass.watched(job, self.worktree))
            if not job.session.is_confined or sys.platform != "linux":
                held.callback(owned.end_marked, marker)
            yield argv, env

    def _access(self, cache: Path) -> Access:
        worktree = self.worktree
        # Were one of these a link by now, its target would be shown, however secret.
        fixed = [worktree.path / name for name in [".git", *worktree.state.submodules] if worktree.holds(name)]
        return Access(readable=[self.job.clone.path, *fixed], writable=[worktree.path, self.scratch, cache])


@contextmanager
def open_room(job: Job, worktree: Worktree) -> Iterator[Room]:
    (settings.DERA_HOME / "tmp").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="", dir=settings.DERA_HOME / "tmp", ignore_cleanup_errors=True) as folder:
        (Path(folder) / "tmp").mkdir()
        yield Room(job, worktree, Path(folder))
