"""What people do to a whole run: pause it, go on with it, end it."""

from django.utils import timezone

from orchestration.engine.advance import advance
from orchestration.engine.states import locked, move, move_session
from orchestration.models import LIVE, Attempt, Session
from sdd.models import FINAL, Phase, Status, Task


def pause(session_id: int) -> None:
    with locked(session_id) as session:
        if session.status == Session.Status.RUNNING:
            _take_leases(session)
            move_session(session, Session.Status.PAUSED, "Paused. The same `dera run` goes on from here.")


def resume(session_id: int) -> None:
    with locked(session_id) as session:
        if session.status == Session.Status.PAUSED:
            move_session(session, Session.Status.RUNNING, "The run goes on.")
        # A person who goes on has perhaps changed the agent or the account. Finding the limit again costs nothing.
        Task.objects.filter(story__epic=session.epic).exclude(not_before=None).update(not_before=None)
        session.epic.stories.update(not_before=None)
        advance(session)


def abort(session_id: int, why: str) -> None:
    with locked(session_id) as session:
        if session.status not in Session.UNFINISHED:
            return
        _take_leases(session)
        story = session.story
        for task in story.tasks.exclude(status__in=FINAL):
            move(session, task, "cancelled", status=Status.CANCELLED, waits_for="", not_before=None)
        move(session, story, "Cancelled.", status=Status.CANCELLED, waits_for="", not_before=None)
        session.checkpoints.filter(answer="").update(answer="withdrawn", answered_at=timezone.now())
        move_session(session, Session.Status.ABORTED, why)


def _take_leases(session: Session) -> None:
    """Each runner then stops its agent and saves its edits. A delivery is left to finish: that work has landed."""
    attempts = session.attempts.filter(LIVE).exclude(phase=Phase.DELIVER)
    attempts.update(ended_at=timezone.now(), outcome=Attempt.Outcome.INTERRUPTED)
