import os
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path

from orchestration.process.environment import anchored

# No program that a repository or a user's config names is started, and nothing is collected behind a session's back.
SAFE = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "core.quotePath=false",
]
# Variables such as GIT_DIR are set when Dera is started from a hook, and would point git at the wrong repository.
KEPT = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH", "GIT_SSH", "GIT_SSL")
# An agent's .gitattributes could call on any filter or driver that the user's settings define, and some run a script
# from the working tree.
WITHOUT_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class GitError(Exception):
    pass


class Git:
    """Runs git in one place. Text passes through unchanged, whatever its encoding or line ends."""

    def __init__(self, cwd: Path, *options: str, users_settings: bool = True, seconds: float | None = None) -> None:
        self.cwd, self.seconds = cwd, seconds
        self.env = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", **({} if users_settings else WITHOUT_SETTINGS)}
        self.prefix = ["git", "--no-optional-locks", *options, *(part for c in SAFE for part in ("-c", c))]

    def __call__(self, *args: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
        return self.run(*args, stdin=stdin, env=env)[1].removesuffix("\n")

    def run(
        self,
        *args: str,
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        ok: Collection[int] = (0,),
        seconds: float | None = None,
    ) -> tuple[int, str]:
        seconds = seconds or self.seconds
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(KEPT)}
        try:
            done = subprocess.run(
                [*self.prefix, *args],
                cwd=self.cwd,
                input=stdin.encode(errors="surrogateescape"),
                capture_output=True,
                env={**anchored(inherited), **self.env, **(env or {})},
                timeout=seconds,
                start_new_session="update-ref" in args,  # It ends by itself, and killed it would leave its lock.
            )
        except subprocess.TimeoutExpired:
            raise GitError(f"git {args[0]}: timed out after {seconds:g} s") from None
        except OSError as error:  # Most often, the repository's folder has gone.
            raise GitError(f"git {args[0]}: {error}") from None
        if done.returncode not in ok:
            raise GitError(f"git {args[0]}: {done.stderr.decode(errors='replace').strip()}")
        return done.returncode, done.stdout.decode(errors="surrogateescape")

    def names(self, *args: str) -> list[str]:
        """The output of a command that was given -z."""
        return [name for name in self.run(*args)[1].split("\0") if name]

    def resolve(self, revision: str) -> str:
        """The object's id, or nothing if there is none."""
        return self.run("rev-parse", "--quiet", "--verify", revision, ok=(0, 1))[1].strip()

    def common_dir(self) -> Path:
        """The repository's .git folder, also from a linked worktree or a submodule."""
        return Path(self("rev-parse", "--path-format=absolute", "--git-common-dir"))

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.run("merge-base", "--is-ancestor", older, newer, ok=(0, 1, 128))[0] == 0
