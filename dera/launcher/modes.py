"""What each of `dera start`'s modes settles before anything is opened."""

import ipaddress
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil

from dera.home import FLAGS
from sdd.errors import BadInput

LEAST_GB = 32
ON_A_DRIVE = ".dera"
TAILNET = "tailnet"


def enter(modes: list[str], host: str, path: Path | None, url: str, slots: int | None = None) -> str:
    """Sets the environment that the settings read, and gives the address to listen on."""
    if len(modes) > 1:
        raise BadInput(f"--{' and --'.join(modes)} are different modes.", "Choose one.")
    mode = modes[0] if modes else "start"
    named = Path(os.environ["DERA_HOME"]).expanduser() if os.environ.get("DERA_HOME") else path
    if mode == "portable":
        named = named or _the_drive() / ON_A_DRIVE
        _check_drive(named.resolve())
    os.environ |= {"DERA_MODE": mode} | ({"DERA_HOME": str(named.resolve())} if named else {})
    flags = {"DERA_MODE": "".join(modes), "DERA_PUBLIC_URL": url, "DERA_SLOTS": "" if slots is None else str(slots)}
    os.environ[FLAGS] = json.dumps({name: value for name, value in flags.items() if value})
    return _tailnet() if host == TAILNET else host or ("0.0.0.0" if mode in {"vps", "portable"} else "127.0.0.1")


def removable(partitions: dict[str, str], system: Path = Path("/sys")) -> list[Path]:
    """Of these devices by mount point. A USB disk seldom calls itself removable, so the bus counts too."""
    found = []
    for mount, device in partitions.items():
        block = (system / "class/block" / Path(device).name).resolve()
        flags = [
            file.read_text().strip() for file in (block / "removable", block.parent / "removable") if file.exists()
        ]
        attached = "1" in flags or any(part.startswith("usb") for part in block.parts)
        if mount != "/" and (attached or mount.startswith(("/Volumes/", "/media/", "/run/media/"))):
            found.append(Path(mount))
    return found


def _the_drive() -> Path:
    drives = removable({part.mountpoint: part.device for part in psutil.disk_partitions() if "rw" in part.opts})
    drives = [drive for drive in drives if (drive / ON_A_DRIVE).exists()] or drives
    if len(drives) != 1:
        problem = (
            f"There are several drives: {', '.join(map(str, drives))}." if drives else "No removable drive is found."
        )
        raise BadInput(problem, "Name a folder on one with --path.")
    return drives[0]


def _check_drive(root: Path) -> None:
    there = next(folder for folder in [root, *root.parents] if folder.exists())
    if (free := shutil.disk_usage(there).free / 1e9) < LEAST_GB:
        raise BadInput(
            f"Portable mode needs {LEAST_GB} GB free, and there are {free:.1f}.", "Use a larger drive.", root
        )
    if not os.access(there, os.W_OK) or not there.is_dir():
        return  # Making the root says what is wrong.
    try:
        with tempfile.TemporaryDirectory(dir=there) as folder:
            (Path(folder) / "link").symlink_to(".")
    except OSError as error:
        problem = f"This drive cannot hold git worktrees ({error.strerror})."
        raise BadInput(problem, "Format it as ext4 or APFS, and not FAT.", root) from None


def _tailnet() -> str:
    try:
        said = subprocess.run(["tailscale", "ip", "-4"], capture_output=True, text=True, timeout=15).stdout
        return str(ipaddress.ip_address(said.strip()))
    except (OSError, ValueError, subprocess.TimeoutExpired):
        raise BadInput("This machine has no tailnet address.", "Install Tailscale, and run `tailscale up`.") from None
