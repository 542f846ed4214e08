"""Which run a command means, and steering it."""

import getpass
from pathlib import Path

from django.db.models import QuerySet

from dera.launcher.stack import running_url
from dera.terminal import say
from orchestration.engine import control, steering
from orchestration.engine.states import Actor, Refused
from orchestration.git.checkout import Checkout
from orchestration.models import Session
from sdd.errors import BadInput
from sdd.models import Task
from sdd.text import printable


def operator() -> Actor:
    return Actor(getpass.getuser())


def runs_here(repo: Path | None) -> QuerySet[Session]:
    """The repository's runs, or outside any repository, all of them."""
    try:
        return Session.objects.filter(epic__project__path=str(Checkout.containing(repo or Path.cwd()).path))
    except BadInput:
        if repo:
            raise
        return Session.objects.all()


def find_run(repo: Path | None, number: int | None) -> Session:
    runs = runs_here(repo) if number is None else Session.objects.filter(pk=number)
    if session := runs.select_related("epic__project").order_by("pk").last():
        return session
    raise BadInput("There is no such run here.", "Start one with `dera run PLAN`, or name one with --run.")


def find_task(session: Session, key: str) -> Task:
    if task := session.story.tasks.filter(key=key).first():
        return task
    raise BadInput(f"Run {session.pk} has no task {key}.", "`dera status` lists its tasks.")


def steer(repo: Path | None, number: int | None, action: str, key: str, text: str) -> None:
    session = find_run(repo, number)
    task, text = find_task(session, key), printable(text).strip()
    if bool(text) != (action == "message"):
        raise BadInput(
            "A message takes a text, and nothing else does.", 'For example: dera task message T2 "Rename it"'
        )
    try:
        task = getattr(steering, action)(task, operator(), *filter(None, [text])) or task
    except Refused as refusal:
        raise BadInput(str(refusal), "`dera status` shows where it stands.") from None
    task.refresh_from_db()
    say(f"{task.key} is {task.status}." + f" To go on: dera run {session.epic.source}" * (not running_url()))


def abort(repo: Path | None, number: int | None) -> None:
    session = find_run(repo, number)
    if session.status not in Session.UNFINISHED:
        raise BadInput(f"{session} has already ended: {session.status}.", "Name another with --run.")
    control.abort(session.pk, operator())
    say(f"{session} is aborted. What has landed stays on {session.epic.branch}, and unlanded work is kept.")
