"""Before a request ends: if the user's own newer commits clash with it, Dera resolves that, and they never have to."""

from orchestration.engine import tasklist
from orchestration.engine.job import Job
from orchestration.engine.states import move
from orchestration.models import Attempt
from sdd.models import Phase


def run(job: Job) -> None:
    session, trunk, clone = job.session, job.story, job.clone
    target = session.epic.target
    theirs = session.checkout.git.resolve(f"refs/heads/{target}^{{commit}}") if target else ""
    base = ""
    if theirs not in {"", session.epic.base} and not trunk.tasks.filter(carries=theirs).exists():
        clone.fetch(session.checkout.path, theirs)
        if (shared := clone.common_base(trunk.head, theirs)) and clone.merge(trunk.head, theirs).conflicts:
            base = shared
    with job.concluding(Attempt.Outcome.PASSED):
        if base:
            tasklist.carry(job.session, trunk, theirs, base, f"your newer commits on {target}")
        said = f"{target} has moved on, so the work is fitted to it." if base else "The branch is complete."
        move(job.session, trunk, said, phase=Phase.DEVELOPMENT if base else Phase.DELIVER)
