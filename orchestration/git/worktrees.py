"""A pool of worktrees. Making one is slow and resetting one is quick, and what `setup` installed stays in it."""

import itertools
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from orchestration.git.clone import Clone
from orchestration.git.run import Git, GitError

# Build output that its tool checks against the sources itself, and that is slow to make again.
BUILD_CACHES = ["/target/", "/.gradle/", "/.venv/"]


class Editing(BaseModel):
    name: str  # of the ref that the edits are saved to
    base: str


class State(BaseModel):
    """Kept beside the worktree, where no agent can reach it."""

    owner: str = ""
    editing: Editing | None = None  # set while it may hold edits that are in no commit
    setup: str = ""  # what `setup` last ran for
    kept: list[str] = []  # the untracked files and folders that it made
    installed: list[str] = []  # those of its files that git does not ignore
    submodules: dict[str, str] = {}  # the commit that each one's folder holds


class Worktree:
    def __init__(self, clone: Clone, name: str) -> None:
        self.clone = clone
        self.path = clone.folder / "trees" / name
        self.metadata = clone.path / "worktrees" / name
        # Named outright: the .git file in the worktree is within an unconfined agent's reach.
        self.git = Git(self.path, f"--git-dir={self.metadata}", f"--work-tree={self.path}")
        self.lock = FileLock(self.path.with_suffix(".lock"), thread_local=False)
        self._file = self.path.with_suffix(".json")
        self.state = self._load()

    def reset(self, commit: str) -> None:
        """Make it hold this commit and what `setup` installed, and nothing else. Unsaved edits are saved first."""
        self.save()
        if not self._exists():
            self._create(commit)
        self.git("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit)
        kept = BUILD_CACHES + ["/" + re.sub(r"([*?\[\\ ])", r"\\\1", path) for path in self.state.kept]
        self.git("clean", "-ffdxq", *(f"--exclude={pattern}" for pattern in kept))
        for stray in set(self._new_files()) - set(self.state.installed) if self.state.kept else ():
            _remove(self.path / stray)

    def remember_installed(self, setup: str) -> None:
        """Take what is untracked now for the product of `setup`: it survives resets, and is never committed."""
        kept = [
            path for path in self.git.names("ls-files", "-z", "--others", "--directory") if "__pycache__" not in path
        ]
        self.update(setup=setup, kept=kept, installed=self._new_files())

    def fill_submodules(self, checkout: Path) -> None:
        """Copy in the files of each submodule that the user has checked out, at the commit that the tree names."""
        entries = self.git.names("ls-files", "-z", "--stage") if (self.path / ".gitmodules").exists() else []
        wanted = {entry.partition("\t")[2]: entry.split()[1] for entry in entries if entry.startswith("160000")}
        filled = {}
        for path, commit in wanted.items():
            source, folder = checkout / path / ".git", self.path / path
            git = Git(folder, f"--git-dir={source}", f"--work-tree={folder}")
            if self.state.submodules.get(path) != commit and source.exists() and git.resolve(f"{commit}^{{commit}}"):
                shutil.rmtree(folder)
                folder.mkdir()
                with tempfile.TemporaryDirectory() as scratch:
                    git("read-tree", commit, env={"GIT_INDEX_FILE": f"{scratch}/index"})
                    git("checkout-index", "--all", env={"GIT_INDEX_FILE": f"{scratch}/index"})
            filled[path] = commit if any(folder.iterdir()) else ""
        if filled != self.state.submodules:
            self.update(submodules=filled)

    def begin_editing(self, name: str, base: str) -> None:
        self.update(editing=Editing(name=name, base=base))

    def save(self) -> str:
        """Commit the edits that were made here onto their base, and keep that commit in a ref."""
        editing, commit = self.state.editing, ""
        if editing and self._exists():
            # A scaffolding tool often makes a repository of its folder. Git would commit a link to it, and no file.
            while nested := [p for p in self._new_files() if p.endswith("/") and p not in self.state.installed]:
                for path in nested:
                    _remove(self.path / path / ".git")
            self.git(
                "add", "--all", "--", ".", *(f":(exclude,literal){p}" for p in self.state.installed if p.endswith("/"))
            )
            if self.state.installed:
                spec = ["--pathspec-from-file=-", "--pathspec-file-nul"]
                self.git("--literal-pathspecs", "reset", "-q", "HEAD", *spec, stdin="\0".join(self.state.installed))
            commit = self.clone.commit(self.git("write-tree"), editing.base, "Work in progress")
            self.clone.keep(editing.name, commit)
        if editing:
            self.update(editing=None)
        return commit

    def set_aside(self) -> Path:
        aside = Path(tempfile.mkdtemp(prefix="aside-", dir=self.clone.folder))
        if self.path.exists():
            self.path.rename(aside / self.path.name)
        self.update(editing=None)
        return aside

    def update(self, **values: object) -> None:
        self.state = self.state.model_copy(update=values)
        draft = self._file.with_suffix(".draft")
        draft.write_text(self.state.model_dump_json())
        draft.replace(self._file)

    def _new_files(self) -> list[str]:
        """Untracked and not ignored. A nested repository is listed as its folder, with a slash."""
        return self.git.names("ls-files", "-z", "--others", "--exclude-standard")

    def _load(self) -> State:
        return State.model_validate_json(self._file.read_text()) if self._file.exists() else State()

    def _exists(self) -> bool:
        return self.path.is_dir() and (self.metadata / "index").exists()

    def _create(self, commit: str) -> None:
        self.update(setup="", kept=[], installed=[], submodules={})
        with self.clone.lock:  # Concurrent `worktree add`s race.
            for folder in (self.path, self.metadata):
                shutil.rmtree(folder, ignore_errors=True)
            self.clone.git("worktree", "add", "--quiet", "--detach", "--no-checkout", str(self.path), commit)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


@contextmanager
def borrow(clone: Clone, kind: str, owner: str = "", reserved: Collection[str] = ()) -> Iterator[Worktree]:
    """A worktree for the caller alone. `owner` gets its last one back, and none is taken from a `reserved` owner."""
    (clone.folder / "trees").mkdir(exist_ok=True)
    pool = [Worktree(clone, file.stem) for file in sorted(clone.folder.glob(f"trees/{kind}-*.json"))]
    pool.sort(key=lambda tree: tree.state.owner != owner)
    new = (Worktree(clone, f"{kind}-{number}") for number in itertools.count(1))
    for tree in itertools.chain(pool, new):
        try:
            # The owner's last attempt may still be saving its edits.
            tree.lock.acquire(timeout=10 if owner and tree.state.owner == owner else 0)
        except Timeout:
            continue
        try:
            tree.state = tree._load()
            if tree.state.owner != owner and tree.state.owner in reserved:
                continue
            for stale in tree.metadata.glob("*.lock"):  # left by a git that was killed
                stale.unlink()
            tree.update(owner=owner)
            yield tree
            return
        except GitError as error:
            # Say, a file that its owner cannot read. Left in the pool, it would fail every task that came next.
            raise GitError(f"{error}\nThe worktree is kept in {tree.set_aside()}") from error
        finally:
            tree.lock.release()
