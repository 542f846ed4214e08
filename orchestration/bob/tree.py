"""The decision tree: which path a project takes. It asks no model, and reads only a few folders and refs."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from orchestration.config import APP_FILES, FILE, FOLDER, PRO_FILE
from orchestration.git.run import Git, GitError
from sdd.errors import BadInput
from sdd.gates import PROSE, is_code

PAPERS = {
    "Research": "docs/research/market-analysis.md",
    "PRD": "docs/prd/PRD.md",
    "User journeys": "docs/ux/user-journeys.md",
    "Architecture": "docs/ARCHITECTURE/ARCHITECTURE.md",
    "Technical debt": "docs/ARCHITECTURE/technical-debt-report.md",
}
STORIES = "docs/stories"
ARCHITECTURE = ["docs/architecture/architecture.md", "docs/architecture.md", "architecture.md"]  # in any letter case
SETTINGS = [FILE, f"{FOLDER}/framework-config.yaml", f"{FOLDER}/local-config.yaml", PRO_FILE]


@dataclass(frozen=True)
class State:
    path: str
    reason: str
    root: Path
    empty: bool  # of code
    architecture: str  # that document in the working tree, if there is one
    branch: str  # Dera's newest unmerged one that holds planning documents


def root_of(folder: Path) -> Path:
    """Of the repository that holds `folder`, or else the folder itself."""
    if not folder.is_dir():
        raise BadInput("There is no such folder.", "Check --repo, or make the folder for a new project.", folder)
    try:
        return Path(Git(folder)("rev-parse", "--show-toplevel"))
    except (GitError, FileNotFoundError):
        return folder.resolve()


def detect(folder: Path, ignored: Collection[str] = ()) -> State:
    """`ignored` are branches whose documents do not count."""
    root = root_of(folder)
    architecture = next(filter(None, (_find(root, name) for name in ARCHITECTURE)), "")
    branch, on_branch = _unmerged(root, ignored)
    documented = (
        architecture
        or _stories_folder(root)
        or next((f"{name} on {branch}" for name in (PAPERS["Architecture"], STORIES) if name in on_branch), "")
    )
    empty = _is_empty(root)
    if empty and not documented:
        path, reason = "greenfield", "There is no code here yet."
    elif not any((root / name).is_file() for name in SETTINGS) and not any(root.glob(APP_FILES)):
        path, reason = "onboarding", f"There is no {FILE} yet."
    elif documented:
        path, reason = "enhancement", f"The project is set up, and has {documented}."
    else:
        path, reason = "brownfield", "The project has code, and no ARCHITECTURE.md or stories."
    return State(path, reason, root, empty, architecture, branch)


def _find(root: Path, name: str) -> str:
    found = [root]
    for part in name.split("/"):
        found = [
            entry for folder in found if folder.is_dir() for entry in folder.iterdir() if entry.name.lower() == part
        ]
    return next((file.relative_to(root).as_posix() for file in sorted(found) if file.is_file()), "")


def _stories_folder(root: Path) -> str:
    if (root / STORIES).is_dir():
        return STORIES
    return "stories" if any(root.glob("stories/*.md")) else ""


def _is_empty(root: Path) -> bool:
    """Hidden files, notes at the top and Dera's own planning documents make no project."""
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        for name in (name for name in names if not name.startswith(".")):
            path = (Path(folder) / name).relative_to(root).as_posix()
            note = path == name and (Path(name).suffix.lower() in PROSE or not is_code(name))
            if not note and path not in PAPERS.values() and not path.startswith(f"{STORIES}/"):
                return False
    return True


def _unmerged(root: Path, ignored: Collection[str]) -> tuple[str, list[str]]:
    git, wanted = Git(root), [*PAPERS.values(), STORIES]
    if not (root / ".git").exists() or not git.resolve("HEAD"):
        return "", []
    options = ["--no-merged=HEAD", "--sort=-committerdate", "--format=%(refname:lstrip=2)"]
    branches = git("for-each-ref", *options, "refs/heads/dera/", "refs/heads/dera-*").splitlines()
    asked = [(branch, name) for branch in branches if branch not in ignored for name in wanted]
    stdin = "".join(f"refs/heads/{branch}:{name}\n" for branch, name in asked)
    answers = git("cat-file", "--batch-check", stdin=stdin).splitlines() if asked else []
    held = [pair for pair, answer in zip(asked, answers, strict=True) if not answer.endswith(" missing")]
    return (held[0][0], [name for branch, name in held if branch == held[0][0]]) if held else ("", [])
