"""Keeping the project's own documents in the index, as they are on disk."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from kb import library, secrets
from kb.models import Library
from sdd.errors import BadInput
from sdd.models import Project
from sdd.text import printable, read_text

MOST_FILES, LARGEST = 5000, 1_000_000


def refresh(project: Project, paths: Iterable[str]) -> int:
    """Read again those that have changed, and drop those that are gone. Gives how many that were."""
    root, known, now = Path(project.path), library.of(project).documents, {}
    for path in sorted(paths, key=lambda path: (path.count("/"), path))[:MOST_FILES]:
        with suppress(OSError):
            found = (root / path).lstat()
            if (
                path == printable(path)
                and len(path) <= 1000
                and found.st_size <= LARGEST
                and not (root / path).is_symlink()
            ):
                now[path] = [found.st_size, found.st_mtime_ns]
    changed = [path for path in {**known, **now} if known.get(path) != now.get(path)]
    for batch in library.batches(changed, 50):
        library.put(project, {f"doc:{path}": (path, _text(root / path) if path in now else "") for path in batch})
    if changed:
        Library.objects.filter(project=project).update(documents=now)
    return len(changed)


def _text(file: Path) -> str:
    with suppress(BadInput):
        return secrets.scrub(printable(read_text(file)))
    return ""
