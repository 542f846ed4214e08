"""A pool of worktrees. Making one is slow and resetting one is quick, and what `setup` installed stays in it."""

import itertools
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout
from pydantic import BaseModel

from orchestration.git.clone import Clone
from orchestration.git.run import Git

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
    installed: list[str] = []  # the untracked paths that it made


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
        kept = BUILD_CACHES + ["/" + re.sub(r"([*?\[\\ ])", r"\\\1", path) for path in self.state.installed]
        self.git("clean", "-ffdxq", *(f"--exclude={pattern}" for pattern in kept))

    def untracked(self) -> list[str]:
        return self.git.names("ls-files", "-z", "--others", "--directory")

    def begin_editing(self, name: str, base: str) -> None:
        self.update(editing=Editing(name=name, base=base))

    def save(self) -> str:
        """Commit the edits that were made here onto their base, and keep that commit in a ref."""
        editing, commit = self.state.editing, ""
        if editing and self._exists():
            # A file that git cannot add, such as an empty nested repository, must not cost the rest.
            self.git.run("add", "--all", "--ignore-errors", ok=(0, 1))
            if self.state.installed:
                spec = ["--pathspec-from-file=-", "--pathspec-file-nul"]
                self.git("--literal-pathspecs", "reset", "-q", "HEAD", *spec, stdin="\0".join(self.state.installed))
            commit = self.clone.commit(self.git("write-tree"), editing.base, "Work in progress")
            self.clone.keep(editing.name, commit)
        if editing:
            self.update(editing=None)
        return commit

    def update(self, **values: object) -> None:
        self.state = self.state.model_copy(update=values)
        draft = self._file.with_suffix(".draft")
        draft.write_text(self.state.model_dump_json())
        draft.replace(self._file)

    def _load(self) -> State:
        return State.model_validate_json(self._file.read_text()) if self._file.exists() else State()

    def _exists(self) -> bool:
        return self.path.is_dir() and (self.metadata / "index").exists()

    def _create(self, commit: str) -> None:
        self.update(setup="", installed=[])
        with self.clone.lock:  # Concurrent `worktree add`s race.
            for folder in (self.path, self.metadata):
                shutil.rmtree(folder, ignore_errors=True)
            self.clone.git("worktree", "add", "--quiet", "--detach", "--no-checkout", str(self.path), commit)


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
        finally:
            tree.lock.release()
