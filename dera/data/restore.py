"""Putting a backup into this runtime root and its database, whichever kind that is."""

import errno
import json
import re
import shutil
import tarfile
import tempfile
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import DatabaseError, connection, transaction
from django.utils import timezone

from dashboard.models import Token
from dera import home
from dera.data import backup, database, moving, rows
from dera.launcher.stack import hold_root
from dera.terminal import say
from orchestration.models import LIVE, Attempt, Notifier, Worker
from sdd.errors import BadInput
from sdd.models import Project


def restore(file: Path, *, replace: bool) -> None:
    """Nothing here changes until all of the backup has been read, checked and migrated."""
    root = settings.DERA_HOME
    with ExitStack() as held:
        held.callback(hold_root().release)
        folder = held.enter_context(tempfile.TemporaryDirectory(prefix="restoring-", dir=root / "data"))
        staged = Path(folder)
        manifest = _unpack(file, staged)
        with rows.opened(staged / backup.DATABASE) as alias:
            if database.is_behind(alias):
                database.migrate(alias)
            entries = [entry for entry in staged.iterdir() if entry.name not in {".env", "data", backup.MANIFEST}]
            _make_way([root / entry.name for entry in entries], replace=replace)
            with transaction.atomic():
                if connection.vendor == "postgresql":  # Moving the files may take a while.
                    connection.cursor().execute("SET LOCAL idle_in_transaction_session_timeout = 0")
                _take_rows(alias)
                _take_secrets(staged / ".env")
                for entry in entries:
                    _take_files(entry, (root / entry.name).resolve(), staged / "data")
        Attempt.objects.filter(LIVE).update(ended_at=timezone.now(), outcome=Attempt.Outcome.LOST)
        Worker.objects.all().delete()
        moving.relocate(Path(manifest["root"]))


def _unpack(file: Path, folder: Path) -> dict[str, Any]:
    try:
        with tarfile.open(file) as tar:
            tar.extractall(folder, filter=_harmless)
            while tar.fileobj and tar.fileobj.read(1 << 20):  # The checksum is at the end.
                pass
        manifest = json.loads((folder / backup.MANIFEST).read_text())
        newer, _ = manifest["format"] > backup.FORMAT, (manifest["root"], manifest["whole"], (folder / ".env").stat())
    except (OSError, EOFError, tarfile.TarError, zlib.error, ValueError, KeyError, TypeError) as error:
        raise BadInput(
            "This is no whole backup of Dera's." if _is_the_files_fault(error) else f"It cannot be unpacked: {error}.",
            "`dera backup FILE` makes one. Nothing was changed.",
            file,
        ) from None
    if newer:
        raise BadInput(f"This backup is from a newer Dera, {manifest['version']}.", "Run `dera update`.", file)
    if not rows.is_whole(folder / backup.DATABASE):
        raise BadInput("The database in this backup is damaged.", "Use another. Nothing was changed.", file)
    return dict(manifest)


def _is_the_files_fault(error: Exception) -> bool:
    """As opposed to the machine's, such as a full disk."""
    return not isinstance(error, OSError) or error.errno in {None, errno.ENOENT}


def _harmless(entry: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    """A worktree that was set aside may hold links to anywhere. Those are left out."""
    try:
        return tarfile.data_filter(entry, folder)
    except (tarfile.AbsoluteLinkError, tarfile.LinkOutsideDestinationError):
        return None


def _make_way(places: list[Path], *, replace: bool) -> None:
    """Files count too: beside a new, empty database, the root still has its clones."""
    if others := Worker.objects.filter(Worker.present(), draining=False).exclude(root=settings.ROOT_ID):
        said = f"A worker on {others[0]} uses this database. Nothing was changed."
        raise BadInput(said, "Stop every worker first. One that was killed counts for another minute.")
    taken = any(any(place.iterdir()) if place.is_dir() else place.exists() for place in places)
    if taken or any(model.objects.exists() for model in (Project, User, Token, Notifier)):
        if not replace:
            remedy = "Add --replace, which backs that up first, or restore into another DERA_HOME."
            raise BadInput("This runtime root already has data. Nothing was changed.", remedy, settings.DERA_HOME)
        say(f"What was here is backed up in {backup.keep('before-restore')}.")


def _take_rows(alias: str) -> None:
    try:
        rows.copy(alias, "default")
    except DatabaseError as error:  # Postgres is stricter than SQLite.
        raise BadInput(f"This database refuses the backup: {str(error).strip()}", "Nothing was changed.") from None


def _take_files(entry: Path, place: Path, trash: Path) -> None:
    """Either may be on another disk, behind a link of the user's."""
    if place.is_dir() and entry.is_dir():
        for old in list(place.iterdir()):
            shutil.move(old, tempfile.mkdtemp(dir=trash))
        for new in list(entry.iterdir()):
            shutil.move(new, place)
    else:
        shutil.move(entry, place)


def _take_secrets(theirs: Path) -> None:
    """The backup's keys and name. Every other line, such as DATABASE_URL, stays as it is here."""
    own = re.compile(rf"^(?:export )?(?:{'|'.join(home.GENERATED)})=.*\n?", re.MULTILINE)
    ours, taken = settings.DERA_HOME / ".env", "".join(f"{line.strip()}\n" for line in own.findall(theirs.read_text()))
    theirs.write_text(taken + own.sub("", ours.read_text()))
    theirs.chmod(0o600)
    shutil.move(theirs, ours.resolve())
