"""The one wrapper around all that runs agent-written code. It confines files and processes; the network stays open."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

CREDENTIALS = """
    .ssh .gnupg .aws .azure .kube .docker .oci .netrc .git-credentials .pypirc .vault-token .password-store
    .config/gh .config/glab-cli .config/hub .config/gcloud .config/doctl .config/git/credentials .git-credential-cache
    .cache/git/credential .cargo/credentials .cargo/credentials.toml .terraform.d .local/share/keyrings
    .claude .claude.json .codex .dera
""".split()  # noqa: SIM905
# Sockets through which a process could have something run for it outside.
SERVICES = [f"/run/user/{os.getuid()}", "/run/docker.sock", "/run/podman", "/run/dbus", "/run/systemd/private"]
TMP = Path("/tmp")


@dataclass
class Access:
    """What differs from "everything is readable and nothing is writable". The deepest path wins, then writable."""

    hidden: list[Path] = field(default_factory=list)
    readable: list[Path] = field(default_factory=list)
    writable: list[Path] = field(default_factory=list)
    links: list[Path] = field(default_factory=list)  # to show again inside a hidden folder

    def __add__(self, other: "Access") -> "Access":
        return Access(
            self.hidden + other.hidden,
            self.readable + other.readable,
            self.writable + other.writable,
            self.links + other.links,
        )

    def rules(self) -> list[tuple[Path, str]]:
        secrets = [Path.home() / name for name in CREDENTIALS] + [Path(name) for name in SERVICES]
        groups = [("hidden", secrets + self.hidden), ("readable", self.readable), ("writable", self.writable)]
        return list({path.resolve(): kind for kind, paths in groups for path in paths if path.exists()}.items())


def wrap(
    program: str, argv: Sequence[str], access: Access, env: Mapping[str, str], cwd: Path, blank: Path
) -> list[str]:
    """`argv` under `program`, the sandbox tool. `blank` is an empty file, which is shown in place of hidden ones."""
    if sys.platform == "darwin":
        return [program, "-p", seatbelt_profile(access), *argv]
    rules = access.rules()
    mounts = _throwaway(rules, [*argv, *env.values(), *(str(path) for path, _ in rules)])
    for path, kind in rules:
        if kind == "hidden":
            mounts.append((path, ["--tmpfs"] if path.is_dir() else ["--ro-bind", str(blank)]))
        else:
            mounts.append((path, ["--bind" if kind == "writable" else "--ro-bind-try", str(path)]))
    mounts += [(link.parent.resolve() / link.name, ["--symlink", str(link.resolve())]) for link in access.links]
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
