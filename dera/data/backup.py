"""A backup is one tar file: the database as SQLite, the secrets, and each project's clone with its unlanded work."""

import io
import json
import os
import re
import tarfile
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from dera.data import rows
from orchestration.git.pool import unsaved
from orchestration.git.run import GitError
from orchestration.models import clone_of
from sdd.errors import BadInput
from sdd.models import Project, Status, Story, Task

MANIFEST, DATABASE, FORMAT = "dera-backup.json", "data/dera.sqlite3", 1
# What is made again when it is missing, or belongs to this root alone.
LEFT_OUT = re.compile(
    r"agents|backups|data|logs|run|tmp|tools|lost\+found"
    r"|projects/[^/]+/(trees|cache|draft\.git|trash-.*|users-lfs|[^/]+\.lock|repo\.git/(worktrees|.*\.lock))"
)
# A link here is the user's, such as to a larger disk. One further down may be an agent's.
FOLLOWED = re.compile(r"(projects/)?[^/]+")


def keep(reason: str, *, whole: bool = True) -> Path:
    """A backup that Dera makes unasked."""
    (folder := settings.DERA_HOME / "backups").mkdir(mode=0o700, exist_ok=True)
    file = folder / f"{timezone.now():%Y%m%d-%H%M%S-%f}-{reason}.tar.gz"
    write(file, whole=whole)
    return file


def write(file: Path, *, whole: bool = True) -> None:
    """Unless `whole`, only the database and the secrets. The rows come first, so each commit that they name follows."""
    home = settings.DERA_HOME
    if file.exists():
        raise BadInput("This file exists, and is left alone.", "Choose another name.", file)
    if not file.parent.is_dir():
        raise BadInput("There is no such folder.", "Make it, or choose another.", file.parent)
    manifest = {"format": FORMAT, "version": version("dera-orchestrator"), "root": str(home), "whole": whole}
    try:
        with tempfile.TemporaryDirectory(prefix=".dera-", dir=file.parent) as folder:
            scratch = Path(folder).resolve()
            rows.save(scratch / "rows")
            edits = _unlanded() if whole else {}
            with tarfile.open(scratch / "tar", "w:gz", compresslevel=1) as tar:
                _add_text(tar, MANIFEST, json.dumps(manifest))
                tar.add(scratch / "rows", DATABASE)
                for path in _files(home, scratch) if whole else [home / ".env"]:
                    _add(tar, path)
                for path, commit in edits.items():
                    _add_text(tar, path.relative_to(home).as_posix(), f"{commit}\n")
            with (scratch / "tar").open("rb") as written:
                os.fsync(written.fileno())
            (scratch / "tar").chmod(0o600)
            (scratch / "tar").rename(file)
    except (OSError, GitError) as error:
        raise BadInput(f"The backup cannot be written: {error}.", "Mend that, and try again.", file) from None


def _unlanded() -> dict[Path, str]:
    """Brings into each clone what is on other machines or in worktrees alone, and gives the refs that would hold it."""
    refs: dict[Path, str] = {}
    for project in Project.objects.all():
        if (clone := clone_of(project)).path.exists():
            roaming = Story.objects.filter(epic__project=project, epic__session__roams=True)
            tasks = Task.objects.filter(story__in=roaming).exclude(status=Status.DONE)
            saved = {ref: commit for each in tasks.values_list("saved", flat=True) for ref, commit in each.items()}
            clone.need(
                *roaming.values_list("head", flat=True), *tasks.values_list("commit", flat=True), *saved.values()
            )
            refs |= {clone.path / ref: commit for ref, commit in unsaved(clone).items()}
    return refs


def _files(folder: Path, scratch: Path) -> Iterator[Path]:
    """Git's objects last, so that none that a ref names is missing."""
    for path in sorted(folder.iterdir(), key=lambda path: (path.name in {"lfs", "objects"}, path.name)):
        name = path.relative_to(settings.DERA_HOME).as_posix()
        if path.name != scratch.name and not LEFT_OUT.fullmatch(name):
            yield path
            if path.is_dir() and (FOLLOWED.fullmatch(name) or not path.is_symlink()):
                yield from _files(path, scratch)


def _add(tar: tarfile.TarFile, path: Path) -> None:
    """Through one open file, since a ref or an export may be replaced or removed meanwhile."""
    name = path.relative_to(settings.DERA_HOME).as_posix()
    path = path.resolve() if FOLLOWED.fullmatch(name) else path
    try:
        if path.is_symlink() or path.is_dir():
            tar.add(path, name, recursive=False)
        elif path.is_file():
            with path.open("rb") as file:
                tar.addfile(tar.gettarinfo(arcname=name, fileobj=file), file)
    except FileNotFoundError:
        pass


def _add_text(tar: tarfile.TarFile, name: str, text: str) -> None:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mtime = len(text.encode()), int(timezone.now().timestamp())
    tar.addfile(entry, io.BytesIO(text.encode()))
