"""The commands for the server and its data."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from dera.cli.options import Json, NoBrowser, open_database
from dera.terminal import put, put_json, say
from sdd.errors import BadInput

app = typer.Typer()
Root = Annotated[
    Path | None, Option("--path", help="Where Dera keeps its data, unless DERA_HOME is set.", metavar="DIR")
]
Slots = Annotated[int | None, Option(min=0, max=120, help="Tasks at work on this machine at once.", metavar="N")]


@app.command()
def start(
    auth: Annotated[bool, Option("--auth", help="Log in with an e-mail address and a password.")] = False,
    vps: Annotated[bool, Option("--vps", help="The same, on every interface.")] = False,
    portable: Annotated[bool, Option("--portable", help="The same, with the data on a removable drive.")] = False,
    host: Annotated[str, Option(help="The address to listen on, or `tailnet`.")] = "",
    port: Annotated[int | None, Option(help="By default PORT, or else 3000.")] = None,
    url: Annotated[str, Option(help="The address at which people reach it, such as a TLS proxy's.")] = "",
    path: Root = None,
    slots: Slots = None,
    no_browser: NoBrowser = False,
) -> None:
    """Start the server and open the board, as `dera` alone does."""
    from dera.launcher import modes

    chosen = [name for name, given in {"auth": auth, "vps": vps, "portable": portable}.items() if given]
    host = modes.enter(chosen, host, path, url, slots)
    open_database()
    from dashboard import signin
    from dera.launcher import serve, stack
    from orchestration.bob import cleanup

    stack.hold_root().release()
    say(cleanup.run())
    serve.become(host, port, signin.way_in(""), browser=not no_browser)


@app.command()
def worker(
    path: Root = None,
    slots: Slots = None,
    check: Annotated[bool, Option("--check", help="Only see whether this root's worker is up.")] = False,
) -> None:
    """Work for a server on another machine.

    It needs that server's DATABASE_URL, REDIS_URL and DERA_GIT_URL.
    """
    from dera.launcher import joining, modes

    modes.enter([], "", path, "", slots)
    if check:
        raise typer.Exit(0 if joining.is_up() else 1)
    joining.join()


@app.command()
def link() -> None:
    """Print a one-time link that signs you in to the running server.

    On a server that takes passwords, the link makes the first account.
    """
    open_database()
    from dashboard import signin
    from dera.launcher.stack import running

    if not (server := running()).get("url"):
        raise BadInput("Dera is not running.", "Start it with `dera`, which prints a link.")
    if server["passwords"] and signin.has_accounts():
        remedy = "If you have lost yours: dera manage changepassword EMAIL"
        raise BadInput(f"The server at {server['url']} takes a password.", remedy)
    put(signin.new_link(server["url"]))


@app.command()
def backup(file: Annotated[Path, Argument(help="To be written, as a .tar.gz.")]) -> None:
    """Write all of Dera's data to one file.

    Unlanded work and secrets are included. Work may go on meanwhile.
    """
    open_database()
    from dera.data import backup

    backup.write(file)
    say(f"Written: {file} ({file.stat().st_size / 1e6:,.1f} MB). It holds this root's secrets, so keep it private.")


@app.command()
def restore(
    file: Annotated[Path, Argument(help="From `dera backup`.")],
    replace: Annotated[bool, Option("--replace", help="Replace the data that is here, after backing it up.")] = False,
) -> None:
    """Put a backup's data back.

    It goes into this runtime root, and into DATABASE_URL if that is set.
    """
    if not file.is_file():
        raise BadInput("There is no such file.", "`dera backup FILE` makes one.", file)
    open_database()
    from dera.data import restore

    restore.restore(file, replace=replace)
    say("Restored. Unfinished runs go on when Dera is started.")


@app.command()
def update(
    check: Annotated[bool, Option("--check", help="Only say whether there is a newer version.")] = False,
    as_json: Json = False,
) -> None:
    """Update Dera from where it was installed.

    That may be a clone, a git URL or a folder of wheels.
    """
    from dera import home, update
    from dera.launcher import configure, stack

    offer = update.look()
    applies = offer.is_newer and not check
    if applies:
        if home.root().exists():
            configure()
            stack.hold_root().release()  # A running server would be left with half of each version.
        offer.install()
    if as_json:
        facts = {"source": offer.source, "installed": offer.installed, "latest": offer.latest}
        put_json(facts | {"newer": offer.is_newer, "updated": applies})
    elif offer.is_newer:
        after = "Updated. The next start backs your data up before it migrates it." if applies else "Run `dera update`."
        put(f"This was {offer.installed}, and {offer.source} has {offer.latest}. {after}")
    else:
        put(f"Dera is up to date with {offer.source}: {offer.installed}.")


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []})
def manage(context: typer.Context) -> None:
    """Run a Django management command."""
    from django.core.management import execute_from_command_line

    from dera.launcher import configure

    configure()
    execute_from_command_line(["dera manage", *context.args])
