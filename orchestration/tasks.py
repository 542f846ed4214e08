"""Celery's door to the phases."""

import logging

from celery import Task, shared_task

from orchestration.bob import follow_up
from orchestration.caps import Capped
from orchestration.engine import chains, leases, setbacks
from orchestration.engine.branch import Overtaken
from orchestration.engine.job import Interrupted, Job, PhaseError
from orchestration.engine.states import move, tell
from orchestration.git.run import GitError
from orchestration.models import Attempt
from orchestration.phases import PHASES
from orchestration.phases.stacking import TooEarly
from sdd.models import EDITING

logger = logging.getLogger(__name__)


@shared_task(bind=True, name=chains.STEP)
def step(self: Task, stretch: str, phase: str) -> None:
    rest, self.request.chain = self.request.chain, None
    with leases.claim(stretch, phase) as claimed:
        if claimed:
            job = Job(*claimed)
            about = {"run": job.session.pk, "attempt": job.attempt.pk, "work": job.work.key, "phase": phase}
            logger.info("Run %(run)s: %(phase)s begins. %(work)s", about, extra=about)
            try:
                _run(job)
            except leases.LeaseLost:
                if phase in EDITING:  # Only now are its edits saved, and live views have to look again.
                    tell(job.session, "saved", "its edits are kept", job.attempt.task)
            if job.chain_goes_on:
                self.request.chain = rest


@shared_task(name=chains.POLL)
def poll(session_id: int) -> None:
    follow_up.poll(session_id)


def _run(job: Job) -> None:
    try:
        job.gather()
        PHASES[job.phase](job)
    except leases.LeaseLost:
        raise
    except (Interrupted, Overtaken) as stop:
        with job.concluding(Attempt.Outcome.OVERTAKEN if isinstance(stop, Overtaken) else Attempt.Outcome.INTERRUPTED):
            job.work.refresh_from_db()
            if isinstance(stop, TooEarly):
                move(job.session, job.task, "it waits for its dependencies to land", patient=True)
            if isinstance(stop, Interrupted):
                tell(job.session, "interrupted", f"The worker stopped during {job.phase}.", job.attempt.task)
    except Capped as stop:
        setbacks.capped(job, stop.agent)
    except PhaseError as error:
        setbacks.fail(job, error)
    except Exception as error:
        logger.exception("%s failed.", job.attempt)
        setbacks.fail(job, PhaseError("git" if isinstance(error, GitError) else "internal_error", f"{error}"))
