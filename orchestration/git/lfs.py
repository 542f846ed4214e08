"""Git LFS for Dera's worktrees: git runs this file as the filter `lfs`.

The real `git-lfs` would obey an agent's .lfsconfig, outside the sandbox and with the user's credentials. This reads
the objects that the user has, keeps new ones in Dera's clone, and never uses the network.
"""

import hashlib
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import BinaryIO

POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize \d+\n"
)
LONGEST_POINTER = 1024
CHUNK = 1 << 20


def options(own: Path, theirs: Path) -> list[str]:
    """For a git command in a worktree. `own` and `theirs` are folders of objects."""
    found = ["-c", "filter.lfs.required=true"]
    for way in ("clean", "smudge"):
        command = shlex.join([sys.executable, "-IS", __file__, way, str(own), str(theirs)])
        found += ["-c", f"filter.lfs.{way}={command.replace('%', '%%')}"]
    return found


def hand_over(own: Path, theirs: Path) -> None:
    for file in own.glob("*/*/*"):
        if not (target := _place(theirs, file.name)).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            Path(shutil.copy(file, target.with_suffix(".draft"))).replace(target)


def smudge(source: BinaryIO, out: BinaryIO, own: Path, theirs: Path) -> None:
    """A pointer whose object the user has not fetched stays a pointer, as it is in their checkout."""
    start = source.read(LONGEST_POINTER)
    if (pointer := POINTER.fullmatch(start)) and (file := _find(pointer[1].decode(), own, theirs)):
        with file.open("rb") as content:
            shutil.copyfileobj(content, out)
    else:
        out.write(start)
        shutil.copyfileobj(source, out)


def clean(source: BinaryIO, out: BinaryIO, own: Path, theirs: Path) -> None:
    chunk = source.read(CHUNK)
    if not chunk or POINTER.fullmatch(chunk):
        out.write(chunk)
        return
    own.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    with tempfile.TemporaryDirectory(dir=own.parent) as folder:
        with (draft := Path(folder) / "draft").open("wb") as file:
            while chunk:
                digest.update(chunk)
                file.write(chunk)
                chunk = source.read(CHUNK)
        name, size = digest.hexdigest(), draft.stat().st_size
        if not _find(name, own, theirs):
            _place(own, name).parent.mkdir(parents=True, exist_ok=True)
            draft.replace(_place(own, name))
    out.write(f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize {size}\n".encode())


def _place(folder: Path, name: str) -> Path:
    return folder / name[:2] / name[2:4] / name


def _find(name: str, *folders: Path) -> Path | None:
    return next((file for folder in folders if (file := _place(folder, name)).is_file()), None)


if __name__ == "__main__":
    {"clean": clean, "smudge": smudge}[sys.argv[1]](sys.stdin.buffer, sys.stdout.buffer, *map(Path, sys.argv[2:]))
