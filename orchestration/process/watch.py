"""Running a command to its end, within separate limits on duration, silence and output."""

import os
import selectors
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from threading import Event

from orchestration.process import owned

TICK = 0.2
GRACE = 2.0
LONGEST_LINE = 4_000_000  # A longer one is handed on in pieces.
LONGEST_WORD = 10_000


class End(StrEnum):
    EXITED = "exited"
    TIMEOUT = "timeout"
    SILENT = "silent"
    TOO_MUCH_OUTPUT = "too_much_output"
    STOPPED = "stopped"


@dataclass(frozen=True)
class Limits:
    seconds: float
    silence: float
    output_bytes: int


@dataclass(frozen=True)
class Exit:
    end: End
    code: int


def watch(
    argv: Sequence[str],
    *,
    env: Mapping[str, str],
    cwd: Path,
    limits: Limits,
    stop: Event,
    on_stdout: Callable[[str], None],
    on_stderr: Callable[[str], None] | None = None,
    on_tick: Callable[[], None] = lambda: None,
    on_start: Callable[[int], None] = lambda pid: None,
    stdin: Path = Path(os.devnull),
) -> Exit:
    """Hand each line to its callback. Without `on_stderr`, the two streams are one."""
    stderr = subprocess.PIPE if on_stderr else subprocess.STDOUT
    process = owned.spawn(argv, env=env, cwd=cwd, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr)
    started = heard = time.monotonic()
    end, deadline, size = End.EXITED, float("inf"), 0
    with process, selectors.DefaultSelector() as pipes:
        for pipe, callback in [(process.stdout, on_stdout), (process.stderr, on_stderr)]:
            if pipe:
                pipes.register(pipe, selectors.EVENT_READ, (callback, bytearray()))
        try:
            on_start(process.pid)
            while (now := time.monotonic()) < deadline:
                exited = process.poll() is not None
                read = _read(pipes, 0 if exited else TICK) if pipes.get_map() else None
                if read:
                    heard, size = time.monotonic(), size + read
                if exited:
                    # What is left in the pipes is read. A descendant that holds them open is not waited for.
                    deadline = min(deadline, now + GRACE) if read is not None else now
                    continue
                if not pipes.get_map():
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(TICK)
                on_tick()
                reached = {
                    End.STOPPED: stop.is_set(),
                    End.TIMEOUT: now - started > limits.seconds,
                    End.SILENT: now - heard > limits.silence,
                    End.TOO_MUCH_OUTPUT: size > limits.output_bytes,
                }
                if end == End.EXITED and any(reached.values()):
                    end, deadline = next(name for name, yes in reached.items() if yes), now + GRACE
                    owned.interrupt(process)
            for key in pipes.get_map().values():
                _deliver(*key.data, everything=True)
        finally:
            code = owned.end(process)
    return Exit(end, code)


def _read(pipes: selectors.BaseSelector, timeout: float) -> int | None:
    """The number of bytes read, or None if no pipe had anything to say."""
    size = None
    for key, _ in pipes.select(timeout):
        callback, pending = key.data
        chunk = os.read(key.fd, 1 << 16)
        size = (size or 0) + len(chunk)
        pending += chunk
        if not chunk or b"\n" in chunk:
            _deliver(callback, pending, everything=not chunk)
        elif len(pending) > LONGEST_LINE:  # Cut between words, so that a secret stays whole and is recognised.
            cut = max(pending.rfind(mark, -LONGEST_WORD) for mark in b' \t,"') + 1 or len(pending)
            _deliver(callback, pending[:cut], everything=True)
            del pending[:cut]
        if not chunk:
            pipes.unregister(key.fileobj)
    return size


def _deliver(callback: Callable[[str], None], pending: bytearray, *, everything: bool) -> None:
    cut = len(pending) if everything else pending.rfind(b"\n") + 1
    if cut:
        # No database stores a NUL in text.
        for line in pending[:cut].decode(errors="replace").replace("\0", "").removesuffix("\n").split("\n"):
            callback(line)
    del pending[:cut]
