"""The user's own repository. Dera reads it, and adds objects and one branch to it, and does nothing else there."""

import itertools
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Collection, Iterator
from pathlib import Path

from orchestration.git import lfs
from orchestration.git.clone import DERA, Clone, Identity
from orchestration.git.run import Git, GitError
from sdd.errors import BadInput
from sdd.text import printable

OLDEST_GIT = (2, 38)  # for `merge-tree --write-tree`
SCANNED_COMMITS = 200
SECRET_SETTING = re.compile(r"https?://[^/\s]+@|^[^\n]*(extraheader|token|pass(word)?)\n|password=", re.IGNORECASE)


def git_version() -> str:
    remedy = f"Install git {'.'.join(map(str, OLDEST_GIT))} or newer."
    if not shutil.which("git"):
        raise BadInput("git is not installed.", remedy)
    version = subprocess.run(["git", "--version"], capture_output=True, text=True).stdout.strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        raise BadInput(f"{version} is too old.", remedy)
    return version


def numbered_names(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}-{number}" for number in itertools.count(2))


class Checkout:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.git = Git(path)

    @classmethod
    def containing(cls, folder: Path) -> "Checkout":
        git_version()
        if not folder.is_dir():
            raise BadInput("There is no such folder.", "Check --repo.", folder)
        try:
            return cls(Path(Git(folder)("rev-parse", "--show-toplevel")))
        except GitError as error:
            remedy = "Run Dera inside the repository, pass --repo, or start one with `git init` and a first commit."
            raise BadInput(f"This folder is not in a git repository ({error}).", remedy, folder) from None

    def head(self) -> str:
        if commit := self.git.resolve("HEAD^{commit}"):
            return commit
        raise BadInput("This repository has no commit yet.", "Make one: git add -A && git commit -m Start", self.path)

    def author(self) -> Identity:
        name, email = (self.git.run("config", key, ok=(0, 1))[1].strip() for key in ("user.name", "user.email"))
        return (printable(name), printable(email)) if name and email else DERA

    def uncommitted(self) -> dict[str, str]:
        """Each changed or untracked path, with its two status letters."""
        entries = self.git.names("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        return {entry[3:]: entry[:2] for entry in entries}

    def untracked(self, patterns: Collection[str]) -> list[str]:
        """The files, ignored ones included, that these patterns or folders name and git does not track."""
        found = (
            self.git.names("ls-files", "-z", "--others", "--", *(f":(glob){p}" for p in patterns)) if patterns else []
        )
        return [name for name in found if (self.path / name).is_file()]

    def private_paths(self) -> list[Path]:
        """Its git folder, where a remote's address can hold a token, and each other file of git's settings with one."""
        if not (self.path / ".git").exists():
            return []
        fields = self.git.run("config", "--list", "--show-origin", "-z")[1].split("\0")
        files = (
            origin for origin, entry in zip(fields[::2], fields[1::2], strict=False) if SECRET_SETTING.search(entry)
        )
        return [self.git.common_dir(), *(self.path / origin.removeprefix("file:") for origin in files)]

    def branches(self) -> dict[str, str]:
        lines = self.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads").split("\n")
        return {name: commit for name, _, commit in (line.partition(" ") for line in lines) if name}

    def free_branch(self, name: str, taken: Collection[str] = ()) -> str:
        branches = {*self.branches(), *taken}
        if name.partition("/")[0] in branches:  # A branch `dera` leaves no room for `dera/x`.
            name = name.replace("/", "-")
        return next(n for n in numbered_names(name) if not any(b == n or b.startswith(f"{n}/") for b in branches))

    def deliver(self, clone: Clone, branch: str, commit: str) -> bool:
        """Fast-forward the branch. False, with nothing moved, if the user has committed on it or has it checked out."""
        ref = f"refs/heads/{branch}"
        current = self.git.resolve(ref)
        if current == commit:
            return True
        if current and (self._is_in_use(ref) or not clone.git.is_ancestor(current, commit)):
            return False
        lfs.hand_over(clone.lfs, clone.users_lfs.resolve())
        options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"]
        self.git("fetch", *options, str(clone.path), clone.keep(f"delivered/{commit}", commit))
        self.git("update-ref", "-m", "dera: deliver", ref, commit, current)
        return True

    def _is_in_use(self, ref: str) -> bool:
        """A branch that is being rebased is checked out nowhere, but the rebase cannot end if it has moved."""
        folder = self.git.common_dir()
        rebases = [*folder.glob("rebase-*/head-name"), *folder.glob("worktrees/*/rebase-*/head-name")]
        if any(os.fsdecode(file.read_bytes()).strip() == ref for file in rebases):
            return True
        return f"branch {ref}" in self.git.names("worktree", "list", "--porcelain", "-z")

    def lacks_files(self, commit: str) -> bool:
        """A partial clone fetches files as they are needed, which Dera's clone of it cannot do."""
        partial = self.git.run("config", "--get-regexp", r"^remote\..*\.promisor$", ok=(0, 1))[1]
        return bool(partial) and "\n?" in self.git("rev-list", "--objects", "--missing=print", "--no-walk", commit)

    def filters(self, commit: str) -> set[str]:
        """Those that its attributes name."""
        search = ["grep", "-hE", r"^[^#].*[[:space:]]filter=", commit, "--", ":(glob)**/.gitattributes"]
        return set(re.findall(r"\sfilter=(\S+)", self.git.run(*search, ok=(0, 1))[1]))

    def merge_command(self, branch: str, brought: Collection[str]) -> str:
        """How to merge the branch from where the user stands. `brought` are files that the branch already holds."""
        if self.git.is_ancestor(branch, "HEAD"):
            return ""
        changed = set(self.git.names("diff", "--name-only", "--no-renames", "-z", f"HEAD...refs/heads/{branch}"))
        uncommitted = self.uncommitted()
        in_the_way = sorted(p for p, state in uncommitted.items() if p in changed and (p in brought or state == "??"))
        others = any(state != "??" and path not in in_the_way for path, state in uncommitted.items())
        git = ["git"] if Path.cwd() == self.path else ["git", "-C", str(self.path)]
        merge = shlex.join([*git, "merge", "--autostash", branch] if others else [*git, "merge", branch])
        stash = shlex.join([*git, "stash", "push", "--include-untracked", "--", *in_the_way])
        return f"{stash} && {merge}" if in_the_way else merge

    def branch(self) -> str:
        """The one that is checked out, if any is."""
        return printable(self.git.run("symbolic-ref", "--quiet", "--short", "HEAD", ok=(0, 1))[1].strip())

    def remote(self) -> str:
        """`origin`, or else the only one, or else nothing."""
        remotes = self.git("remote").splitlines()
        return "origin" if "origin" in remotes else remotes[0] if len(remotes) == 1 else ""

    def require_remote(self) -> None:
        if not self.remote():
            remedy = "Add one with `git remote add origin URL`, or leave out --push."
            raise BadInput("This repository has no remote named origin to push to.", remedy, self.path)

    def remote_branches(self, seconds: float) -> dict[str, str]:
        lines = self.git.run("ls-remote", "--heads", self.remote(), seconds=seconds)[1].splitlines()
        return {ref.removeprefix("refs/heads/"): commit for commit, _, ref in (line.partition("\t") for line in lines)}

    def fetch(self, branch: str, seconds: float) -> None:
        """The objects of a remote branch. No ref moves."""
        options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="]
        self.git.run("fetch", *options, self.remote(), f"refs/heads/{branch}", seconds=seconds)

    def count_unpublished(self, commit: str, *below: str) -> int:
        return int(self.git("rev-list", "--count", commit, "--not", *below, f"--remotes={self.remote()}", "--"))

    def unpublished(self, base: str, commit: str) -> str:
        """The patches that pushing `commit` would publish: all since `base`, and the user's latest below it."""
        log = ["log", "-p", "--format=", "--no-ext-diff", "--no-textconv", "--no-color", "--diff-merges=first-parent"]
        log += ["--src-prefix=a/", "--dst-prefix=b/"]
        published = ["--not", f"--remotes={self.remote()}"]
        ours, theirs = [f"{base}..{commit}"], [f"--max-count={SCANNED_COMMITS}", base]
        return printable("\n".join(self.git(*log, *commits, *published, "--") for commits in (ours, theirs)))

    def push(self, branch: str, commit: str, seconds: float) -> None:
        if "lfs" in self.filters(commit):  # The hook that would upload its objects is not run.
            self.git.run("lfs", "push", self.remote(), commit, seconds=seconds)
        # To the remote by name, so that its push URL and credentials apply. Never forced, and without the user's tags.
        options = ["--quiet", "--no-verify", "--no-follow-tags"]
        self.git.run("push", *options, self.remote(), f"{commit}:refs/heads/{branch}", seconds=seconds)
