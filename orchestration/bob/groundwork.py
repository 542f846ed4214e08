"""What Bob's planning starts from: a commit, the documents that exist, and a folder for the stories."""

from itertools import count
from pathlib import Path

from kb import secrets
from orchestration.bob import drafts, tree
from orchestration.git.checkout import Checkout
from orchestration.git.clone import Clone
from orchestration.models import Session
from sdd.formats import story_file
from sdd.gates import PROSE, is_code
from sdd.text import printable, read_text

NEW_PROJECT = f"{tree.STORIES}/mvp"
MOST_NOTES, LONGEST_NOTE = 10, 20_000


def base_commit(state: tree.State, checkout: Checkout, clone: Clone, notes: list[str]) -> str:
    """The user's HEAD. But a project whose only code is on a branch of Dera's goes on from there."""
    clone.fetch(checkout.path, head := checkout.head())
    if state.branch:
        clone.fetch(checkout.path, tip := checkout.git.resolve(f"refs/heads/{state.branch}"))
        if state.empty and any(is_code(change.path) for change in clone.changes(head, tip)):
            notes.append(f"The project's code is on {state.branch}, which is not merged, so this starts from there.")
            return tip
    return head


def known_documents(
    state: tree.State, checkout: Checkout, clone: Clone, base: str, files: set[str], *, new: bool
) -> dict[str, tuple[str, str | None]]:
    """Each one's label and text, by path. One that is in `base` already has no text, and is only pointed to."""
    tip = checkout.git.resolve(f"refs/heads/{state.branch}") if state.branch else base
    found: dict[str, tuple[str, str | None]] = {}
    for label, path in (tree.PAPERS | ({"Architecture": state.architecture} if state.architecture else {})).items():
        if path in files:
            found[path] = (label, None)
        elif text := clone.read(tip, path):
            found[path] = (label, printable(text))
    for commit in (base, tip) if new else ():  # Planning a new project again updates its stories.
        for path in clone.git.names("ls-tree", "-z", "--name-only", commit, f"{NEW_PROJECT}/"):
            if path.endswith(drafts.SUFFIX):
                story_file.read(text := printable(clone.read(commit, path) or ""), path)
                found[path] = (drafts.STORY, text)
    return found


def uncommitted_notes(state: tree.State, checkout: Checkout, request: str) -> dict[str, str]:
    """Uncommitted prose that planning needs: what the request names, the architecture, and a new project's brief."""
    wanted = [
        name
        for name in checkout.uncommitted()
        if Path(name).suffix.lower() in {*PROSE, ".txt"}
        and (Path(name).name in request or name == state.architecture or (state.empty and "/" not in name))
        and (checkout.path / name).is_file()
        and not (checkout.path / name).is_symlink()
    ]
    texts = {name: printable(read_text(checkout.path / name)) for name in wanted[:MOST_NOTES]}
    return {printable(name): secrets.scrub(text[:LONGEST_NOTE]) for name, text in texts.items()}


def adopt(session: Session, documents: dict[str, tuple[str, str | None]]) -> None:
    session.epic.stories.update(documents={label: path for path, (label, text) in documents.items() if not text})
    for path, (label, text) in documents.items():
        if text:
            drafts.put(session, path, label, text)


def free_folder(branch: str, files: set[str]) -> str:
    stem = f"{tree.STORIES}/{branch.removeprefix('dera')[1:]}"
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if not any(path.startswith(f"{name}/") for path in files))
