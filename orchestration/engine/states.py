"""The one place where statuses change. Each change writes its event in the same transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.db import connection, transaction
from django.utils import timezone

from orchestration.announce import announce
from orchestration.models import Event, Session
from sdd.models import FINAL, Status, Story, Task

GLOBAL_LOCK = 0xDE7A


class IllegalMove(Exception):
    pass


class Refused(Exception):
    """What was asked for was not done. The message says why."""


@dataclass(frozen=True)
class Actor:
    name: str
    may_answer: bool = True
    is_token: bool = False

    def __str__(self) -> str:
        return f"token {self.name}" if self.is_token else self.name


@contextmanager
def locked(session_id: int) -> Iterator[Session]:
    """A transaction in which nothing else changes this session. No process is ever started inside one."""
    with transaction.atomic():
        # Without the key, so that an event which names this session can be written meanwhile, and not deadlock.
        sessions = Session.objects.select_for_update(of=["self"], no_key=True)
        yield sessions.select_related("epic__project").get(pk=session_id)


def one_at_a_time() -> None:
    """No other transaction that calls this goes on until the caller's has ended. SQLite's are like that already."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [GLOBAL_LOCK])


def tell(session: Session, kind: str, message: str, task: Task | None = None, actor: str = "", /, **data: Any) -> None:
    text = f"{task.key}: {message}" if task else message
    with transaction.atomic(savepoint=False):
        one_at_a_time()  # Events commit in the order of their numbers, or a reader who is past one would never see it.
        Event.objects.create(session=session, task=task, kind=kind, message=text, actor=actor, data=data)
        transaction.on_commit(announce)


def note_decision(session: Session, by: Actor, what: str, task: Task | None = None, **data: Any) -> None:
    """For the audit trail: who decided what, on which commit."""
    data["commit"] = data.get("commit") or (task and task.commit) or session.trunk.head
    tell(session, "decision", f"{by}: {what}", task, str(by), decision=what, **data)


def move(session: Session, work: Task | Story, message: str, **fields: Any) -> None:
    """Change a task or story that still stands where the caller saw it, and has not ended."""
    if work.status in FINAL:
        raise IllegalMove(f"{work} has ended")
    _change(session, work, message, fields)


def revive(session: Session, work: Task | Story, message: str = "taken up again", /, **fields: Any) -> None:
    """Take something that has ended back into the run. What is on the epic's branch stays there."""
    story = work.story if isinstance(work, Task) else work
    if story.joined or (isinstance(work, Task) and work.status == Status.DONE and not work.role and not story.key):
        raise IllegalMove(f"{work} has landed")
    _change(session, work, message, fields)


def _change(session: Session, work: Task | Story, message: str, fields: dict[str, Any]) -> None:
    fields["updated_at"] = timezone.now()
    if not type(work).objects.filter(pk=work.pk, status=work.status, phase=work.phase).update(**fields):
        raise IllegalMove(f"{work} is no longer {work.status} in {work.phase}")
    for name, value in fields.items():
        setattr(work, name, value)
    task = work if isinstance(work, Task) else None
    executor = (work.agent if isinstance(work, Task) else work.executor) or session.agent or "dev"
    if isinstance(work, Story) and work.key:
        message = f"{work.key}: {message}"
    place = {"status": work.status, "phase": work.phase, "story": str(task.story_id if task else work.pk)}
    tell(session, "task" if task else "story", message, task, **place, executor=executor)


def move_session(session: Session, status: Session.Status, message: str) -> None:
    if session.status == status:
        return
    if session.status == Session.Status.ABORTED:
        raise IllegalMove(f"{session} has ended")
    session.status, session.ended_at = status, None if status in Session.UNFINISHED else timezone.now()
    session.save(update_fields=["status", "ended_at"])
    tell(session, "session", message, status=status)
