"""Helper processes for native libraries, free of Django.

Each starts on first use and ends when idle or when its owner does. So a server at rest holds none of their memory, and
a crash in one fails a call and nothing else.
"""

import os
import pickle
import queue
import select
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

IDLE_SECONDS = 60


class SidecarError(Exception):
    pass


class Sidecar:
    def __init__(self, module: str, seconds: float = 120) -> None:
        """A call that takes longer than `seconds` fails."""
        self.module, self.seconds, self.lock = module, seconds, threading.Lock()
        self.process: subprocess.Popen[bytes] | None = None

    def __call__(self, method: str, *args: Any) -> Any:
        with self.lock:
            try:
                return self._call(method, args)
            except (OSError, EOFError):  # It may have gone idle just now.
                self.stop()
            try:
                return self._call(method, args)
            except (OSError, EOFError) as error:
                self.stop()
                raise SidecarError(f"{self.module} does not answer: {error!r}") from None

    def stop(self) -> None:
        if process := self.process:
            self.process = None
            with suppress(OSError), process:
                process.kill()

    def _call(self, method: str, args: tuple[Any, ...]) -> Any:
        if self.process is None:
            argv = [sys.executable, "-P", "-m", self.module]
            # In a session of its own, so that Ctrl-C reaches its owner alone.
            self.process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        ours, theirs = self.process.stdin, self.process.stdout
        assert ours and theirs
        try:
            pickle.dump((method, args), ours)
            ours.flush()
            if not select.select([theirs], [], [], self.seconds)[0]:
                raise SidecarError(f"{self.module} took more than {self.seconds} s.")
            failed, result = pickle.load(theirs)
        except (SidecarError, KeyboardInterrupt):  # Its answer would be taken for the next call's.
            self.stop()
            raise
        if failed:
            raise SidecarError(result)
        return result


def serve(service: Any) -> None:
    """Answer calls to the methods of `service`. It stays up while its `busy` attribute is true."""
    calls: queue.SimpleQueue[tuple[str, tuple[Any, ...]]] = queue.SimpleQueue()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints is no answer.

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        try:
            method, args = calls.get(timeout=IDLE_SECONDS)
        except queue.Empty:
            if getattr(service, "busy", False):
                continue
            os._exit(0)
        try:
            answer = False, getattr(service, method)(*args)
        except Exception as error:
            answer = True, f"{type(error).__name__}: {error}"
        pickle.dump(answer, answers)
        answers.flush()
