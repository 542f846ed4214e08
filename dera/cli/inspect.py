"""Commands that only read."""

from pathlib import Path

from rich.console import Console

from dera.cli.asking import describe
from dera.cli.finding import find_run, runs_here
from dera.cli.panel import panel
from dera.launcher.stack import running_url
from dera.terminal import put, put_json
from orchestration import summary
from orchestration.models import Session


def status(repo: Path | None, number: int | None, *, as_json: bool) -> None:
    url = running_url()
    if number is None and not runs_here(repo).exists():
        if as_json:
            put_json({"status": "idle", "server": url or None, "tasks": []})
        else:
            put("Nothing has been run here yet.")
        return
    session = find_run(repo, number)
    if as_json:
        put_json(summary.as_json(summary.summarise(session)) | {"server": url or None})
        return
    footer = f"Run {session.pk}, on {session.epic.branch} in {session.epic.project.path}. "
    footer += f"The server is at {url}." if url else "No server is running."
    if session.status == Session.Status.PAUSED or (session.status in Session.UNFINISHED and not url):
        footer += f" `{session.command}` goes on with this run."
    Console().print(panel(session, footer))
    for checkpoint in session.checkpoints.filter(answer=""):
        put(f"\n{describe(checkpoint)}")


def report(repo: Path | None, number: int | None, *, as_json: bool) -> None:
    facts = summary.summarise(find_run(repo, number))
    if as_json:
        put_json(summary.as_json(facts))
    else:
        put(summary.markdown(facts).rstrip())
