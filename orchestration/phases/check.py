"""Dera's own checks, after every edit."""

from orchestration.engine.job import Job
from orchestration.engine.states import move
from orchestration.models import Attempt
from orchestration.phases.integrate import integrate
from sdd.gates import needs_gates
from sdd.models import Phase

PLAIN_MODES = {"100644", "000000"}


def run(job: Job) -> None:
    candidate = integrate(job)
    if candidate is None:
        return
    task, changes = job.task, candidate.changes
    exempt = (
        not needs_gates([change.path for change in changes], task.files, f"{task.title} {task.objective}")
        and all(change.mode in PLAIN_MODES for change in changes)
        and not task.verdicts.exists()  # Taking the code out is no answer to a reviewer.
    )
    with job.concluding(Attempt.Outcome.PASSED):
        message = "; ".join(map(str, candidate.proof.runs)) + ("; no code changed, so it needs no review" * exempt)
        phase = Phase.LAND if exempt else Phase.QA
        move(job.session, task, message, phase=phase, exempt=exempt, repairs=0, **candidate.fields)
