"""`dera` in a pseudo-terminal, with somebody at the keyboard."""

import os
import pty
import re
import select
import subprocess
import termios
import time
from functools import partial

from tests.support.world import until

ESCAPES = re.compile(r"\x1b(\[[0-9;?<>=]* ?[A-Za-z]|\][^\x07\x1b]*(\x07|\x1b\\))")


class Terminal:
    def __init__(self, world, *args):
        self.ours, self.theirs = pty.openpty()
        termios.tcsetwinsize(self.theirs, (50, 120))
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], self.theirs)
        env = world.env | {"TERM": "xterm", "COLUMNS": "120"}
        self.process = subprocess.Popen([*world.command, *args], cwd=world.repo, env=env, **streams)
        world.started.append(self.process)
        self.screen = bytearray()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(self.text)
        os.close(self.ours)
        os.close(self.theirs)

    @property
    def text(self):
        while select.select([self.ours], [], [], 0)[0]:
            self.screen.extend(chunk := os.read(self.ours, 65536))
            if b"\x1b[6n" in chunk:  # A full-screen program asks where the cursor is.
                os.write(self.ours, b"\x1b[1;1R")
        return ESCAPES.sub("", self.screen.decode(errors="replace"))

    def wait_for(self, text, since=0, pressing=None):
        """`pressing` has the keys for prompts that may come first."""
        prompts = dict(pressing or {})

        def shown():
            for prompt in [prompt for prompt in prompts if prompt in self.text]:
                for key in prompts.pop(prompt):
                    until(partial(self._press, key))
            return text in self.text[since:]

        until(shown)

    def _press(self, key):
        """True if the screen answers. A dialog ignores keys that come the moment it opens."""
        time.sleep(0.5)
        before, deadline = self.text, time.monotonic() + 15
        os.write(self.ours, key.encode())
        return until(lambda: self.text != before or time.monotonic() > deadline) and self.text != before

    def type(self, line, after):
        seen = len(self.text)
        os.write(self.ours, f"{line}\n".encode())
        self.wait_for(after, seen)
