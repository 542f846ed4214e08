"""`dera kb` and `dera mcp`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from dera.cli.options import Json, Repo, open_database
from sdd.errors import BadInput

if TYPE_CHECKING:
    from dera.cli.knowledge import Shelf

app = typer.Typer(
    help="Search and tend what agents and people have learned.", rich_markup_mode=None, no_args_is_help=True
)
Number = Annotated[int, Argument(metavar="N")]


@app.command()
def add(
    file: Annotated[Path, Argument(help='JSON lines: {"text", "ref"?, "type"?}')],
    repo: Repo = None,
    as_json: Json = False,
) -> None:
    """Import entries from a file. They can be searched when this returns."""
    _shelf(repo, as_json).add(file)


@app.command()
def remember(
    fact: list[str],
    kind: Annotated[str, Option("--type", help="Such as decision.")] = "note",
    repo: Repo = None,
    as_json: Json = False,
) -> None:
    """Add one entry."""
    _shelf(repo, as_json).remember(" ".join(fact), kind)


@app.command(context_settings={"ignore_unknown_options": True})
def search(
    question: Annotated[list[str] | None, Argument(metavar="QUESTION")] = None,
    batch: Annotated[Path | None, Option(help='JSON lines of {"text"}. Prints a JSON line for each.')] = None,
    limit: Annotated[int, Option(min=1, max=100)] = 6,
    repo: Repo = None,
    as_json: Json = False,
) -> None:
    """Search entries, blocks and the project's documents."""
    _shelf(repo, as_json).search(question, batch, limit)


@app.command()
def ask(message: list[str], repo: Repo = None, as_json: Json = False) -> None:
    """Ask Vannevar, the librarian, who answers with his sources."""
    _shelf(repo, as_json).ask(" ".join(message))


@app.command("list")
def list_entries(
    kind: Annotated[str, Option("--type")] = "",
    status: Annotated[Literal["active", "superseded", "obsolete", "archived"] | None, Option()] = None,
    limit: Annotated[int, Option(min=1, max=10**9)] = 50,
    repo: Repo = None,
    as_json: Json = False,
) -> None:
    """List the newest entries."""
    _shelf(repo, as_json).entries(kind, status or "", limit)


@app.command()
def show(number: Number, repo: Repo = None, as_json: Json = False) -> None:
    """Print an entry, and the knowledge within two hops of it."""
    _shelf(repo, as_json).show(number)


@app.command()
def archive(
    number: Number, undo: Annotated[bool, Option("--undo", help="Serve it again.")] = False, repo: Repo = None
) -> None:
    """Stop serving an entry."""
    _shelf(repo, False).archive(number, archived=not undo)


@app.command()
def health(repo: Repo = None, as_json: Json = False) -> None:
    """Show the counts, the model's state and what waits for you."""
    _shelf(repo, as_json).health()


@app.command()
def reindex(repo: Repo = None, as_json: Json = False) -> None:
    """Make the index anew, and try the model's download again."""
    _shelf(repo, as_json).reindex()


@app.command()
def curate(repo: Repo = None, as_json: Json = False) -> None:
    """Have Vannevar merge, retire and tighten entries now."""
    _shelf(repo, as_json).curate()


@app.command()
def undo(number: Number, repo: Repo = None) -> None:
    """Undo a curation."""
    _shelf(repo, False).undo(number)


@app.command()
def block(
    slug: Annotated[str, Argument()] = "",
    file: Annotated[Path | None, Option(help="Make this file's text its next version.")] = None,
    title: str = "",
    repo: Repo = None,
    as_json: Json = False,
) -> None:
    """List the blocks of shared text, print one, or write one."""
    _shelf(repo, as_json).block(slug, file, title)


@app.command()
def proposals(
    action: Annotated[Literal["merge", "reject"] | None, Argument()] = None,
    number: Annotated[int | None, Argument(metavar="N")] = None,
    repo: Repo = None,
    as_json: Json = False,
) -> None:
    """List agents' proposals for blocks, or decide one."""
    if action and number is None:
        raise BadInput(f"Say which proposal to {action}.", "`dera kb proposals` lists their numbers.")
    _shelf(repo, as_json).proposals(action or "", number)


@app.command()
def skills(
    action: Annotated[Literal["propose", "approve", "reject"] | None, Argument()] = None,
    name: Annotated[str, Argument()] = "",
    repo: Repo = None,
    as_json: Json = False,
) -> None:
    """List skills, have Vannevar propose some, or decide one."""
    if action in {"approve", "reject"} and not name:
        raise BadInput(f"Say which skill to {action}.", "`dera kb skills` lists their names.")
    _shelf(repo, as_json).skills(action or "", name)


def mcp(repo: Repo = None) -> None:
    """Serve the knowledge base and the board to your editor.

    It speaks MCP on standard input and output.
    """
    _shelf(repo, True).serve()


def _shelf(repo: Path | None, as_json: bool) -> "Shelf":
    open_database()
    from dera.cli.knowledge import Shelf

    return Shelf(repo or Path.cwd(), as_json=as_json)
