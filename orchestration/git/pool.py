"""A project's worktrees. Making one is slow and resetting one is quick, and what `setup` installed stays in it."""

import itertools
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from filelock import Timeout

from orchestration.git.clone import Clone
from orchestration.git.run import GitError
from orchestration.git.worktrees import Worktree


@contextmanager
def borrow(clone: Clone, kind: str, owner: str = "", reserved: Collection[str] = ()) -> Iterator[Worktree]:
    """A worktree for the caller alone. `owner` gets its last one back, and none is taken from a `reserved` owner."""
    (clone.folder / "trees").mkdir(exist_ok=True)
    pool = [Worktree(clone, file.stem) for file in sorted(clone.folder.glob(f"trees/{kind}-*.json"))]
    pool.sort(key=lambda tree: (not owner or tree.state.owner != owner, not tree.path.exists(), not tree.state.setup))
    new = (Worktree(clone, f"{kind}-{number}") for number in itertools.count(1))
    for tree in itertools.chain(pool, new):
        try:
            # The owner's last attempt may still be saving its edits.
            tree.lock.acquire(timeout=10 if owner and tree.state.owner == owner else 0)
        except Timeout:
            continue
        try:
            tree.reload()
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


def unsaved(clone: Clone) -> dict[str, str]:
    """The edits that are in worktrees alone, as commits, by the refs that they will be saved to."""
    found = {}
    for file in clone.folder.glob("trees/*.json"):
        tree = Worktree(clone, file.stem)
        if (editing := tree.state.editing) and tree.exists():
            commit = _snapshot(tree)
            tree.reload()
            if tree.state.editing == editing:  # Else its ref has them by now.
                found[f"refs/dera/{editing.name}"] = commit
    return found


def _snapshot(tree: Worktree) -> str:
    for _ in range(2):
        with suppress(GitError):  # A file went while git read it.
            return tree.snapshot()
    return tree.snapshot()


def last_used(clone: Clone) -> float:
    return max((file.stat().st_mtime for file in clone.folder.glob("trees/*.json")), default=0)


def idle(clone: Clone, before: float) -> Iterator[Worktree]:
    """Each worktree that nobody has borrowed since this time. It is the caller's alone until the next is asked for."""
    for file in clone.folder.glob("trees/*.json"):
        tree = Worktree(clone, file.stem)
        if tree.path.exists() and file.stat().st_mtime < before:
            with suppress(Timeout), tree.lock.acquire(timeout=0):
                tree.reload()
                yield tree
