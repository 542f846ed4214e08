"""Keeps child processes running, and gives up on one that keeps crashing."""

import select
import subprocess
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from orchestration.process import owned

MAX_CRASHES = 5
WINDOW = 60
MAX_LOG_BYTES = 10_000_000


class GaveUp(Exception):
    pass


@dataclass
class Child:
    name: str
    argv: list[str]
    log: Path
    env: Mapping[str, str]
    fds: Sequence[int] = ()
    process: subprocess.Popen[bytes] | None = None
    crashes: deque[float] = field(default_factory=lambda: deque(maxlen=MAX_CRASHES))

    def start(self) -> None:
        if self.log.exists() and self.log.stat().st_size > MAX_LOG_BYTES:
            self.log.replace(self.log.with_suffix(".old"))
        with self.log.open("ab") as log:
            self.process = owned.spawn(
                self.argv, env=self.env, cwd=self.log.parent, stdout=log, stderr=subprocess.STDOUT, pass_fds=self.fds
            )

    def revive(self) -> str:
        """Start it again if it has died, and say so. One that has never run starts when its socket is called."""
        if self.process is None and select.select(self.fds, [], [], 0)[0]:
            self.start()
        if self.process is None or self.process.poll() is None:
            return ""
        status = owned.end(self.process)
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
            owned.end(self.process)
            self.process = None
