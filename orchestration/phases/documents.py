"""Committing what planning wrote on the epic's branch."""

from orchestration.bob import drafts
from orchestration.checks.prove import prove
from orchestration.engine.branch import move_branch
from orchestration.engine.job import Job, PhaseError
from orchestration.engine.states import move
from orchestration.models import Attempt
from orchestration.phases.land import message
from sdd.models import Phase


def run(job: Job) -> None:
    session, trunk, clone, head = job.session, job.story, job.clone, job.story.head
    tree, ours = drafts.tree(session, head), set(session.epic.documents.values_list("path", flat=True))
    changes = clone.changes(head, tree)
    if displaced := [change.path for change in changes if change.path not in ours]:
        raise PhaseError(
            "documents", f"{displaced[0]} is a file, link or submodule, where the documents need a folder."
        )
    proof = prove(job, tree, head) if changes else None
    if proof and (worse := proof.setbacks(trunk)):
        raise PhaseError("checks", f"With the planning documents added, {worse[0]}\n{worse[0].output}")
    said = message(f"Plan: {session.epic.title}", {"Dera-Review": "exempt (no code)"})
    commit = clone.commit(tree, head, said, tuple(session.author)) if proof else ""
    with job.concluding(Attempt.Outcome.PASSED):
        if proof:
            move_branch(job.session, trunk, old=head, commit=commit, proof=proof, task=None)
        session.epic.documents.update(committed=True)
        move(job.session, trunk, f"{len(changes)} document(s) are committed.", phase=Phase.PLANNING)
