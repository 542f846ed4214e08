"""What the groups of commands share."""

import atexit
import gc
from functools import cache
from pathlib import Path
from typing import Annotated

from typer import Option

Json = Annotated[bool, Option("--json", help="Print JSON alone on standard output.")]
NoBrowser = Annotated[bool, Option("--no-browser", help="Do not open the browser.")]
Repo = Annotated[Path | None, Option(help="The repository. By default, the current one.", metavar="DIR")]


@cache
def open_database() -> None:
    from dera.data import database

    database.open_database()
    atexit.register(_leave)


def _leave() -> None:
    """Taking Django apart at exit is a third of a short command's time, so that is left to the system."""
    from django.db import connections

    connections.close_all()  # SQLite empties its log when its last connection closes.
    gc.freeze()
