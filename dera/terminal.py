"""Writing to a terminal. Text from plans and agents cannot move its cursor, or set its title or clipboard."""

import json
import re
import signal
import sys
from typing import Any

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: object) -> str:
    return CONTROL.sub("", str(text))


def say(text: str) -> None:
    """Progress, which keeps out of standard output."""
    print(inert(text), file=sys.stderr, flush=True)


def put(text: str) -> None:
    print(inert(text), flush=True)


def put_json(value: Any) -> None:
    print(json.dumps(value, indent=2), flush=True)


def stop_on_signals() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:  # `nohup` is respected.
            signal.signal(stop, signal.default_int_handler)
