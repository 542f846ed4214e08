"""Answering a checkpoint. The admin and the command line both come here."""

from typing import Any

from django.utils import timezone

from orchestration import setup
from orchestration.engine import control
from orchestration.engine.advance import advance
from orchestration.engine.states import locked, move, tell
from orchestration.models import Checkpoint, Session
from sdd.gates import MAX_CORRECTIONS
from sdd.graph import dependants
from sdd.models import FINAL, Phase, Status, Story, Task

Kind, Option = Checkpoint.Kind, Checkpoint.Option


class Refused(Exception):
    """The answer was not taken. The message says why."""


def answer(checkpoint: Checkpoint, option: str, *, by: str, comment: str = "") -> None:
    # Whoever retries has often just mended the settings.
    mended = setup.reread(checkpoint.session) if option == Option.RETRY and not checkpoint.answer else None
    with locked(checkpoint.session_id) as session:
        checkpoint.refresh_from_db()
        if checkpoint.answer:
            who = f" by {checkpoint.answered_by}" if checkpoint.answered_by else ""
            raise Refused(f"Checkpoint {checkpoint.pk} was already settled{who}: {checkpoint.answer}.")
        if option not in checkpoint.offered:
            raise Refused(f"Checkpoint {checkpoint.pk} takes one of: {', '.join(checkpoint.offered)}.")
        checkpoint.answer, checkpoint.comment = option, comment.strip()
        checkpoint.answered_by, checkpoint.answered_at = by, timezone.now()
        checkpoint.save()
        tell(session, "answer", f"Checkpoint {checkpoint.pk}: {by} answered {option}.", checkpoint=checkpoint.pk)
        if mended:
            setup.apply(session, mended)
        if option == Option.ABORT:
            control.abort(session.pk, f"Aborted by {by}.")
        elif checkpoint.task and option in {Option.SKIP, Option.SKIP_ALONE}:
            _skip(session, checkpoint.task, with_dependants=option == Option.SKIP)
            advance(session)
        else:
            _release(session, checkpoint)
            advance(session)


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
        fields: dict[str, Any] = (
            {"guidance": f"{task.guidance}\n{checkpoint.comment}".strip()} if checkpoint.task else {}
        )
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
    task = story.tasks.create(
        key=f"completion-fix-{checkpoint.pk}",
        title="Meet the plan's completion criteria",
        phase=Phase.DEVELOP,
        objective="Every task of the plan has landed, but the final review found the problems below. Mend them.",
        description="\n".join(f"- {problem}" for problem in checkpoint.problems),
        criteria=["Each problem in the description is mended."],
        guidance=checkpoint.comment,
    )
    tell(session, "task", "added", task, status=task.status, phase=task.phase)


def _skip(session: Session, task: Task, *, with_dependants: bool) -> None:
    move(session, task, "skipped", status=Status.SKIPPED, waits_for="")
    if with_dependants:
        tasks = task.story.tasks.exclude(status__in=FINAL)
        for other in tasks.filter(key__in=dependants(dict(tasks.values_list("key", "depends_on")), [task.key])):
            move(session, other, f"skipped with {task.key}", status=Status.SKIPPED)
