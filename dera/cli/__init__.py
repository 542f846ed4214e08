"""The entry point. `commands/` declares the commands, and the modules beside it do their work."""

import io
import json
import os
import sys

import typer

from dera.cli.commands import follow, kb, notify, project, server, token, work
from dera.cli.overview import Overview
from dera.terminal import say, stop_on_signals
from sdd.errors import BadInput

app = typer.Typer(
    help="Takes a request or a plan to coding agents, and delivers a branch on which every task is proven.",
    epilog="Try `dera demo` first. `dera COMMAND --help` explains a command.",
    cls=Overview,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(work.app)
app.add_typer(follow.app)
app.add_typer(project.app)
app.add_typer(server.app)
app.add_typer(kb.app, name="kb")
app.add_typer(notify.app, name="notify")
app.add_typer(token.app, name="token")
app.command()(kb.mcp)


def main() -> None:
    # Many container images turn the bytecode cache off, which has three processes compile Django on every start.
    sys.dont_write_bytecode = False
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    arguments = sys.argv[1:]
    if arguments == ["--version"]:
        from importlib.metadata import version

        print(f"dera {version('dera-orchestrator')}")
        return
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:], "--help"]
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in {"-h", "--help"}):
        arguments.insert(0, "start")
    stop_on_signals()
    try:
        app(arguments, prog_name="dera")
    except BadInput as error:
        say(f"dera: {error}")
        if "--json" in arguments:
            where = {"file": error.file and str(error.file), "line": error.line}
            print(json.dumps({"status": "error", "error": error.problem, "remedy": error.remedy, **where}))
        sys.exit(2)
