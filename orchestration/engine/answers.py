"""Answering a checkpoint. Every door comes here."""

from django.utils.translation import gettext as _

from orchestration import run_setup
from orchestration.engine import control, release
from orchestration.engine.advance import advance
from orchestration.engine.states import Actor, Refused, locked, move_session
from orchestration.models import Checkpoint, Session
from sdd.models import Task

Option = Checkpoint.Option


def answer(checkpoint: Checkpoint, option: str, *, by: Actor, comment: str = "", commit: str = "") -> None:
    """`commit` is the one that was shown to whoever answers, if they say."""
    release.may_answer(checkpoint, by)
    # Whoever retries has often just mended the settings.
    mended = None
    if option == Option.RETRY and not checkpoint.answer:
        mended = run_setup.reread(checkpoint.session)
    with locked(checkpoint.session_id) as session:
        checkpoint.refresh_from_db()
        facts = {"number": checkpoint.pk, "who": checkpoint.answered_by or "Dera", "answer": checkpoint.answer}
        if checkpoint.answer:
            raise Refused(_("Checkpoint %(number)s was already settled by %(who)s: %(answer)s.") % facts)
        if option not in checkpoint.offered:
            raise Refused(
                _("Checkpoint %(number)s takes one of: %(options)s.")
                % (facts | {"options": ", ".join(checkpoint.offered)})
            )
        if commit and commit != checkpoint.commit:
            raise Refused(_("Checkpoint %(number)s is about another commit than the one that you saw.") % facts)
        if option in {Option.REPLY, Option.REVISE, Option.FEATURE} and not comment.strip():
            raise Refused(_("That answer needs a comment, which says what you want."))
        if checkpoint.timed_out and session.status == Session.Status.PAUSED:
            move_session(session, Session.Status.RUNNING, "The run goes on.")
        release.settle(session, checkpoint, option, by, comment.strip())
        if mended:
            run_setup.apply(session, mended)
        if option == Option.ABORT:
            control.abort(session.pk, by)
        else:
            release.act_on(session, checkpoint)
            advance(session)


def settle_own(session: Session, task: Task, action: str, by: Actor, comment: str = "") -> bool:
    """Acting on a task that has a question of its own answers that question, and takes the same right."""
    checkpoint = task.checkpoints.filter(answer="").first()
    if checkpoint:
        release.may_answer(checkpoint, by)
        release.settle(session, checkpoint, action, by, comment)
    return checkpoint is not None
