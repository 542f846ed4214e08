"""What the knowledge base needs to know of a repository's files."""

import re
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from kb import documents, library
from kb.entries import Blobs
from kb.search import Hit
from orchestration.git.run import Git, GitError
from sdd.gates import PROSE
from sdd.models import Project

LOOK_AGAIN_SECONDS = 2
MOST_LINKED = 20
# Instructions reach agents anyway. Plans and stories say what is wanted, not what is so.
NO_KNOWLEDGE = re.compile(
    r"(^|/)(\.[^/]+|node_modules|vendor|third_party|site-packages|fixtures|testdata|tasks|stories)/"
    r"|(^|/)((?-i:CLAUDE|AGENTS|GEMINI)|license|copying|task_plan)\.\w+$",
    re.IGNORECASE,
)

_looked: dict[int, float] = {}


def refresh_documents(project: Project, *, now: bool = False) -> None:
    if not now and time.monotonic() - _looked.get(project.pk, float("-inf")) < LOOK_AGAIN_SECONDS:
        return
    patterns = [f":(icase)*{suffix}" for suffix in PROSE]
    with suppress(GitError, OSError):  # It is no repository, or no longer there.
        names = Git(Path(project.path)).names("ls-files", "-z", "-co", "--exclude-standard", "--", *patterns)
        documents.refresh(project, {name for name in names if not NO_KNOWLEDGE.search(name)})
    _looked[project.pk] = time.monotonic()


def mentioned(text: str) -> list[str]:
    """What in a text could be a path."""
    found = (word.removeprefix("./").rstrip(".") for word in re.findall(r"[\w.@/-]+", text[:5000]))
    return [path for path in dict.fromkeys(found) if re.search(r"\w[./]\w", path) and _is_inside(path)][:MOST_LINKED]


def in_commit(git: Git, commit: str, paths: Collection[str]) -> dict[str, str]:
    """The blob of each of these paths that is a file there."""
    listed = git.names("--literal-pathspecs", "ls-tree", "-z", commit, "--", *paths) if paths else []
    entries = (line.partition("\t") for line in listed)
    return {path: meta.split()[2] for meta, _, path in entries if meta.split()[1] == "blob"}


def on_disk(project: Project, paths: Collection[str]) -> dict[str, str]:
    root = Path(project.path)
    with suppress(GitError, OSError):
        there = [path for path in paths if _is_inside(path) and (root / path).is_file()]
        return dict(zip(there, Git(root)("hash-object", "--", *there).split() if there else [], strict=True))
    return {}


def named_in(project: Project, texts: list[str]) -> list[Blobs]:
    """For each text that a person wrote, the files that it names, as they are in their folder."""
    paths = [mentioned(text) for text in texts]
    distinct, blobs = sorted({path for some in paths for path in some}), dict[str, str]()
    for batch in library.batches(distinct, 1000):
        blobs |= on_disk(project, batch)
    return [{path: (blobs[path], blobs[path]) for path in some if path in blobs} for some in paths]


def linked(hits: list[Hit]) -> set[str]:
    return {file.path for hit in hits if hit.entry for file in hit.entry.files.all()}


def flag_stale(hits: list[Hit], blobs: Mapping[str, str], *, merged: bool) -> None:
    """Unless `merged`, a file that is still as it was before the entry's change is only waiting for that branch."""
    for hit in hits:
        for file in hit.entry.files.all() if hit.entry else ():
            if blobs.get(file.path, "") not in {file.blob, file.blob if merged else file.before}:
                hit.stale.append(file.path)


def _is_inside(path: str) -> bool:
    return 0 < len(path) < 250 and not path.startswith("/") and ".." not in PurePosixPath(path).parts
