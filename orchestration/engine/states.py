"""The one place where statuses change. Each change writes its event in the same transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.utils import timezone

from orchestration.models import Event, Session
from sdd.models import FINAL, Story, Task


class IllegalMove(Exception):
    pass


@contextmanager
def locked(session_id: int) -> Iterator[Session]:
    """A transaction in which nothing else changes this session. No process is ever started inside one."""
    with transaction.atomic():
        yield Session.objects.select_for_update(of=["self"]).select_related("epic__project").get(pk=session_id)


def tell(session: Session, kind: str, message: str, task: Task | None = None, **data: Any) -> None:
    text = f"{task.key}: {message}" if task else message
    Event.objects.create(session=session, task=task, kind=kind, message=text, data=data)


def move(session: Session, work: Task | Story, message: str, **fields: Any) -> None:
    """Change a task or story that still stands where the caller saw it, and has not ended."""
    unmoved = type(work).objects.filter(pk=work.pk, status=work.status, phase=work.phase)
    if work.status in FINAL or not unmoved.update(**fields):
        raise IllegalMove(f"{work} is no longer {work.status} in {work.phase}")
    for name, value in fields.items():
        setattr(work, name, value)
    task = work if isinstance(work, Task) else None
    tell(session, "task" if task else "story", message, task, status=work.status, phase=work.phase)


def move_session(session: Session, status: Session.Status, message: str) -> None:
    if session.status == status:
        return
    if session.status not in Session.UNFINISHED:
        raise IllegalMove(f"{session} has ended")
    session.status, session.ended_at = status, None if status in Session.UNFINISHED else timezone.now()
    session.save(update_fields=["status", "ended_at"])
    tell(session, "session", message, status=status)
