"""The commands that follow and steer a run."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from dera.cli.options import Json, Repo, open_database

app = typer.Typer()
Run = Annotated[int | None, Option("--run", help="The run's number. By default, the repository's latest.", metavar="N")]


@app.command()
def status(
    repo: Repo = None,
    number: Run = None,
    watch: Annotated[bool, Option("--watch", "-w", help="Show what Bob is doing, every second, until Ctrl-C.")] = False,
    detailed: Annotated[
        bool, Option("--detailed", help="With --watch: each agent, why it runs and what is next.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show where a run stands, and why each task waits."""
    open_database()
    from dera.cli import inspect, watching

    if watch or detailed:
        watching.watch(detailed=detailed, as_json=as_json, once=not watch)
    else:
        inspect.status(repo, number, as_json=as_json)


@app.command()
def answer(
    checkpoint: Annotated[str, Argument(help="A checkpoint, such as c3, or its task's id.")] = "",
    option: Annotated[str, Argument(help="One of the options that it offers.")] = "",
    comment: Annotated[
        str, Option("--comment", "-m", help="Your guidance or reply, for the agents.", metavar="TEXT")
    ] = "",
    as_json: Json = False,
) -> None:
    """Answer a checkpoint, or list those that are open."""
    open_database()
    from dera.cli import asking

    asking.answer(checkpoint, option, comment, as_json=as_json)


@app.command()
def logs(
    task: Annotated[str, Argument(help="A task's id.")] = "",
    follow: Annotated[bool, Option("--follow", "-f", help="Go on printing until it ends.")] = False,
    repo: Repo = None,
    number: Run = None,
) -> None:
    """Print a run's events, or one task's transcripts and check output."""
    open_database()
    from dera.cli import tail

    tail.show(repo, number, task, follow=follow)


@app.command()
def report(repo: Repo = None, number: Run = None, as_json: Json = False) -> None:
    """Print a run's report in Markdown, with each task's evidence."""
    open_database()
    from dera.cli import inspect

    inspect.report(repo, number, as_json=as_json)


@app.command()
def documents(
    name: Annotated[str, Argument(help="A document's path or label, or a story's id.")] = "",
    edit: Annotated[bool, Option("--edit", help="Open it in $EDITOR. Emptying a story removes it.")] = False,
    file: Annotated[Path | None, Option(help="Replace it with this file's text.", metavar="PATH")] = None,
    repo: Repo = None,
    number: Run = None,
    as_json: Json = False,
) -> None:
    """List, read or edit what Bob's planning wrote."""
    open_database()
    from dera.cli import papers

    papers.run(repo, number, name, edit=edit, file=file, as_json=as_json)


@app.command("task")
def steer(
    action: Literal["pause", "resume", "retry", "cancel", "message"],
    task: Annotated[str, Argument(help="Its id.")],
    text: Annotated[str, Argument(help="For a message: the change that you ask for.")] = "",
    repo: Repo = None,
    number: Run = None,
) -> None:
    """Pause, resume, retry or cancel a task, or send it a message."""
    open_database()
    from dera.cli import runs

    runs.steer(repo, number, action, task, text)


@app.command()
def attach(task: Annotated[str, Argument(help="Its id.")], repo: Repo = None, number: Run = None) -> None:
    """Take over a task's agent conversation in this terminal."""
    open_database()
    from dera.cli import runs

    runs.attach(repo, number, task)


@app.command()
def abort(repo: Repo = None, number: Run = None) -> None:
    """End a run. What has landed stays on its branch."""
    open_database()
    from dera.cli import runs

    runs.abort(repo, number)
