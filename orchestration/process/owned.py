"""Starting a process so that it cannot outlive its owner."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

import psutil

MARKER = "DERA_OWNER"
# The shell's standard input is a pipe that only the owner writes to. It closes when the owner lets go or dies, even
# of SIGKILL, and the watcher then kills the process group. The command takes the shell's place and reads "$0".
LIFELINE = 'exec 3<&0; (trap "" TERM; read _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" <"$0" 3<&-'


def spawn(
    argv: Sequence[str],
    *,
    env: Mapping[str, str],
    cwd: Path,
    stdout: int | IO[bytes],
    stderr: int,
    stdin: Path = Path(os.devnull),
    pass_fds: Sequence[int] = (),
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", LIFELINE, str(stdin), *argv],
        env=env,
        cwd=cwd,
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=stderr,
        pass_fds=pass_fds,
        start_new_session=True,
    )


def interrupt(process: subprocess.Popen[bytes]) -> None:
    """SIGINT lets an agent CLI save its conversation and report its cost. The sandbox would die of it first."""
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(process.pid)
        for member in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                if member.name() != "bwrap":
                    member.send_signal(signal.SIGINT)


def end(process: subprocess.Popen[bytes]) -> int:
    """Kill the process and its group, and give its exit status."""
    if process.poll() is None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    if process.stdin:
        process.stdin.close()
    return process.wait()


def end_marked(token: str) -> None:
    """Kill all whose marker begins so. Without a pid namespace, that finds descendants that left the group."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get(MARKER, "").startswith(token):
                process.kill()


def identity(pid: int | None = None) -> str:
    """Names one process for good: a pid can be used again, but not with the same start time."""
    process = psutil.Process(pid)
    return f"{process.pid}@{process.create_time() - psutil.boot_time():.1f}"


def is_alive(name: str) -> bool:
    pid, _, started = name.partition("@")
    try:
        # Setting the clock moves the boot time by up to a second against a start time that was read earlier.
        same = abs(float(identity(int(pid)).partition("@")[2]) - float(started)) < 2
        return same and psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
