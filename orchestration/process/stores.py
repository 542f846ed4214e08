"""An agent CLI's own folder, such as ~/.claude, as confined agents see it.

The CLI has to write there: it refreshes its login by renaming files under a lock. But the user's own sessions load
settings and hooks from there, unconfined. So agents get a stand-in of Dera's at the same path. The user's settings
show in it read-only, conversations stay in it, and the login alone is carried back.
"""

import hashlib
import json
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from orchestration.process.sandbox import Access, Mount, Store

SYNC_SECONDS = 0.2
LONGEST_LOGIN = 1_000_000


@contextmanager
def opened(store: Store, root: Path) -> Iterator[Access]:
    """`root` holds the stand-ins. Agents that run side by side share one, and so share the lock on the login."""
    if sys.platform == "darwin":  # It has no mounts, but can forbid a path that does not exist yet.
        store.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield Access(readable=[store.folder / n for n in {*store.settings, *_shown(store)}], writable=[store.folder])
        return
    stand_in, done = StandIn(store, root), threading.Event()
    with stand_in.lock:
        mounts = stand_in.mounts()
    stand_in.sync(starting=True)

    def keep_in_step() -> None:
        while not done.wait(SYNC_SECONDS):
            with suppress(OSError):
                stand_in.sync()

    threading.Thread(target=keep_in_step, name="login", daemon=True).start()
    try:
        yield Access(mounts=mounts)
    finally:
        done.set()
        stand_in.sync()


class StandIn:
    def __init__(self, store: Store, root: Path) -> None:
        self.store, self.folder = store, store.folder.resolve()
        self.private = root / f"{self.folder.name.lstrip('.')}-{_digest(bytes(self.folder))[:8]}"
        self.path = self.private / "store"  # the only part that agents reach
        root.mkdir(mode=0o700, exist_ok=True)
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.chmod(0o700)  # whatever the last agent made of it
        self.lock = FileLock(self.private / "lock")

    def mounts(self) -> list[Mount]:
        """What one agent leaves there, other than state, is not there for the next: that may be its reviewer."""
        if self.folder.parent != Path.home().resolve():  # Elsewhere, the sandbox cannot make a place to mount on.
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        sources = {name: self._empty(name, text) for name, text in self.store.settings.items()} | _shown(self.store)
        for entry in [entry for entry in self.path.iterdir() if not self.store.is_state(entry.name)]:
            source = sources.get(entry.name)
            if entry.is_symlink() or (not entry.is_dir() and not (source and source.is_file())):
                entry.unlink(missing_ok=True)
            elif entry.is_dir() and source and source.is_file():
                shutil.rmtree(entry)
            elif entry.is_dir():
                sources.setdefault(entry.name, None)
        own = Mount(self.folder, self.path, writable=True)
        return [own, *(Mount(self.folder / name, source) for name, source in sources.items())]

    def sync(self, *, starting: bool = False) -> None:
        """Whichever side has refreshed the login hands it to the other. If both have, the user's wins."""
        real, copy = (self.folder / self.store.login).resolve(), self.path / self.store.login
        agreed = self.private / "agreed"
        with self.lock:
            if copy.is_dir() and not copy.is_symlink():
                shutil.rmtree(copy)
            theirs, ours = _read_login(real), _read_login(copy)
            if not real.exists():
                copy.unlink(missing_ok=True)
            elif theirs:
                unchanged = agreed.exists() and agreed.read_text() == _digest(theirs)
                if unchanged and ours and ours != theirs:
                    _replace(real, ours, real.parent)
                    agreed.write_text(_digest(ours))
                elif not unchanged or (starting and not ours):
                    _replace(copy, theirs, self.private)
                    agreed.write_text(_digest(theirs))

    def _empty(self, name: str, text: str | None) -> Path | None:
        if text is None:
            return None
        if not (file := self.private / f"empty-{name}").exists():
            file.write_text(text)
        return file


def _shown(store: Store) -> dict[str, Path]:
    """The user's files and folders of settings. Their own conversations, history and caches are not among them."""
    entries = store.folder.iterdir() if store.folder.is_dir() else []
    return {
        entry.name: entry.resolve()
        for entry in entries
        if not store.is_state(entry.name)
        and (entry.is_file() or (entry.is_dir() and (entry.is_symlink() or entry.name in store.settings)))
    }


def _read_login(file: Path) -> bytes:
    """Nothing for a link, which would have Dera read on an agent's behalf, or for a file that is half written."""
    try:
        with open(
            file, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
        ) as opened:
            content = opened.read(LONGEST_LOGIN) or b""
        return content if isinstance(json.loads(content), dict) else b""
    except (OSError, ValueError):
        return b""


def _replace(file: Path, content: bytes, drafts: Path) -> None:
    with tempfile.NamedTemporaryFile(dir=drafts, delete=False) as draft:
        draft.write(content)
    Path(draft.name).replace(file)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
