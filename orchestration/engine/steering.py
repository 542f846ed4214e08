"""What people do to single tasks. None of it can land anything: only the gates do."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import Max
from django.utils.translation import gettext as _

from orchestration.engine import answers, control, leases, release
from orchestration.engine.advance import advance
from orchestration.engine.feedback import Feedback
from orchestration.engine.states import Actor, Refused, locked, move, note_decision, revive
from orchestration.models import Checkpoint, Pause, Session
from sdd.graph import dependants
from sdd.models import EDITING, FINAL, QUEUE_ORDER, Phase, Status, Task
from sdd.plan import Mark

PERSON = "a person"


def offered(task: Task, session: Session) -> list[str]:
    """The actions that would work on this task now."""
    if session.status == Session.Status.ABORTED or task.mark != Mark.OPEN:
        return []
    if task.role:  # A planning step is skipped at its checkpoint, and its result is revised at the plan's.
        return [] if task.status in FINAL else [action for action in _usual(task) if action != "cancel"]
    if task.status in {Status.SKIPPED, Status.CANCELLED} and task.story.joined:
        return []
    return _usual(task)


def _usual(task: Task) -> list[str]:
    actions: dict[str, list[str]] = {
        Status.PENDING: ["message", "pause", "cancel"],
        Status.RUNNING: ["message", "pause", "retry", "cancel"],
        Status.PAUSED: ["message", "resume", "cancel"],
        Status.WAITING: ["message", "retry", "cancel"],
        Status.BLOCKED: ["message", "retry", "cancel"],
        Status.DONE: ["message"],
    }
    return actions.get(task.status, ["retry"])


def pause(task: Task, by: Actor) -> None:
    with _steering(task, "pause", by) as session:
        leases.take(task.attempts)
        move(session, task, "paused", status=Status.PAUSED, not_before=None)


def resume(task: Task, by: Actor) -> None:
    with _steering(task, "resume", by) as session:
        move(session, task, "resumed", status=Status.PENDING)


def cancel(task: Task, by: Actor) -> None:
    """Its edits are kept, and its dependants are skipped, until it is retried."""
    with _steering(task, "cancel", by) as session:
        answers.settle_own(session, task, "cancel", by)
        release.leave_out(session, task, Status.CANCELLED, with_dependants=True)


def retry(task: Task, by: Actor) -> None:
    """Run its present phase again; or take it back into the run, with the dependants that went with it."""
    if checkpoint := Checkpoint.objects.filter(
        session__epic__stories=task.story_id, key=task.waits_for, answer=""
    ).first():
        answers.answer(checkpoint, Checkpoint.Option.RETRY, by=by)
        return
    with _steering(task, "retry", by) as session:
        leases.take(task.attempts)
        if task.status in FINAL:
            _take_back(session, task, by)
        else:
            if task.not_before:
                Pause.objects.all().delete()
            move(session, task, f"{task.phase} starts again", not_before=None)


def message(task: Task, by: Actor, text: str) -> Task:
    """A correction that a person asks for, which is not one of the three. Gives the task that will make it."""
    with _steering(task, "message", by, text) as session:
        if task.status == Status.DONE:
            return control.add_task(
                session,
                session.trunk if task.story.joined else task.story,
                by,
                f"{task.key[:150]}-change",
                title=f"Change {task.key}: {task.title}",
                objective=f"Task {task.key} has landed as {task.commit}. A person asks for this change:\n\n{text}",
                criteria=["The change that the person asks for is made."],
                agent=task.agent,
                optional=True,
            )
        fields: dict[str, object] = {"guidance": f"{task.guidance}\n\n{text}".strip()}
        if task.phase not in [*EDITING, Phase.PLAN]:
            fields |= {"phase": Phase.FIX, "feedback": Feedback(gate=PERSON, asked=True).model_dump()}
        elif task.status == Status.BLOCKED:
            fields["feedback"] = task.feedback | {"asked": True}
        key = task.waits_for  # The executor is free to write the tests whose absence holds it.
        if answers.settle_own(session, task, "message", by, text) or key == Checkpoint.Kind.NO_TESTS:
            fields |= {"status": Status.PENDING, "waits_for": "", "blocked_by": "", "errors": 0}
        leases.take(task.attempts)  # An executor at work is interrupted, and goes on with the message.
        move(session, task, f"{by} asked for a change", **fields)
        release.withdraw_if_moot(session, key)
        return task


def prioritise(task: Task, by: Actor, before: Task | None, first: bool = False) -> None:
    """Put a queued task first, just ahead of another, or last. Dependencies and shared files still hold it."""
    with transaction.atomic():
        queued = Task.objects.filter(status__in=[Status.PENDING, Status.PAUSED], revision=0)
        order = list(queued.order_by(*QUEUE_ORDER).values_list("pk", flat=True))
        if task.pk not in order or (before and before.pk not in order):
            raise Refused(_("Only queued tasks can be reordered."))
        if before == task:
            return
        order.remove(task.pk)
        ahead = [*order[: 0 if first else order.index(before.pk) if before else None], task.pk]
        top = queued.exclude(pk__in=ahead).aggregate(top=Max("priority", default=0))["top"] + len(ahead)
        Task.objects.bulk_update([Task(pk=pk, priority=top - n) for n, pk in enumerate(ahead)], ["priority"], 500)
    note_decision(task.story.epic.session, by, "reorder", task)


def _take_back(session: Session, task: Task, by: Actor) -> None:
    tasks = task.story.tasks
    graph = dict(tasks.exclude(status=Status.DONE).values_list("key", "depends_on"))
    out = tasks.filter(status__in=[Status.SKIPPED, Status.CANCELLED]).exclude(mark=Mark.CANCELLED)
    whole_story = task.story.key and task.story.status in FINAL
    if not whole_story and (missing := list(out.filter(key__in=task.depends_on).values_list("key", flat=True))):
        raise Refused(_("Retry what it depends on first: %(tasks)s.") % {"tasks": ", ".join(missing)})
    story = task.story
    if left_out := session.stories.filter(key__in=story.depends_on, status__in=FINAL, joined=False).first():
        raise Refused(_("Retry what it depends on first: %(tasks)s.") % {"tasks": left_out.key})
    control.reopen(session, story, by)
    returning = {
        task.key,
        *out.filter(status=Status.SKIPPED, mark=Mark.OPEN, key__in=dependants(graph, [task.key])).values_list(
            "key", flat=True
        ),
    }
    returning -= dependants(graph, out.exclude(key__in=returning).values_list("key", flat=True)) - {task.key}
    for each in out.filter(key__in=returning):
        limit = max(each.correction_limit, each.corrections + 1)
        revive(session, each, status=Status.PENDING, errors=0, repairs=0, blocked_by="", correction_limit=limit)


@contextmanager
def _steering(task: Task, action: str, by: Actor, comment: str = "") -> Iterator[Session]:
    with locked(task.story.epic.session.pk) as session:
        task.refresh_from_db()
        task.story.refresh_from_db()
        if action not in offered(task, session):
            facts = {"task": task.key, "status": task.get_status_display().lower()}
            raise Refused(_("That cannot be done to %(task)s now: it is %(status)s.") % facts)
        note_decision(session, by, action, task, comment=comment)
        yield session
        advance(session)
