import sys
import time
import webbrowser

import typer
from django.conf import settings
from django.db import connection

from dashboard import signin
from dera.cli.terminal import put, say
from dera.launcher.stack import Stack, running_url
from dera.launcher.supervisor import GaveUp
from sdd.errors import BadInput


def start(host: str, port: int | None, *, browser: bool) -> None:
    try:
        with Stack(host, port) as stack:
            if not stack.start():
                raise BadInput(
                    f"Dera is already running on this root: {running_url()}", "`dera link` signs you in to it."
                )
            sign_in = signin.new_link(stack.url)
            put(f"Dera is at {stack.url}, with its data in {settings.DERA_HOME}. Ctrl-C stops it.")
            put(f"Sign in, once: {sign_in}")
            if browser and sys.stdout.isatty():
                webbrowser.open(sign_in)
            keep_up(stack)
    except GaveUp as reason:
        say(f"dera: {reason}")
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        say("Stopped.")


def keep_up(stack: Stack) -> None:
    connection.close()
    while True:
        for news in stack.supervise():
            say(news)
        time.sleep(0.25)


def link() -> None:
    if not (url := running_url()):
        raise BadInput("Dera is not running.", "Start it with `dera`, which prints a link.")
    put(signin.new_link(url))
