"""What the groups of commands share."""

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
