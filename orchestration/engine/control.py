"""What people do to a whole run: pause it, go on with it, end it."""

from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from orchestration.bob import cycle, surface
from orchestration.engine import leases, release, tasklist
from orchestration.engine.advance import advance
from orchestration.engine.states import Actor, Refused, locked, move, move_session, note_decision, revive
from orchestration.models import Checkpoint, Pause, Session
from sdd.models import FINAL, Phase, Status, Story, Task

BEFORE_THE_END = {Phase.PREPARE, Phase.PLANNING, Phase.DOCUMENTS, Phase.VALIDATION, Phase.REDRAFT, Phase.DEVELOPMENT}


def pause(session_id: int, by: Actor) -> None:
    with locked(session_id) as session:
        if session.status in Session.ACTIVE:
            note_decision(session, by, "pause the run")
            leases.take(session.attempts)
            move_session(session, Session.Status.PAUSED, f"Paused. `{session.command}` goes on from here.")


def resume(session_id: int, by: Actor) -> None:
    with locked(session_id) as session:
        if session.status == Session.Status.PAUSED:
            note_decision(session, by, "resume the run")
            move_session(session, Session.Status.RUNNING, "The run goes on.")
        # A person who goes on has perhaps changed the agent or the account. Finding the limit again costs nothing.
        Pause.objects.all().delete()
        session.tasks.exclude(not_before=None).update(not_before=None)
        session.epic.stories.update(not_before=None)
        advance(session)


def abort(session_id: int, by: Actor) -> None:
    with locked(session_id) as session:
        if session.status not in Session.UNFINISHED:
            return
        note_decision(session, by, "abort the run")
        leases.take(session.attempts)
        ended = {"waits_for": "", "not_before": None}
        for task in session.tasks.exclude(status__in=FINAL):
            move(session, task, "cancelled", status=Status.CANCELLED, **ended)
        for story in session.epic.stories.exclude(status__in=FINAL):
            if story.joined:
                move(session, story, "Done.", status=Status.DONE, **ended)
            else:
                cycle.shelve(session, story, Status.CANCELLED)
                move(session, story, "Cancelled.", status=Status.CANCELLED, **ended)
        session.checkpoints.filter(answer="").update(answer="withdrawn", answered_at=timezone.now())
        move_session(session, Session.Status.ABORTED, f"Aborted by {by}.")


def is_closed(session: Session) -> bool:
    epic = session.epic
    newer = epic.project.epics.filter(source=epic.source, tag=epic.tag, pk__gt=epic.pk)
    return session.status == Session.Status.ABORTED or (bool(epic.source) and newer.exists())


def confirm_push(session_id: int, by: Actor) -> None:
    """`--push` on a run that has begun, or ended."""
    with locked(session_id) as session:
        trunk, asked = session.trunk, session.checkpoints.filter(answer="", key=Phase.PUSH).first()
        if asked and asked.grants == [surface.FIRST_PUSH]:
            release.may_answer(asked, by)
            release.settle(session, asked, Checkpoint.Option.GO, by, "")
            release.act_on(session, asked)
        session.push = Session.Push.YES
        session.save(update_fields=["push"])
        if trunk.status == Status.DONE and session.pushed != trunk.head:
            revive(session, trunk, status=Status.RUNNING, phase=Phase.DELIVER)
            move_session(session, Session.Status.RUNNING, "The run goes on.")
        advance(session)


def restart_story(session_id: int, by: Actor) -> None:
    """Begin again each story that is under way. Its commits stay in Dera's clone."""
    with locked(session_id) as session:
        stories = session.stories.filter(joined=False).exclude(started_at=None).exclude(status__in=FINAL)
        if session.status not in Session.UNFINISHED or not stories:
            raise Refused(_("No story is under way, so there is none to restart."))
        for story in stories:
            settle_questions(session, story, "restart", by)
            note_decision(session, by, f"restart {story.key}", commit=story.head, restarted=story.pk)
            leases.take(story.attempts)
            cycle.start_over(session, story)
        move_session(session, Session.Status.RUNNING, "The run goes on.")
        advance(session)


def discard(session_id: int, by: Actor) -> None:
    abort(session_id, by)
    Session.objects.filter(pk=session_id).update(archived=True)


def explain(session_id: int, by: Actor, on: bool) -> None:
    """Educational mode, for this run."""
    with locked(session_id) as session:
        session.educational = on
        session.save(update_fields=["educational"])
        note_decision(session, by, f"educational mode {'on' if on else 'off'}")


def reopen(session: Session, story: Story, by: Actor) -> None:
    """Bring a story that has not joined back to its tasks, since it has one more. The caller holds the lock.

    That makes a question about the finished whole moot, so it takes the right to answer that question.
    """
    if is_closed(session):
        raise Refused(_("This run was aborted or replaced. Start a fresh one."))
    if story.key:
        reopen(session, session.trunk, by)
        if story.status in FINAL:
            cycle.take_back(session, story)
            return
    if story.status not in FINAL and story.phase in BEFORE_THE_END:
        return
    settle_questions(session, story, "reopen", by)
    leases.take(story.attempts)
    prepared = story.key or story.attempts.filter(phase=Phase.PREPARE).exists()
    fresh: dict[str, Any] = {"proven": [], "waits_for": "", "errors": 0, "not_before": None}
    revive(session, story, status=Status.RUNNING, phase=Phase.DEVELOPMENT if prepared else Phase.PREPARE, **fresh)
    if session.status not in Session.UNFINISHED:
        move_session(session, Session.Status.RUNNING, "The run goes on.")


def add_task(session: Session, story: Story, by: Actor, stem: str, **fields: object) -> Task:
    reopen(session, story, by)
    return tasklist.append(session, story, stem, **fields)


def settle_questions(session: Session, story: Story, action: str, by: Actor) -> None:
    """Of those that are this story's alone. One that others wait for too is withdrawn once none does."""
    for checkpoint in story.checkpoints.filter(answer=""):
        others = [session.tasks.exclude(story=story), session.epic.stories.exclude(pk=story.pk)]
        if not any(work.filter(waits_for=checkpoint.key).exists() for work in others):
            release.may_answer(checkpoint, by)
            release.settle(session, checkpoint, action, by, "")
