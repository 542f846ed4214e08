"""Handing the branch to the user, in their repository, after each landing."""

from orchestration.engine.job import Job
from orchestration.engine.states import tell
from orchestration.models import Attempt


def run(job: Job) -> None:
    epic, checkout, head = job.session.epic, job.session.checkout, job.story.head
    branch = epic.branch
    while not checkout.deliver(job.clone, branch, head):
        branch = checkout.free_branch(epic.branch, taken=list(epic.project.epics.values_list("branch", flat=True)))
    with job.concluding(Attempt.Outcome.PASSED):
        if branch != epic.branch:
            tell(
                job.session, "note", f"You are using {epic.branch}, so it is left alone. The work goes on in {branch}."
            )
        current = job.session.epic
        current.branch, current.delivered = branch, head
        current.save(update_fields=["branch", "delivered"])
