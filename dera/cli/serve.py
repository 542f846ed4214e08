import sys
import time
import webbrowser
from concurrent.futures import ProcessPoolExecutor

import typer
from django.conf import settings

from dera.cli.terminal import put, say
from dera.launcher import configure
from dera.launcher.stack import Stack, running_url
from dera.launcher.supervisor import GaveUp
from sdd.errors import BadInput


def start(host: str, port: int | None, *, browser: bool) -> None:
    configure()
    try:
        # In a process that then ends, so that the launcher does not hold Django in memory for as long as it runs.
        with ProcessPoolExecutor(1) as apart:
            path = apart.submit(_sign_in_path).result()
        with Stack(host, port) as stack:
            if not stack.start():
                raise BadInput(
                    f"Dera is already running on this root: {running_url()}", "`dera link` signs you in to it."
                )
            sign_in = stack.url + path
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
    while True:
        for news in stack.supervise():
            say(news)
        time.sleep(0.25)


def link() -> None:
    configure()
    if not (url := running_url()):
        raise BadInput("Dera is not running.", "Start it with `dera`, which prints a link.")
    put(url + _sign_in_path())


def _sign_in_path() -> str:
    from dera.launcher.database import open_database

    open_database()
    from dashboard import signin

    return signin.new_link("")
