"""The one wrapper around all that runs agent-written code. It confines files and processes; the network stays open."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from orchestration.process import credentials, tools
from sdd.errors import BadInput

TMP = Path("/tmp")


@dataclass(frozen=True)
class Store:
    """An agent CLI's own folder. `stores.opened` turns it into mounts."""

    folder: Path
    settings: dict[str, str | None]  # each with its text when it is empty, or None for a folder
    login: str
    state: list[str]  # patterns of what the CLI keeps from one run to the next

    def is_state(self, name: str) -> bool:
        return any(fnmatch(name, pattern) for pattern in [f"{self.login}*", *self.state])


class Mount(NamedTuple):
    target: Path
    source: Path | None  # None for an empty folder that is thrown away
    writable: bool = False


@dataclass
class Access:
    """What differs from "everything is readable and nothing is writable". The deepest path wins, then writable."""

    hidden: list[Path] = field(default_factory=list)
    readable: list[Path] = field(default_factory=list)
    writable: list[Path] = field(default_factory=list)
    stores: list[Store] = field(default_factory=list)
    mounts: list[Mount] = field(default_factory=list)

    def __add__(self, other: "Access") -> "Access":
        return Access(**{name: own + getattr(other, name) for name, own in vars(self).items()})

    def rules(self, counts: Callable[[Path], bool] = lambda path: True) -> list[tuple[Path, str]]:
        hidden = credentials.places() + self.hidden
        groups = [("hidden", hidden), ("readable", self.readable), ("writable", self.writable)]
        kinds = {Path(os.path.realpath(path)): kind for kind, paths in groups for path in paths if counts(path)}
        return list(kinds.items())


def wrap(
    program: str, argv: Sequence[str], access: Access, env: Mapping[str, str], cwd: Path, blank: Path
) -> list[str]:
    """`argv` under `program`, the sandbox tool. `blank` is an empty file, which is shown in place of hidden ones."""
    if sys.platform == "darwin":
        return [program, "-p", seatbelt_profile(access), *argv]
    # A path that the user may not even look at counts as missing.
    rules = access.rules(os.path.exists)
    mounts = _throwaway(rules, [*argv, *env.values(), *(str(path) for path, _ in rules)])
    for path, kind in rules:
        if kind == "hidden":
            mounts.append((path, ["--tmpfs"] if path.is_dir() else ["--ro-bind", str(blank)]))
        else:
            mounts.append((path, ["--bind" if kind == "writable" else "--ro-bind-try", str(path)]))
    for target, source, writable in access.mounts:
        mounts.append((target, ["--bind" if writable else "--ro-bind-try", str(source)] if source else ["--tmpfs"]))
    options = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    for path, option in sorted(mounts, key=lambda mount: len(mount[0].parts)):
        options += [*option, str(path)]
    # Root keeps its capabilities unless told otherwise, and could then undo the mounts.
    isolation = ["--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"]
    return [program, *options, *isolation, "--chdir", str(cwd), "--", *argv]


def seatbelt_profile(access: Access) -> str:
    lines = ["(version 1)", "(allow default)", "(deny file-write*)", '(allow file-write* (subpath "/dev"))']
    effects = {
        "hidden": "(deny file-read-data file-write* {0}) (deny network-outbound (remote unix-socket {0}))",
        "readable": "(allow file-read-data {0}) (deny file-write* {0})",
        "writable": "(allow file-read-data file-write* {0}) (allow network-outbound (remote unix-socket {0}))",
    }
    for path, kind in sorted(access.rules(), key=lambda rule: len(rule[0].parts)):
        lines.append(effects[kind].format(f"(subpath {json.dumps(str(path), ensure_ascii=False)})"))
    return "\n".join(lines)


def fault(program: str | None) -> str:
    """Why the sandbox cannot start on this machine, or nothing if it can."""
    if program is None:
        return "bubblewrap is not installed"
    argv = wrap(program, ["/bin/sh", "-c", ":"], Access(), {}, Path("/"), Path(os.devnull))
    try:
        done = subprocess.run(argv, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (done.stderr.strip() or f"it exited with status {done.returncode}") if done.returncode else ""


def _throwaway(rules: list[tuple[Path, str]], mentions: Iterable[str]) -> list[tuple[Path, list[str]]]:
    """Programs expect to create files in /tmp and the home folder. They may, and those files vanish with them.

    What is already in the home folder stays readable. In /tmp, which holds other programs' sockets, only what the
    command names does.
    """
    named = {TMP / name for text in mentions for name in re.findall(r"/tmp/([^/\s:'\"]+)", text)}
    home = Path.home().resolve()
    views = {TMP: sorted(named)} | ({home: list(home.iterdir())} if home.is_dir() and home != home.parent else {})
    mounts: list[tuple[Path, list[str]]] = []
    for folder, entries in views.items():
        if not any(kind == "writable" and folder.is_relative_to(path) for path, kind in rules):
            mounts.append((folder, ["--tmpfs"]))
            for entry in entries:
                link = entry.is_symlink()
                mounts.append((entry, ["--symlink", str(entry.readlink())] if link else ["--ro-bind-try", str(entry)]))
    return mounts


def prepare(folder: Path) -> str:
    """Install it into this folder if the machine has none, and give its fault if it has one."""
    try:
        return fault(tools.find(tools.SANDBOX, folder) or tools.install(tools.SANDBOX, folder))
    except BadInput as error:
        return str(error)
