"""Which run a command means, and ending one."""

import getpass
from pathlib import Path

from django.db.models import QuerySet

from dera.cli.terminal import say
from orchestration.engine import control
from orchestration.engine.states import Actor
from orchestration.git.checkout import Checkout
from orchestration.models import Session
from sdd.errors import BadInput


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


def abort(repo: Path | None, number: int | None) -> None:
    session = find_run(repo, number)
    if session.status not in Session.UNFINISHED:
        raise BadInput(f"{session} has already ended: {session.status}.", "Name another with --run.")
    control.abort(session.pk, operator())
    say(f"{session} is aborted. What has landed stays on {session.epic.branch}, and unlanded work is kept.")
