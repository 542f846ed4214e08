"""Answering a checkpoint. The admin and the command line both come here."""

from itertools import count
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from orchestration import setup
from orchestration.engine import control
from orchestration.engine.advance import advance
from orchestration.engine.states import Actor, Refused, locked, move, note_decision, tell
from orchestration.models import Agent, Checkpoint, Session
from sdd.gates import MAX_CORRECTIONS
from sdd.graph import dependants
from sdd.models import FINAL, Phase, Status, Story, Task

Kind, Option = Checkpoint.Kind, Checkpoint.Option


class NotAllowed(Refused):
    pass


def answer(checkpoint: Checkpoint, option: str, *, by: Actor, comment: str = "", commit: str = "") -> None:
    """`commit` is the one that was shown to whoever answers, if they say."""
    _may_answer(checkpoint, by)
    # Whoever retries has often just mended the settings.
    mended = None
    if option == Option.RETRY and not checkpoint.answer:
        mended = setup.reread(checkpoint.session, Agent.for_checkout(checkpoint.session.checkout.path))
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
        _settle(session, checkpoint, option, by, comment.strip())
        if mended:
            setup.apply(session, mended)
        if option == Option.ABORT:
            control.abort(session.pk, by)
        elif checkpoint.task and option in {Option.SKIP, Option.SKIP_ALONE}:
            leave_out(session, checkpoint.task, Status.SKIPPED, with_dependants=option == Option.SKIP)
            advance(session)
        else:
            _release(session, checkpoint)
            advance(session)


def settle_own(session: Session, task: Task, action: str, by: Actor, comment: str = "") -> bool:
    """Acting on a task that has a question of its own answers that question, and takes the same right."""
    checkpoint = task.checkpoints.filter(answer="").first()
    if checkpoint:
        _may_answer(checkpoint, by)
        _settle(session, checkpoint, action, by, comment)
    return checkpoint is not None


def reopen(session: Session, by: Actor) -> None:
    """More work makes a question about the finished whole moot, so it takes the right to answer that question."""
    story = session.story
    if story.phase not in {Phase.PREPARE, Phase.DEVELOPMENT}:
        for checkpoint in session.checkpoints.filter(answer=""):
            _may_answer(checkpoint, by)
            _settle(session, checkpoint, "reopen", by, "")
    control.reopen(session)


def _may_answer(checkpoint: Checkpoint, by: Actor) -> None:
    if not by.may_answer:
        raise NotAllowed(_("This would answer a checkpoint, which you may not do."))
    if by.is_token and checkpoint.kind == Kind.DESTRUCTIVE:
        raise NotAllowed(_("Only a person can answer a destructive action (C005)."))


def _settle(session: Session, checkpoint: Checkpoint, option: str, by: Actor, comment: str) -> None:
    checkpoint.answer, checkpoint.comment = option, comment
    checkpoint.answered_by, checkpoint.answered_at = str(by), timezone.now()
    checkpoint.save()
    about = {"checkpoint": checkpoint.pk, "commit": checkpoint.commit, "comment": comment}
    note_decision(session, by, f"{option} at checkpoint {checkpoint.pk}", checkpoint.task, **about)


def withdraw(session: Session, key: str, why: str) -> None:
    """Close a question that events have answered."""
    if checkpoint := session.checkpoints.filter(key=key, answer="").first():
        checkpoint.answer, checkpoint.answered_at = "withdrawn", timezone.now()
        checkpoint.save()
        tell(session, "answer", f"Checkpoint {checkpoint.pk} is withdrawn: {why}", checkpoint=checkpoint.pk)
        _release(session, checkpoint)


def _release(session: Session, checkpoint: Checkpoint) -> None:
    story = session.story
    if checkpoint.answer == Option.ACCEPT:
        session.waived |= checkpoint.waives
        session.unconfined |= checkpoint.kind == Kind.SANDBOX
        session.push &= checkpoint.key != Phase.PUSH
        session.save(update_fields=["waived", "unconfined", "push"])
    for task in story.tasks.filter(waits_for=checkpoint.key):
        fields: dict[str, Any] = {"guidance": f"{task.guidance}\n{checkpoint.comment}".strip()}
        if task.status == Status.BLOCKED and checkpoint.answer == Option.ACCEPT:
            fields |= {"may_be_empty": True, "phase": Phase.CHECK}
        elif task.status == Status.BLOCKED and task.phase == Phase.FIX:
            fields |= {"corrections": task.corrections + 1, "correction_limit": task.corrections + MAX_CORRECTIONS}
        elif task.status == Status.BLOCKED:
            fields["repairs"] = 1
        move(session, task, "released", status=Status.PENDING, waits_for="", blocked_by="", errors=0, **fields)
    if story.waits_for == checkpoint.key:
        phase = _next_phase(session, story, checkpoint)
        move(session, story, "Released.", status=Status.RUNNING, waits_for="", errors=0, phase=phase)


def _next_phase(session: Session, story: Story, checkpoint: Checkpoint) -> str:
    if checkpoint.kind == Kind.COMPLETION and checkpoint.answer == Option.RETRY:
        _append_fix(session, story, checkpoint)
        return Phase.DEVELOPMENT
    if checkpoint.answer == Option.RETRY or checkpoint.kind == Kind.SANDBOX:
        return story.phase
    after: dict[str, str] = {
        Phase.PREPARE: Phase.DEVELOPMENT,
        Phase.QUALITY_GATE: Phase.RECORD,
        Phase.RECORD: Phase.DELIVER,
        Phase.PUSH: Phase.DELIVER,
    }
    return after.get(story.phase, story.phase)


def _append_fix(session: Session, story: Story, checkpoint: Checkpoint) -> None:
    append_task(
        session,
        story,
        "completion-fix",
        title="Meet the plan's completion criteria",
        objective="Every task of the plan has landed, but the final review found the problems below. Mend them.",
        description="\n".join(f"- {problem}" for problem in checkpoint.problems),
        criteria=["Each problem in the description is mended."],
        guidance=checkpoint.comment,
    )


def append_task(session: Session, story: Story, stem: str, **fields: Any) -> Task:
    """A task that the plan does not have. It goes through the gates like any other."""
    taken = set(story.tasks.filter(key__startswith=stem).values_list("key", flat=True))
    key = next(key for number in count(1) if (key := f"{stem}-{number}") not in taken)
    task = story.tasks.create(key=key, **{"phase": Phase.DEVELOP} | fields)
    move(session, task, "added")
    return task


def leave_out(session: Session, task: Task, status: Status, *, with_dependants: bool) -> None:
    tasks = task.story.tasks.exclude(status__in=FINAL)
    graph = dict(tasks.values_list("key", "depends_on")) if with_dependants else {}
    leaving = [
        (task, status),
        *((other, Status.SKIPPED) for other in tasks.filter(key__in=dependants(graph, [task.key]))),
    ]
    keys = {each.waits_for for each, _ in leaving}
    for each, new in leaving:
        control.take_leases(each.attempts)
        move(
            session,
            each,
            new.value if each is task else f"skipped with {task.key}",
            status=new,
            waits_for="",
            not_before=None,
        )
    for key in keys:
        withdraw_if_moot(session, key)


def withdraw_if_moot(session: Session, key: str) -> None:
    story = session.story
    if key and story.waits_for != key and not story.tasks.filter(waits_for=key).exists():
        withdraw(session, key, "nothing waits for it any more.")
