"""From the rows as they stand, to the next work."""

from django.utils import timezone

from orchestration.engine import chains, schedule
from orchestration.engine.states import move, move_session
from orchestration.models import LIVE, Session
from sdd.models import FINAL, Phase, Status, Story, Task
from sdd.plan import Mark
from sdd.progress import progress_of, wanted_tasks


def advance(session: Session) -> None:
    """Start all that can start. The caller holds the session's lock; calling it again changes nothing."""
    story = session.story
    live = list(session.attempts.filter(LIVE).values_list("task", "phase"))
    story_phases = {phase for task, phase in live if task is None}
    undelivered = session.epic.delivered != story.head
    # What has landed is delivered even if the run was paused or aborted a moment later.
    if undelivered and Phase.DELIVER not in story_phases and story.waits_for != Phase.DELIVER:
        chains.start(session, story, None, Phase.DELIVER)
    if session.status not in Session.ACTIVE:
        return
    resting = story.status != Status.RUNNING or bool(story.not_before and story.not_before > timezone.now())

    if not resting and story.phase == Phase.DEVELOPMENT:
        _advance_tasks(session, story, {task for task, _ in live if task}, story_phases)
    if not resting and story.phase != Phase.DEVELOPMENT and not story_phases - {Phase.DELIVER}:
        if story.phase != Phase.DELIVER:
            chains.start(session, story, None, story.phase)
        elif not undelivered and not story_phases:
            _finish(session, story)

    if session.status in Session.ACTIVE:
        limited = story.tasks.filter(status=Status.RUNNING, not_before__isnull=False)
        timed = story.status == Status.RUNNING and (resting or limited.exists())
        if timed or session.attempts.filter(LIVE).exists():
            move_session(session, Session.Status.RUNNING, "The run goes on.")
        else:
            move_session(session, Session.Status.WAITING, "Nothing can advance without a person.")


def _advance_tasks(session: Session, story: Story, live: set[int], story_phases: set[str]) -> None:
    rows = story.tasks.exclude(status__in=FINAL).values_list(*schedule.Candidate._fields)
    unfinished = [schedule.Candidate(*row) for row in rows]
    chosen = list(schedule.choose(unfinished, live, session.config.max_parallel, timezone.now()))
    for candidate in chosen:
        task = Task.objects.get(pk=candidate.pk)
        if task.status == Status.PENDING or task.not_before:
            move(session, task, f"{task.phase} starts", status=Status.RUNNING, not_before=None)
        chains.start(session, story, task, task.phase)
    if chosen or live or Phase.RECORD in story_phases:
        return
    if unfinished:
        blocked = progress_of(story).blocked
        if blocked and blocked != story.recorded_blocks:
            chains.start(session, story, None, Phase.RECORD)
    elif story.completion and _all_done(story):
        move(session, story, "Every task has landed; the completion criteria are judged.", phase=Phase.QUALITY_GATE)
    else:
        move(session, story, "No task is left to run.", phase=Phase.RECORD)


def _finish(session: Session, story: Story) -> None:
    if session.push:
        move(session, story, "The branch is being pushed.", phase=Phase.PUSH)
        chains.start(session, story, None, Phase.PUSH)
        return
    move(session, story, f"Delivered on {session.epic.branch}.", status=Status.DONE)
    if _all_done(story):
        move_session(session, Session.Status.DONE, "Every task is done.")
    else:
        move_session(session, Session.Status.INCOMPLETE, "The run ended with skipped tasks.")


def _all_done(story: Story) -> bool:
    return not wanted_tasks(story).filter(mark=Mark.OPEN).exclude(status=Status.DONE).exists()
