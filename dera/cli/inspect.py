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
        put_json({"status": "idle", "server": url or None, "tasks": []}) if as_json else put(
            "Nothing has been run here yet."
        )
        return
    session = find_run(repo, number)
    if as_json:
        put_json(summary.as_json(summary.summarise(session)) | {"server": url or None})
        return
    stalled = f" `{session.command}` goes on with this run." * (session.status in Session.UNFINISHED)
    paused = session.status == Session.Status.PAUSED
    server = f"The server is at {url}.{stalled * paused}" if url else f"No server is running.{stalled}"
    Console().print(
        panel(session, f"Run {session.pk}, on {session.epic.branch} in {session.epic.project.path}. {server}")
    )
    for checkpoint in session.checkpoints.filter(answer=""):
        put(f"\n{describe(checkpoint)}")


def report(repo: Path | None, number: int | None, *, as_json: bool) -> None:
    session = find_run(repo, number)
    if as_json:
        put_json(summary.as_json(summary.summarise(session)))
    else:
        put(summary.markdown(summary.summarise(session)).rstrip())
