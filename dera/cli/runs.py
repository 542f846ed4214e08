"""Steering a run and its tasks."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dera.cli.finding import find_run, find_task
from dera.launcher.stack import running_url
from dera.terminal import say
from orchestration.engine import control, steering
from orchestration.engine.states import Actor, Refused
from orchestration.git.run import GitError
from orchestration.models import Session
from sdd.errors import BadInput
from sdd.text import printable

ACTIONS = {"pause": steering.pause, "resume": steering.resume, "retry": steering.retry, "cancel": steering.cancel}


def operator() -> Actor:
    return Actor(getpass.getuser())


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise BadInput(str(refusal), "`dera status` shows where things stand.") from None
    except GitError as error:
        raise BadInput(str(error), "Mend what git reports, and run this again.") from None


def steer(repo: Path | None, number: int | None, action: str, key: str, text: str) -> None:
    session = find_run(repo, number)
    task = find_task(session, key)
    text = printable(text).strip()
    if bool(text) != (action == "message"):
        raise BadInput(
            "A message takes a text, and nothing else does.", 'For example: dera task message T2 "Rename it"'
        )
    with refusals():
        if action == "message":
            task = steering.message(task, operator(), text)
        else:
            ACTIONS[action](task, operator())
    task.refresh_from_db()
    say(f"{task.key} is {task.status}.{_how_to_go_on(session)}")


def attach(repo: Path | None, number: int | None, key: str) -> None:
    from orchestration.attach import attach as take_over  # It loads every phase, which other commands do without.

    session = find_run(repo, number)
    task = find_task(session, key)
    say(f"{task.key} is yours until you exit. What you leave goes through the checks, QA and review.")
    with refusals():
        changed = take_over(task, operator())
    told = "Your changes go to the checks." if changed else "Nothing changed, so it goes on as before."
    say(told + _how_to_go_on(session))


def abort(repo: Path | None, number: int | None) -> None:
    session = find_run(repo, number)
    if session.status not in Session.UNFINISHED:
        raise BadInput(f"{session} has already ended: {session.status}.", "Name another with --run.")
    control.abort(session.pk, operator())
    say(f"{session} is aborted. What has landed stays on {session.epic.branch}, and unlanded work is kept.")


def _how_to_go_on(session: Session) -> str:
    return "" if running_url() else f" To go on: {session.command}"
