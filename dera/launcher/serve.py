"""What `dera start` becomes once the database is ready: a small process, without Django, that keeps the stack up."""

import json
import os
import sys
import time
import webbrowser
from typing import NoReturn

from django.conf import settings

from dera.launcher.stack import Stack, running_url
from dera.launcher.supervisor import GaveUp
from dera.terminal import put, say, stop_on_signals
from sdd.errors import BadInput

ORDERS = "DERA_LAUNCH"  # Not on the command line, where other users could read the sign-in link.


def become(host: str, port: int | None, sign_in_path: str, *, browser: bool) -> NoReturn:
    orders = json.dumps([host, port, sign_in_path, browser])
    os.execve(sys.executable, [sys.executable, "-P", "-m", __name__], {**os.environ, ORDERS: orders})


def keep_up(stack: Stack) -> None:
    while True:
        for news in stack.supervise():
            say(news)
        time.sleep(0.25)


def _greet(url: str, host: str, sign_in_path: str) -> None:
    tell = say if settings.JSON_LOGS else put
    tell(f"Dera is at {url}, with its data in {settings.DERA_HOME}. Ctrl-C stops it.")
    if host == "0.0.0.0" and not url.startswith("https:"):
        tell("It listens on every interface, without TLS. docs/hosting.md shows how to add that.")
    if sign_in_path:
        tell(f"{'Make the first account' if settings.PASSWORDS else 'Sign in'}, once: {url}{sign_in_path}")


def serve(host: str, port: int | None, sign_in_path: str, browser: bool) -> int:
    stop_on_signals()
    try:
        with Stack(host, port) as stack:
            if not stack.start():
                raise BadInput(f"Dera is already running on {settings.DERA_HOME}: {running_url()}", "")
            _greet(running_url(), host, sign_in_path)
            if browser and sys.stdout.isatty() and settings.MODE != "vps":
                webbrowser.open(running_url() + sign_in_path)
            keep_up(stack)
    except (BadInput, GaveUp) as reason:
        say(f"dera: {reason}")
        return 2 if isinstance(reason, BadInput) else 1
    except KeyboardInterrupt:
        say("Stopped.")
    return 0


if __name__ == "__main__":
    sys.exit(serve(*json.loads(os.environ.pop(ORDERS))))
