"""Writing to a terminal. Text from plans and agents cannot move its cursor, or set its title or clipboard."""

import json
import os
import re
import signal
import sys
from datetime import UTC, datetime
from typing import Any

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: object) -> str:
    return CONTROL.sub("", str(text))


def say(text: str) -> None:
    """Progress, which keeps out of standard output."""
    if os.environ.get("DERA_LOG_FORMAT", "").lower() == "json" and not sys.stderr.isatty():
        text = json.dumps(
            {"level": "INFO", "logger": "dera", "message": text, "timestamp": datetime.now(UTC).isoformat()}
        )
    print(inert(text), file=sys.stderr, flush=True)


def put(text: str) -> None:
    print(inert(text), flush=True)


def put_json(value: Any) -> None:
    print(json.dumps(value, indent=2), flush=True)


def stop_on_signals() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:  # `nohup` is respected.
            signal.signal(stop, signal.default_int_handler)


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def prompt(question: str, default: str = "") -> str:
    """Ctrl-D ends the command, as Ctrl-C does."""
    print(inert(f"{question} [{default}] " if default else f"{question} "), end="", file=sys.stderr, flush=True)
    if not (line := sys.stdin.readline()):
        raise KeyboardInterrupt
    return line.strip() or default


def choose(question: str, options: dict[str, str], default: str = "") -> str:
    """By number or by name. Enter takes the default, or the first."""
    names = list(options)
    say("\n".join([question, *(f"  [{number}] {name}: {options[name]}" for number, name in enumerate(names, 1))]))
    known = {key: name for number, name in enumerate(names, 1) for key in (str(number), name.lower())}
    while (typed := prompt("Choose:", default or names[0]).lower()) not in known:
        say(f"Type a number from 1 to {len(names)}.")
    return known[typed]
