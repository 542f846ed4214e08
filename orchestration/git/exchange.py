"""Passing commits between machines, through a git remote. Each is a ref named after itself, so no push can clash."""

from collections.abc import Collection
from pathlib import Path

from filelock import FileLock

from orchestration.git.run import Git

PREFIX = "refs/dera/commits"
SECONDS = 1800  # The first push carries the whole history.


class Exchange:
    def __init__(self, repository: Path, url: str) -> None:
        self.url, self.lock = url, repository.with_name("exchange.lock")
        # With the machine's own settings, which hold its credentials. An address of its own for pushing is exempt
        # from the clone's rule that makes agents' pushes fail.
        remote = [word for key in ("url", "pushurl") for word in ("-c", f"remote.exchange.{key}={url}")]
        self.git = Git(repository, f"--git-dir={repository}", *remote, seconds=SECONDS)

    def give(self, commits: Collection[str]) -> None:
        if commits:
            self.git("push", "--quiet", "--no-verify", "exchange", *(f"{c}:{PREFIX}/{c}" for c in set(commits)))

    def take(self, commits: Collection[str]) -> None:
        """Those that are not here yet. What the remote lacks too stays missing."""
        if not self._missing(commits):
            return
        with FileLock(self.lock):
            if missing := self._missing(commits):
                options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"]
                self.git("fetch", *options, "--", self.url, *(f"{PREFIX}/{c}*:{PREFIX}/{c}*" for c in missing))

    def _missing(self, commits: Collection[str]) -> set[str]:
        said = self.git("cat-file", "--batch-check", stdin="".join(f"{commit}\n" for commit in commits if commit))
        return {line.split()[0] for line in said.splitlines() if line.endswith(" missing")}
