"""The ways a phase goes wrong, and what each one spends."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from orchestration import caps
from orchestration.agents.protocol import Failure
from orchestration.bob import cycle
from orchestration.engine import questions
from orchestration.engine.feedback import Feedback
from orchestration.engine.job import Job, PhaseError
from orchestration.engine.states import move, tell
from orchestration.models import Attempt, Session
from orchestration.process.watch import End
from sdd.gates import MAX_ERRORS, MAX_REPAIRS
from sdd.models import EDITING, FINAL, Phase, Status, Task

SHARE_WAIT = timedelta(seconds=10)
TOO_BIG = {End.TIMEOUT, Failure.LIMIT_REACHED, Failure.CONTEXT_TOO_LONG}  # These speak of the story, not the machine.


def correct(session: Session, task: Task, feedback: Feedback, **fields: Any) -> None:
    """A rejection or a failed check spends a correction."""
    phase = task.phase if task.phase in {Phase.PLAN, Phase.REPRODUCE} else Phase.FIX
    fields |= {"phase": phase, "feedback": feedback.model_dump(), "repairs": 0}
    if task.corrections >= task.correction_limit:
        _block(session, task, feedback, fields)
    else:
        message = f"refused by {feedback.gate}; correction {task.corrections + 1} of {task.correction_limit}"
        move(session, task, message, corrections=task.corrections + 1, **fields)


def repair(session: Session, task: Task, feedback: Feedback, **fields: Any) -> None:
    """A clash with work that landed first is nobody's mistake, and has a bound of its own."""
    fields |= {"phase": Phase.REPAIR, "feedback": feedback.model_dump()}
    if task.repairs >= MAX_REPAIRS:
        _block(session, task, feedback, fields)
    else:
        move(
            session,
            task,
            f"needs a repair. {feedback.summary}",
            status=Status.PENDING,
            repairs=task.repairs + 1,
            **fields,
        )


def fail(job: Job, error: PhaseError) -> None:
    """An error is retried, and the second is put to a person. Missing access and usage limits spend nothing."""
    waits = error.failure in {*questions.NO_ACCESS, Failure.USAGE_LIMIT}
    with job.concluding(Attempt.Outcome.WAITING if waits else Attempt.Outcome.ERROR, error.failure):
        session, work = job.session, job.work
        work.refresh_from_db()
        if work.status in FINAL:  # A delivery failed after the run was aborted. `dera run` delivers it again.
            tell(session, "note", f"{job.phase} failed, {error}")
        elif error.failure in questions.NO_ACCESS:
            questions.missing_access(session, work, error.failure, error.detail, error.adapter)
        elif waits and error.retry_at:
            message = f"usage limit reached; it resumes at {error.retry_at.astimezone():%Y-%m-%d %H:%M %Z}"
            move(session, work, message, not_before=error.retry_at)
        elif not waits:
            recoverable = work.errors + 1 < MAX_ERRORS
            tell(
                session,
                "error",
                f"{job.phase} failed, {error}",
                job.attempt.task,
                phase=job.phase,
                recoverable=recoverable,
            )
            move(
                session, work, f"error {work.errors + 1} of {MAX_ERRORS}", errors=work.errors + 1, last_error=str(error)
            )
            if not recoverable:
                questions.repeated_errors(session, work, job.phase)
            elif error.failure in TOO_BIG and job.phase in EDITING:
                cycle.return_to_po(session, job.story, error)


def capped(job: Job, agent: str) -> None:
    """Spends nothing. An agent that has only used up its share starts again, with more."""
    with job.concluding(Attempt.Outcome.WAITING, Failure.LIMIT_REACHED):
        job.work.refresh_from_db()
        meters = caps.meters(job, agent)
        if full := next((meter for meter in meters if meter.reached), None):
            questions.capped(job.session, job.work, full.scope, full.key, full.reached, agent)
        elif any(meter.is_spoken_for for meter in meters):
            message = "what is left under a cap is set aside for the agents at work"
            move(job.session, job.work, message, not_before=timezone.now() + SHARE_WAIT)


def _block(session: Session, task: Task, feedback: Feedback, fields: dict[str, Any]) -> None:
    move(session, task, f"refused by {feedback.gate} again", blocked_by=feedback.gate, **fields)
    questions.blocked(session, task, feedback)
