"""The commands that set up a machine and a project."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from dera.cli.options import Json, Repo
from dera.terminal import put, put_json

app = typer.Typer()


@app.command()
def doctor(as_json: Json = False) -> None:
    """Check git, agent logins, the sandbox, Redis and the disk."""
    from dera.cli import health

    raise typer.Exit(health.doctor(as_json=as_json))


@app.command("init")
def onboard(
    repo: Repo = None,
    profile: Annotated[
        Literal["bob", "advanced"] | None,
        Option(help="With bob, Dera plans for you. With advanced, you bring the plans."),
    ] = None,
    github: Annotated[bool | None, Option(help="Make a private repository on GitHub, and push to it.")] = None,
    yes: Annotated[bool, Option("--yes", help="Take what is detected, without asking.")] = False,
    as_json: Json = False,
) -> None:
    """Set a project up: your profile, and its setup and check commands.

    A folder with no code in it is made a git repository first.
    """
    from dera.cli import init

    init.run(repo or Path.cwd(), profile=profile or "", github=github, yes=yes, as_json=as_json)


@app.command()
def config(
    key: Annotated[str, Argument(help="A dotted key, such as checks.test.")] = "",
    value: Annotated[str | None, Argument(help="Its new value. To set a list, edit the file.")] = None,
    layer: Annotated[
        str,
        Option(help="Where to set it, such as local. By default project, or user for a personal key.", metavar="NAME"),
    ] = "",
    repo: Repo = None,
    as_json: Json = False,
) -> None:
    """Show each setting and the layer that it came from, or set one."""
    from dera.cli import configuring

    configuring.run(repo or Path.cwd(), key, value, layer, as_json=as_json)


@app.command()
def detect(repo: Repo = None, as_json: Json = False) -> None:
    """Say which path Bob would take here, and why."""
    from orchestration.bob import tree

    state = tree.detect(repo or Path.cwd())
    if as_json:
        put_json({"path": state.path, "reason": state.reason})
    else:
        put(f"{state.path}: {state.reason}")
