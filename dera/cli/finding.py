"""Which run or task a command means."""

from pathlib import Path

from django.db.models import QuerySet

from orchestration.git.checkout import Checkout
from orchestration.models import Session
from sdd.errors import BadInput
from sdd.models import Task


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
    if number is not None:
        raise BadInput(f"There is no run {number}.", "Without --run, the repository's latest is meant.")
    raise BadInput(
        "Nothing has been run here yet.", "Start with `dera bob` or `dera run PLAN`, or name a run with --run."
    )


def find_task(session: Session, key: str) -> Task:
    if task := session.tasks.filter(key=key).first():
        return task
    raise BadInput(f"Run {session.pk} has no task {key}.", "`dera status` lists its tasks.")
