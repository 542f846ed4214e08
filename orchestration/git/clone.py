"""Dera's own bare clone of a project: commits, trees and merges, with no working tree involved."""

import shutil
import tempfile
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from orchestration.git.exchange import Exchange
from orchestration.git.memory import remembered
from orchestration.git.run import Git, GitError
from sdd.text import printable

# What running tests leaves behind, for repositories that do not ignore it themselves.
LITTER = ["__pycache__/", "*.pyc", "*.egg-info/", ".venv/", "node_modules/", ".coverage", ".DS_Store", ".hypothesis/"]
STALE_SECONDS = 10
Identity = tuple[str, str]
DERA: Identity = ("Dera", "dera@localhost")


@dataclass(frozen=True)
class Change:
    path: str
    status: str  # A, M, D or T
    old_mode: str
    mode: str
    old_blob: str


@dataclass(frozen=True)
class Merge:
    tree: str  # holds conflict markers if there are conflicts
    conflicts: list[str]
    messages: str


class Clone:
    def __init__(self, folder: Path, exchange_url: str = "") -> None:
        self.folder = folder
        self.path = folder / "repo.git"
        self.git = Git(self.path, f"--git-dir={self.path}", users_settings=False)
        self.lock = FileLock(folder / "repo.lock")
        self.lfs, self.users_lfs = self.path / "lfs/objects", folder / "users-lfs"
        self.exchange = Exchange(self.path, exchange_url) if exchange_url else None
        self.unshared: list[str] = []  # the commits that have come in through this object

    def fetch(self, source: Path, commit: str) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.lock:
            if not self.path.exists():
                self._create(source)
            if not self.users_lfs.exists():
                self.users_lfs.unlink(missing_ok=True)  # The repository may have moved.
                self.users_lfs.symlink_to(_lfs_objects(source))
            # With the user's settings, which may be what marks their repository as safe.
            git = Git(self.path, f"--git-dir={self.path}")
            git("fetch", "--quiet", "--update-shallow", "--no-recurse-submodules", str(source), commit)
            self.keep(f"bases/{commit}", commit)
        self.unshared.append(commit)

    def need(self, *commits: str) -> None:
        """Fetch those that another machine has made."""
        if self.exchange and self.path.exists():
            self.exchange.take(commits)

    def share(self) -> None:
        commits, self.unshared = self.unshared, []
        if not self.exchange:
            raise GitError("This run's work passes between machines, and DERA_GIT_URL is not set here.")
        self.exchange.give(commits)

    def stand_in(self, commit: str) -> Path:
        """On a machine that lacks the user's repository: an empty one, from which this clone starts."""
        empty = self.folder / "stand-in"
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.lock:
            if not self.path.exists():
                hashing = "sha1" if len(commit) == 40 else "sha256"
                Git(self.folder)("init", "--quiet", "--template=", f"--object-format={hashing}", str(empty))
                self._create(empty)
        return empty

    def keep(self, name: str, commit: str) -> str:
        ref = f"refs/dera/{name}"
        lock = self.path / f"{ref}.lock"
        with suppress(FileNotFoundError):
            if time.time() - lock.stat().st_mtime > STALE_SECONDS:  # left by a git that was killed
                lock.unlink()
        self.git("update-ref", ref, commit)
        return ref

    @remembered(1)
    def tree(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    @remembered(1)
    def files(self, tree: str) -> list[str]:
        return self.git.names("ls-tree", "-r", "-z", "--name-only", tree)

    def read(self, tree: str, path: str) -> str | None:
        try:
            return self._blob(tree, path)
        except GitError:
            return None

    @remembered(1)
    def plain_files(self, tree: str, paths: Sequence[str]) -> list[str]:
        """Those at or under these paths, without links and submodules."""
        entries = (line.partition("\t") for line in self.git.names("ls-tree", "-r", "-z", tree, "--", *paths))
        return [path for meta, _, path in entries if meta.startswith("100")]

    @remembered(2)
    def changes(self, old: str, new: str) -> list[Change]:
        fields = self.git.names("diff-tree", "-r", "-z", "--no-renames", old, new)
        changes = []
        for meta, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, mode, old_blob, _, status = meta.removeprefix(":").split()
            changes.append(Change(path, status, old_mode, mode, old_blob))
        return changes

    def deleted(self, old: str, new: str) -> list[str]:
        """The files that are gone, and were not merely moved."""
        return self.git.names("diff-tree", "-r", "-z", "-M", "--name-only", "--diff-filter=D", old, new)

    @remembered(2)
    def diff(self, old: str, new: str) -> str:
        return printable(self.git("diff-tree", "-r", "-p", "-M", "--no-ext-diff", "--no-textconv", old, new))

    def size(self, old: str, new: str) -> tuple[int, int]:
        """Lines added and removed."""
        counts = [line.split("\t")[:2] for line in self.git("diff-tree", "-r", "-M", "--numstat", old, new).split("\n")]
        numbers = [(int(pair[0]), int(pair[1])) for pair in counts if pair[0].isdigit()]
        return sum(added for added, _ in numbers), sum(removed for _, removed in numbers)

    def commit(self, tree: str, parent: str, message: str, author: Identity = DERA, merged: str = "") -> str:
        commit = self._commit_tree(tree, [parent, merged] if merged else [parent], message, author)
        self.unshared.append(commit)
        return commit

    @remembered(2)
    def scratch(self, tree: str, parent: str, message: str = "Under way") -> str:
        """A commit that no other machine needs, unless as another's parent."""
        return self._commit_tree(tree, [parent], message, DERA)

    def common_base(self, one: str, other: str) -> str:
        return self.git.run("merge-base", one, other, ok=(0, 1))[1].strip()

    @remembered(2)
    def merge(self, ours: str, theirs: str) -> Merge:
        _, output = self.git.run("merge-tree", "--write-tree", "--name-only", "-z", ours, theirs, ok=(0, 1))
        files, _, messages = output.partition("\0\0")
        tree, *conflicts = files.removesuffix("\0").split("\0")
        told = [part.strip() for part in messages.split("\0") if part.startswith("CONFLICT") and "): " in part]
        return Merge(tree, [printable(path) for path in conflicts], printable("\n".join(told)))

    @remembered(1)
    def with_files(self, tree: str, files: Mapping[str, str], removed: Collection[str] = ()) -> str:
        """`tree` with these texts written into it."""
        if removed:
            tree = self._edit(tree, (f"0 {'0' * len(tree)}\t{path}" for path in removed))
        if not files:
            return tree
        listed = self.git.names("--literal-pathspecs", "ls-tree", "-z", tree, "--", *files)
        modes = {line.partition("\t")[2]: line[:6] for line in listed}
        blobs = {path: self.git("hash-object", "-w", "--stdin", stdin=text) for path, text in files.items()}
        executable = {path for path in files if modes.get(path) == "100755"}
        return self._edit(tree, (f"{'100755' if p in executable else '100644'} {b}\t{p}" for p, b in blobs.items()))

    def without(self, tree: str, changes: list[Change]) -> str:
        """`tree` with these changes undone."""
        return self._edit(tree, (f"{c.old_mode} {c.old_blob}\t{c.path}" for c in changes)) if changes else tree

    def with_markers(self, tree: str) -> list[str]:
        """The files in which a conflict marker of Dera's merges, which names a commit, still stands."""
        _, found = self.git.run("grep", "-lzE", r"^(<{7,}|>{7,}) [0-9a-f]{40}", tree, ok=(0, 1))
        return [name.removeprefix(f"{tree}:") for name in found.split("\0") if name]

    @remembered(1)
    def _blob(self, tree: str, path: str) -> str:
        return self.git.run("cat-file", "blob", f"{tree}:{path}")[1]

    def _commit_tree(self, tree: str, parents: list[str], message: str, author: Identity) -> str:
        name, email = author
        env = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email}
        env |= {"GIT_COMMITTER_NAME": name, "GIT_COMMITTER_EMAIL": email}
        options = [word for parent in parents for word in ("-p", parent)]
        return self.git("commit-tree", "--no-gpg-sign", tree, *options, stdin=message, env=env)

    def _edit(self, tree: str, entries: Iterable[str]) -> str:
        with tempfile.TemporaryDirectory() as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/index"}
            self.git("read-tree", tree, env=env)
            self.git("update-index", "-z", "--index-info", stdin="".join(f"{entry}\0" for entry in entries), env=env)
            return self.git("write-tree", env=env)

    def _create(self, source: Path) -> None:
        # Built aside and then renamed, so that a crash leaves no half-made clone.
        draft = self.folder / "draft.git"
        shutil.rmtree(draft, ignore_errors=True)
        settings = ["core.autocrlf=false", "core.splitIndex=false", "core.sparseCheckout=false", "core.fsync=committed"]
        settings += ["url.only-dera-pushes://.pushInsteadOf="]  # `git push` in a worktree fails, whatever the address.
        settings += [f"lfs.storage={self.folder / 'cache/lfs'}"]  # where an agent's own `git status` may write
        options = ["--bare", "--quiet", "--template=", "--origin=origin", *(f"--config={s}" for s in settings)]
        Git(self.folder)("clone", *options, str(source), str(draft))
        Git(draft, f"--git-dir={draft}")("config", "--remove-section", "remote.origin")
        (draft / "info").mkdir(exist_ok=True)
        (draft / "info/exclude").write_text("\n".join(LITTER) + "\n")
        draft.rename(self.path)


def _lfs_objects(checkout: Path) -> Path:
    git = Git(checkout)
    return git.common_dir() / (git.run("config", "--path", "lfs.storage", ok=(0, 1))[1].strip() or "lfs") / "objects"
