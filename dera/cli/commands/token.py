"""`dera token`."""

from typing import Annotated

import typer
from typer import Option

from dera.cli.options import open_database

app = typer.Typer(help="Make, list and revoke tokens for the REST API.", rich_markup_mode=None, no_args_is_help=True)


@app.command("create")
def create_token(
    name: str,
    scope: Annotated[
        list[str] | None, Option(help="read, run or answer; may be repeated. By default, read and run.")
    ] = None,
    days: Annotated[int, Option(min=1, max=3650, help="How long it works.")] = 90,
) -> None:
    """Print a new API token, once."""
    open_database()
    from dera.cli import tokens

    tokens.create(name, scope or [], days)


@app.command("list")
def list_tokens() -> None:
    """List the tokens, without their secrets."""
    open_database()
    from dera.cli import tokens

    tokens.show()


@app.command("revoke")
def revoke_token(name: str) -> None:
    """Stop every token of this name from working."""
    open_database()
    from dera.cli import tokens

    tokens.revoke(name)
