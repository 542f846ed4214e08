"""What an answer does to the work that waited for it. The caller holds the session's lock, and advances afterwards."""

from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from orchestration.bob import asks, cycle, flow, surface
from orchestration.engine import leases, tasklist
from orchestration.engine.feedback import Feedback
from orchestration.engine.states import Actor, Refused, move, move_session, note_decision, tell
from orchestration.models import Checkpoint, Session
from sdd.gates import MAX_CORRECTIONS
from sdd.graph import dependants
from sdd.models import FINAL, Phase, Status, Story, Task

Kind, Option = Checkpoint.Kind, Checkpoint.Option
LEFT: dict[str, Any] = {"waits_for": "", "not_before": None}
# Where a story goes when a person waives the phase that stopped it.
AFTER: dict[str, str] = {
    Phase.DOCUMENTS: Phase.PLANNING,
    Phase.VALIDATION: Phase.DEVELOPMENT,
    Phase.SELF_HEALING: Phase.QUALITY_GATE,
    Phase.QUALITY_GATE: Phase.RECORD,
    Phase.RECORD: Phase.DELIVER,
    Phase.CATCH_UP: Phase.DELIVER,
}


class NotAllowed(Refused):
    pass


def may_answer(checkpoint: Checkpoint, by: Actor) -> None:
    if not by.may_answer:
        raise NotAllowed(_("This would answer a checkpoint, which you may not do."))
    if by.is_token and checkpoint.kind == Kind.DESTRUCTIVE:
        raise NotAllowed(_("Only a person can answer a destructive action (C005)."))


def settle(session: Session, checkpoint: Checkpoint, option: str, by: Actor, comment: str) -> None:
    checkpoint.answer, checkpoint.comment = option, comment
    checkpoint.answered_by, checkpoint.answered_at, checkpoint.pause_at = str(by), timezone.now(), None
    checkpoint.save()
    about = {"checkpoint": checkpoint.pk, "commit": checkpoint.commit, "comment": comment}
    note_decision(session, by, f"{option} at checkpoint {checkpoint.pk}", checkpoint.task, **about)


def answer_routine(session: Session) -> bool:
    """`--yes`. True if there was a question for it."""
    routine = list(session.checkpoints.filter(answer="", kind__in=surface.ROUTINE))
    for checkpoint in routine:
        settle(session, checkpoint, Option.GO, Actor("--yes"), "")
        act_on(session, checkpoint)
    return bool(routine)


def withdraw(session: Session, key: str, why: str) -> None:
    """Close a question that events have answered."""
    if checkpoint := session.checkpoints.filter(key=key, answer="").first():
        checkpoint.answer, checkpoint.answered_at = "withdrawn", timezone.now()
        checkpoint.save()
        tell(session, "answer", f"Checkpoint {checkpoint.pk} is withdrawn: {why}", checkpoint=checkpoint.pk)
        act_on(session, checkpoint)


def withdraw_if_moot(session: Session, key: str) -> None:
    if key and not any(work.filter(waits_for=key).exists() for work in (session.epic.stories, session.tasks)):
        withdraw(session, key, "nothing waits for it any more.")


def act_on(session: Session, checkpoint: Checkpoint) -> None:
    answer, task = checkpoint.answer, checkpoint.task
    stories = list(session.epic.stories.filter(waits_for=checkpoint.key))
    if answer in {Option.SKIP, Option.SKIP_ALONE} and task:
        leave_out(session, task, Status.SKIPPED, with_dependants=answer == Option.SKIP and not task.role)
        for review in flow.reviews_of(task):
            _end(session, review, f"skipped with {task.key}", Status.SKIPPED)
        return
    if answer == Option.SKIP:
        leave_out_story(session, stories[0], with_dependants=True)
        return
    if answer == Option.REVIEW:
        asks.story_done(session, stories[0], in_full=True)
        return
    _allow(session, checkpoint)
    for waiting in session.tasks.filter(waits_for=checkpoint.key):
        fields = _task_fields(waiting, checkpoint)
        move(session, waiting, "released", status=Status.PENDING, waits_for="", blocked_by="", errors=0, **fields)
        if checkpoint.kind == Kind.BLOCKED and waiting.role:
            flow.send_back(session, waiting)
    for story in stories:
        story.refresh_from_db()
        fields = {"status": Status.RUNNING, "waits_for": "", "errors": 0} | _story_fields(session, story, checkpoint)
        move(session, story, "Done." if fields["status"] == Status.DONE else "Released.", **fields)
    if answer == Option.GO_ALWAYS:
        for key in session.checkpoints.filter(answer="", kind=checkpoint.kind).values_list("key", flat=True):
            withdraw(session, key, f"checkpoint {checkpoint.pk} has allowed this for the whole epic.")
    if answer == Option.PAUSE:
        leases.take(session.attempts)
        move_session(session, Session.Status.PAUSED, f"Paused, with everything saved. `{session.command}` goes on.")


def _allow(session: Session, checkpoint: Checkpoint) -> None:
    pushing = checkpoint.key == Phase.PUSH
    if checkpoint.answer == Option.GO:
        session.granted += checkpoint.grants
        session.push = Session.Push.YES if pushing else session.push
    elif checkpoint.answer == Option.GO_ALWAYS:
        session.granted += [surface.always(checkpoint.kind)]
    elif checkpoint.answer == Option.ACCEPT:
        session.unconfined |= checkpoint.kind == Kind.SANDBOX
        session.push = Session.Push.NO if pushing else session.push
        for story in session.epic.stories.exclude(head="") if checkpoint.waives else []:
            story.waived |= checkpoint.waives
            story.save(update_fields=["waived"])
    session.save(update_fields=["granted", "unconfined", "push"])


def _task_fields(task: Task, checkpoint: Checkpoint) -> dict[str, Any]:
    answer, said = checkpoint.answer, checkpoint.comment
    if question := checkpoint.wording["facts"].get("question"):
        choices = {option: text for option, text in checkpoint.options if option.isdigit()}
        chosen = "It is there now." if answer == Option.RETRY else choices.get(answer, "")
        said = f"You asked: {question}\nThe answer: {f'{chosen} {said}'.strip()}"
    fields: dict[str, Any] = {"guidance": f"{task.guidance}\n{said}".strip()}
    if answer == Option.REVISE:
        summary = "They do not allow this: " + " ".join(checkpoint.problems)
        return fields | {"phase": Phase.FIX, "feedback": Feedback(gate="", asked=True, summary=summary).model_dump()}
    if checkpoint.kind == Kind.BY_HAND:
        done = {"may_be_empty": True, "phase": Phase.CHECK, "base": task.story.head, "commit": task.story.head}
        return fields | (done | {"revision": task.revision + 1} if answer == Option.ACCEPT else {"by_hand": False})
    if task.status != Status.BLOCKED:
        return fields
    if answer == Option.ACCEPT and task.phase == Phase.REPRODUCE:
        return fields | {"reproduces": False, "phase": Phase.DEVELOP, "corrections": 0, "feedback": {}}
    if answer == Option.ACCEPT:
        return fields | {"may_be_empty": True, "phase": Phase.CHECK}
    if task.phase == Phase.REPAIR:
        return fields | {"repairs": 1}
    return fields | {"corrections": task.corrections + 1, "correction_limit": task.corrections + MAX_CORRECTIONS}


def _story_fields(session: Session, story: Story, checkpoint: Checkpoint) -> dict[str, Any]:
    answer = checkpoint.answer
    if story.phase == Phase.CHECKPOINT:
        return {"status": Status.DONE}
    if story.phase == Phase.PLANNING and checkpoint.key != Phase.DELIVER:
        flow.take_answer(session, story, checkpoint)
    elif checkpoint.kind == Kind.COMPLETION and answer == Option.RETRY:
        tasklist.append_fix(session, story, checkpoint.problems, checkpoint.comment)
        return {"phase": Phase.DEVELOPMENT, "rounds": story.rounds | {Phase.QUALITY_GATE: 0}}
    elif checkpoint.kind == Kind.BLOCKED and answer == Option.RETRY:
        guidance = f"{story.guidance}\n{checkpoint.comment}".strip()
        return {"phase": Phase.REDRAFT, "rounds": story.rounds | {Phase.VALIDATION: 1}, "guidance": guidance}
    elif answer in {Option.ACCEPT, Option.CONTINUE} and checkpoint.kind != Kind.SANDBOX:
        return {
            "phase": flow.first_phase(session) if story.phase == Phase.PREPARE else AFTER.get(story.phase, story.phase)
        }
    return {}


def leave_out(session: Session, task: Task, status: Status, *, with_dependants: bool) -> None:
    story = task.story
    tasks = story.tasks.exclude(status__in=FINAL)
    graph = dict(tasks.values_list("key", "depends_on")) if with_dependants else {}
    _end(session, task, status.value, status)
    for other in tasks.filter(key__in=dependants(graph, [task.key])):
        _end(session, other, f"skipped with {task.key}", Status.SKIPPED)
    if story.key and (task.carries or not story.tasks.exclude(status__in=[Status.SKIPPED, Status.CANCELLED]).exists()):
        story.refresh_from_db()
        leave_out_story(session, story, with_dependants=with_dependants)


def leave_out_story(session: Session, story: Story, *, with_dependants: bool) -> None:
    """Nothing of it reaches the epic's branch. What its tasks had landed stays in Dera's clone."""
    stories = session.stories.exclude(status__in=FINAL)
    graph = dict(stories.values_list("key", "depends_on")) if with_dependants else {}
    for each in [story, *stories.filter(key__in=dependants(graph, [story.key]))]:
        for task in each.tasks.exclude(status__in=FINAL):
            _end(session, task, f"skipped with {story.key}", Status.SKIPPED)
        cycle.shelve(session, each, Status.SKIPPED)
        _end(session, each, "Left out.", Status.SKIPPED)


def _end(session: Session, work: Task | Story, message: str, status: Status) -> None:
    key = work.waits_for
    leases.take(work.attempts)
    move(session, work, message, status=status, **LEFT)
    withdraw_if_moot(session, key)
