"""What people do to a whole run: pause it, go on with it, end it."""

from django.db.models import Manager
from django.utils import timezone
from django.utils.translation import gettext as _

from orchestration.engine.advance import advance
from orchestration.engine.states import Actor, Refused, locked, move, move_session, note_decision, revive
from orchestration.models import LIVE, Attempt, Session
from sdd.models import FINAL, Phase, Status, Task


def pause(session_id: int, by: Actor) -> None:
    with locked(session_id) as session:
        if session.status in Session.ACTIVE:
            note_decision(session, by, "pause the run")
            take_leases(session.attempts)
            move_session(session, Session.Status.PAUSED, "Paused. The same `dera run` goes on from here.")


def resume(session_id: int, by: Actor) -> None:
    with locked(session_id) as session:
        if session.status == Session.Status.PAUSED:
            note_decision(session, by, "resume the run")
            move_session(session, Session.Status.RUNNING, "The run goes on.")
        # A person who goes on has perhaps changed the agent or the account. Finding the limit again costs nothing.
        Task.objects.filter(story__epic=session.epic).exclude(not_before=None).update(not_before=None)
        session.epic.stories.update(not_before=None)
        advance(session)


def abort(session_id: int, by: Actor) -> None:
    with locked(session_id) as session:
        if session.status not in Session.UNFINISHED:
            return
        note_decision(session, by, "abort the run")
        take_leases(session.attempts)
        story = session.story
        for task in story.tasks.exclude(status__in=FINAL):
            move(session, task, "cancelled", status=Status.CANCELLED, waits_for="", not_before=None)
        move(session, story, "Cancelled.", status=Status.CANCELLED, waits_for="", not_before=None)
        session.checkpoints.filter(answer="").update(answer="withdrawn", answered_at=timezone.now())
        move_session(session, Session.Status.ABORTED, f"Aborted by {by}.")


def is_closed(session: Session) -> bool:
    epic = session.epic
    newer = epic.project.epics.filter(source=epic.source, tag=epic.tag, pk__gt=epic.pk)
    return session.status == Session.Status.ABORTED or newer.exists()


def reopen(session: Session) -> None:
    """Bring a run back to its tasks, because it has one more to do. The caller holds its lock."""
    if is_closed(session):
        raise Refused(_("This run was aborted or replaced. Start a fresh one."))
    story = session.story
    if story.phase in {Phase.PREPARE, Phase.DEVELOPMENT}:
        return
    take_leases(session.attempts)
    phase = Phase.DEVELOPMENT if session.attempts.filter(phase=Phase.PREPARE).exists() else Phase.PREPARE
    revive(session, story, status=Status.RUNNING, phase=phase, proven=[], waits_for="", errors=0, not_before=None)
    session.push |= session.pushed
    session.save(update_fields=["push"])
    if session.status not in Session.UNFINISHED:
        move_session(session, Session.Status.RUNNING, "The run goes on.")


def take_leases(attempts: Manager[Attempt]) -> None:
    """Each runner then stops its agent and saves its edits. A delivery is left to finish: that work has landed."""
    live = attempts.filter(LIVE).exclude(phase=Phase.DELIVER)
    live.update(ended_at=timezone.now(), outcome=Attempt.Outcome.INTERRUPTED)
