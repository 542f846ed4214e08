"""Ends the launcher's children when it dies, even of SIGKILL. It is run by its path, and imports next to nothing.

Each line of standard input names a process group: positive when it starts, and negative when it has ended.
"""

import os
import sys

if __name__ == "__main__":
    groups: set[int] = set()
    for number in map(int, sys.stdin):
        groups = groups | {number} if number > 0 else groups - {-number}
    for group in groups:
        try:  # noqa: SIM105
            os.killpg(group, 9)
        except OSError:
            pass
