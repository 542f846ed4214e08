"""Writing into the plan what no landing carries: blocked tasks, completion criteria and the final status."""

from orchestration.checks.prove import prove
from orchestration.engine.branch import move_branch
from orchestration.engine.job import Job, PhaseError
from orchestration.engine.states import move
from orchestration.models import Attempt
from orchestration.phases.stacking import with_marks
from sdd.models import Phase
from sdd.progress import progress_of


def run(job: Job) -> None:
    story, clone, head = job.story, job.clone, job.story.head
    final, progress = story.phase == Phase.RECORD, progress_of(story)
    before = clone.tree(head)
    tree = with_marks(job, before, progress)
    # The user's commit of an edit becomes a parent, or their merge would clash with the marks.
    merged = story.plan_commit if story.plan_commit and not clone.git.is_ancestor(story.plan_commit, head) else ""
    proof = prove(job, tree, head) if tree != before or merged else None
    if proof and (objections := proof.setbacks(story)):
        if final:
            raise PhaseError("checks", f"With the plan's final marks written, {objections[0]}\n{objections[0].output}")
        proof = None  # The checkpoint tells of the block all the same.
    message = "Record the plan's progress\n\nDera-Review: exempt (no code)\n"
    commit = clone.commit(tree, head, message, tuple(job.session.author), merged) if proof else ""
    with job.concluding(Attempt.Outcome.PASSED):
        if proof:
            move_branch(job.session, story, old=head, commit=commit, proof=proof, task=None)
        told = "The plan's marks are written." if proof else "The plan's marks stay as they are."
        move(job.session, story, told, recorded_blocks=progress.blocked, phase=Phase.DELIVER if final else story.phase)
