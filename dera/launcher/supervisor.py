"""Keeps child processes running, and gives up on one that keeps crashing."""

import os
import select
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

MAX_CRASHES = 5
WINDOW = 60
MAX_LOG_BYTES = 10_000_000


class GaveUp(Exception):
    pass


class Lifeline:
    """A small process that ends the children if the launcher cannot."""

    def __init__(self) -> None:
        argv = [sys.executable, "-IS", str(Path(__file__).with_name("lifeline.py"))]
        quiet = subprocess.DEVNULL
        self.process = subprocess.Popen(
            argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, bufsize=0, start_new_session=True
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def tell(self, group: int) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.write(b"%d\n" % group)


@dataclass
class Child:
    name: str
    argv: list[str]
    log: Path
    env: Mapping[str, str]
    lifeline: Lifeline
    fds: Sequence[int] = ()
    shown: bool = False  # Its output goes where the launcher's does, and not to its log.
    process: subprocess.Popen[bytes] | None = None
    crashes: deque[float] = field(default_factory=lambda: deque(maxlen=MAX_CRASHES))

    def start(self) -> None:
        if self.log.exists() and self.log.stat().st_size > MAX_LOG_BYTES:
            self.log.replace(self.log.with_suffix(".old"))
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.argv,
                env=self.env,
                cwd=self.log.parent,
                stdin=subprocess.DEVNULL,
                stdout=sys.stderr if self.shown else log,
                stderr=subprocess.STDOUT,
                pass_fds=self.fds,
                start_new_session=True,
            )
        self.lifeline.tell(self.process.pid)

    def revive(self) -> str:
        """Start it again if it has died, and say so. One that has never run starts when its socket is called."""
        if self.process is None and select.select(self.fds, [], [], 0)[0]:
            self.start()
        if self.process is None or self.process.poll() is None:
            return ""
        status = self._end(self.process)
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        self.crashes.append(time.monotonic())
        if len(self.crashes) == MAX_CRASHES and self.crashes[-1] - self.crashes[0] <= WINDOW:
            last = "\n".join(self.log.read_text(errors="replace").splitlines()[-10:])
            raise GaveUp(
                f"The {self.name} crashed {MAX_CRASHES} times in {WINDOW} s; last, it {how}. {self.log} ends:\n{last}"
            )
        self.start()
        return f"The {self.name} {how}, and was started again."

    def stop(self, grace: float = 0) -> None:
        if self.process is None:
            return
        try:
            if grace:
                self.process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    self.process.wait(grace)
        finally:
            self._end(self.process)
            self.process = None

    def _end(self, process: subprocess.Popen[bytes]) -> int:
        """With what it has started."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        self.lifeline.tell(-process.pid)
        return process.wait()
