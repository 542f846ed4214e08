"""Blocks of local ports, so that the tests of two worktrees never meet."""

import socket
import zlib
from collections.abc import Collection
from itertools import chain

BLOCK = 10
FIRST_PORTS = range(20_000, 32_000, BLOCK)  # below those that the system hands out by itself


def free_block(name: str, taken: Collection[int]) -> int:
    """Its first port. The search starts at a place that `name` decides, so that two runtime roots rarely agree."""
    start = zlib.crc32(ascii(name).encode()) % len(FIRST_PORTS)
    for first in chain(FIRST_PORTS[start:], FIRST_PORTS[:start]):
        if first not in taken and all(map(_is_free, range(first, first + BLOCK))):
            return first
    raise OSError(f"No {BLOCK} ports in a row are free from {FIRST_PORTS.start} to {FIRST_PORTS.stop}.")


def _is_free(port: int) -> bool:
    try:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True
