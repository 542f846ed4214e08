"""One worktree of Dera's clone. Nothing that an agent leaves in it is run or followed."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from orchestration.git import lfs, submodules
from orchestration.git.clone import Change, Clone
from orchestration.git.run import Git
from orchestration.process import ports

# Build output that its tool checks against the sources itself, and that is slow to make again.
BUILD_CACHES = ["/target/", "/.gradle/", "/.venv/"]
GIT_SECONDS = 1800  # Git would wait for ever on a named pipe that is called .gitignore.


class Editing(BaseModel):
    name: str  # of the ref that the edits are saved to
    base: str


class State(BaseModel):
    """Kept beside the worktree, where no agent can reach it."""

    owner: str = ""
    place: str = ""  # where it was made
    editing: Editing | None = None  # set while it may hold edits that are in no commit
    setup: str = ""  # what `setup` last ran for
    kept: list[str] = []  # the untracked files and folders that it made
    installed: list[str] = []  # those of its files that git does not ignore
    copied: list[str] = []  # the user's own untracked files
    submodules: dict[str, str] = {}  # the commit that each one's folder holds
    port: int = 0  # the first of its block


class Worktree:
    def __init__(self, clone: Clone, name: str) -> None:
        self.clone = clone
        self.path = clone.folder / "trees" / name
        self.metadata = clone.path / "worktrees" / name
        # Named outright: the .git file in the worktree is within an unconfined agent's reach.
        options = [f"--git-dir={self.metadata}", f"--work-tree={self.path}", *lfs.options(clone.lfs, clone.users_lfs)]
        self.git = Git(self.path, *options, users_settings=False, seconds=GIT_SECONDS)
        self.lock = FileLock(self.path.with_suffix(".lock"), thread_local=False)
        self._file = self.path.with_suffix(".json")
        self.state: State
        self.reload()

    def reset(self, commit: str) -> None:
        """Make it hold this commit and what `setup` installed, and nothing else. Unsaved edits are saved first."""
        self.save()
        # One that has moved with its runtime root holds installed programs that name the old place.
        if not self.exists() or self.state.place != str(self.path):
            self._create(commit)
        self._clear(".git").write_bytes(b"gitdir: %s\n" % bytes(self.metadata))
        kept = BUILD_CACHES + ["/" + re.sub(r"([*?\[\\ ])", r"\\\1", path) for path in self.state.kept]
        clean = ["clean", "-ffdxq", *(f"--exclude={pattern}" for pattern in kept)]
        self.git(*clean)  # First too: through a link to a folder that was moved, git finds its files unchanged.
        self.git("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit)
        self.git(*clean)
        for stray in set(self._new_files()) - {*self.state.installed, *self.state.copied} if self.state.kept else ():
            self._clear(stray)

    def variables(self) -> dict[str, str]:
        """A name and ports that no other worktree under this runtime root has."""
        projects = self.clone.folder.parent
        if not self.state.port:
            with FileLock(projects / "ports.lock"):
                taken = {State.model_validate_json(file.read_text()).port for file in projects.glob("*/trees/*.json")}
                self.update(port=ports.free_block(str(self.path), taken))
        name = f"dera_{self.clone.folder.name}_{self.path.name.replace('-', '_')}"
        return {"DERA_WORKTREE": name, "DERA_PORT": str(self.state.port), "PORT": str(self.state.port)}

    def holds(self, name: str) -> bool:
        """Whether this path is where it seems to be. An agent can turn any part of it into a link to elsewhere."""
        return os.path.realpath(self.path / name) == os.path.normpath(self.path.resolve() / name)

    def pin(self, name: str, source: Path) -> None:
        """Make this path lead to a copy of `source`. Links are followed while they stay inside the worktree."""
        folder, root = Path(os.path.realpath((self.path / name).parent)), self.path.resolve()
        if folder.is_relative_to(root):
            self._put(str(folder.relative_to(root) / Path(name).name), source)
        elif ".." not in Path(name).parts:
            self._put(name, source)

    def _put(self, name: str, source: Path) -> None:
        """Copy a file in, in place of whatever is at its path or in the way of it."""
        for folder in reversed(Path(name).parents[:-1]):
            if not self.holds(str(folder)) or not (self.path / folder).is_dir():
                self._clear(str(folder)).mkdir()
        shutil.copy(source, self._clear(name))

    def copy_in(self, checkout: Path, names: Collection[str]) -> None:
        """The user's untracked files. None of them is ever committed, and none replaces a tracked one."""
        tracked = set(self.git.names("ls-files", "-z")) if names else set()
        self.update(copied=[name for name in names if name not in tracked])
        for name in self.state.copied:
            self._put(name, checkout / name)

    def remember_installed(self, setup: str) -> None:
        """Take what is untracked now for the product of `setup`: it survives resets, and is never committed."""
        kept = [
            path for path in self.git.names("ls-files", "-z", "--others", "--directory") if "__pycache__" not in path
        ]
        self.update(setup=setup, kept=kept, installed=self._new_files())

    def fill_submodules(self, checkout: Path) -> None:
        """Copy in the files of each submodule that the user has checked out, at the commit that the tree names."""
        filled = {}
        for path, commit in submodules.commits(self.git).items() if (self.path / ".gitmodules").exists() else []:
            if not self.holds(path) or not (self.path / path).is_dir():
                continue
            if self.state.submodules.get(path) != commit or not any((self.path / path).iterdir()):
                self._clear(path).mkdir()
                submodules.copy(checkout / path, commit, self.path / path)
            filled[path] = commit if any((self.path / path).iterdir()) else ""
        if filled != self.state.submodules:
            self.update(submodules=filled)

    def begin_editing(self, name: str, base: str) -> None:
        self.update(editing=Editing(name=name, base=base))

    def save(self) -> str:
        """Commit the edits that were made here onto their base, and keep that commit in a ref."""
        editing, commit = self.state.editing, ""
        if editing and self.exists():
            self._dissolve_repositories()
            commit = self._commit(editing.base, {})
            self.clone.keep(editing.name, commit)
        if editing:
            self.update(editing=None)
        return commit

    def snapshot(self) -> str:
        """A commit of the edits so far, made while an agent is at work, which it does not disturb."""
        assert self.state.editing
        with tempfile.TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": shutil.copy2(self.metadata / "index", folder)}
            untracked = [p for p in self._new_files() if p.endswith("/")]
            return self._commit(self.state.editing.base, index, [*untracked, *self._tracked_repositories()])

    def _commit(self, base: str, index: dict[str, str], passed_over: Collection[str] = ()) -> str:
        folders = [*(p for p in self.state.installed if p.endswith("/")), *passed_over]
        self.git("add", "--all", "--", ".", *(f":(exclude,literal){p}" for p in folders), env=index)
        if unwanted := [*self.state.installed, *self.state.copied]:
            spec = ["--pathspec-from-file=-", "--pathspec-file-nul"]
            self.git("--literal-pathspecs", "reset", "-q", "HEAD", *spec, stdin="\0".join(unwanted), env=index)
        tree = self.git("write-tree", env=index)
        tree = self.clone.without(tree, list(filter(self._is_untouched, self.clone.changes(base, tree))))
        return self.clone.commit(tree, base, "Work in progress")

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

    def _is_untouched(self, change: Change) -> bool:
        """Git calls a file changed if it was committed against its attributes: with CRLF, say, or outside LFS."""
        path, plain = self.path / change.path, change.mode == change.old_mode and change.mode.startswith("100")
        if not (plain and self.holds(change.path) and path.is_file()):
            return False
        with path.open("rb") as file:
            header = b"blob %d\0" % os.fstat(file.fileno()).st_size
            digest = hashlib.new("sha1" if len(change.old_blob) == 40 else "sha256", header)
            return hashlib.file_digest(file, lambda: digest).hexdigest() == change.old_blob

    def _dissolve_repositories(self) -> None:
        """A scaffolding tool often makes a repository of its folder. Git would commit a link to it, and no file.

        And in one that stands at a tracked path, git would run what that repository's own settings name.
        """
        nested = self._tracked_repositories()
        while True:
            for name in nested:
                self._clear(f"{name}/.git")
            if not (nested := [p for p in self._new_files() if p.endswith("/") and p not in self.state.installed]):
                return

    def _tracked_repositories(self) -> list[str]:
        tracked = self.git.names("ls-files", "-z")
        return [name for name in tracked if os.path.lexists(f"{self.path}/{name}/.git") and self.holds(name)]

    def _clear(self, name: str) -> Path:
        """Remove what is at this path, whose folder the caller knows to be no link."""
        path = self.path / name
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
        return path

    def _new_files(self) -> list[str]:
        """Untracked and not ignored. A nested repository is listed as its folder, with a slash."""
        return self.git.names("ls-files", "-z", "--others", "--exclude-standard")

    def reload(self) -> None:
        self.state = State.model_validate_json(self._file.read_text()) if self._file.exists() else State()

    def exists(self) -> bool:
        return self.path.is_dir() and (self.metadata / "index").exists()

    def _create(self, commit: str) -> None:
        self.update(setup="", kept=[], installed=[], copied=[], submodules={})
        with self.clone.lock:  # Concurrent `worktree add`s race.
            for folder in (self.path, self.metadata):
                shutil.rmtree(folder, ignore_errors=True)
            self.clone.git("worktree", "add", "--quiet", "--detach", "--no-checkout", str(self.path), commit)
        self.update(place=str(self.path))
