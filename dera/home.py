"""The runtime root: where Dera keeps its database, secrets, clones and logs."""

import hashlib
import os
import re
import secrets
import stat
from pathlib import Path

from filelock import FileLock

from sdd.errors import BadInput

GENERATED = {"DERA_SECRET_KEY": 48, "DERA_VAULT_KEY": 48, "DERA_ROOT_ID": 9}  # bytes
FLAGS = "DERA_FLAGS"  # the variables that the command line has set, as JSON


def root() -> Path:
    return Path(os.environ.get("DERA_HOME") or "~/.dera").expanduser().resolve()


def prepare() -> Path:
    """Create the root if need be, and generate each secret once."""
    home = root()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in ("data", "logs", "projects"):  # Private even if the user made the root and left it open.
            (home / name).mkdir(mode=0o700, exist_ok=True)
        with FileLock(home / "data/secrets.lock"), open(home / ".env", "a+", opener=_private) as file:
            os.fchmod(file.fileno(), 0o600)
            file.seek(0)
            text = file.read()
            missing = [name for name in GENERATED if not re.search(rf"^(export )?{name}=.", text, re.MULTILINE)]
            if missing:
                lines = [f"{name}={secrets.token_urlsafe(GENERATED[name])}\n" for name in missing]
                file.writelines(["\n", *lines] if text and not text.endswith("\n") else lines)
    except OSError as error:
        problem = (
            f"The runtime root cannot be used: {error.strerror}. Point DERA_HOME at a folder that you can write to."
        )
        raise BadInput(problem, "", home) from None
    return home


def socket_folder(home: Path) -> Path:
    """A folder whose path is short and plain enough for a Unix socket in a URL."""
    folder = home / "run"
    if re.fullmatch(r"[\w/.-]{1,85}", str(folder), re.ASCII):
        return folder
    return Path(f"/tmp/dera-{os.getuid()}-{hashlib.sha256(bytes(home)).hexdigest()[:12]}")


def make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode):
        raise BadInput("This folder is not yours.", "Remove it, or choose a shorter DERA_HOME.", folder)
    folder.chmod(0o700)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
