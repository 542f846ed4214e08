"""Without the sandbox nothing keeps an agent from moving a branch or pushing. So Dera looks afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from orchestration.engine.job import Job
from orchestration.engine.states import locked, tell
from orchestration.git.run import GitError
from orchestration.git.worktrees import Worktree

REMOTE_SECONDS = 20


@contextmanager
def watched(job: Job, worktree: Worktree) -> Iterator[None]:
    start = worktree.git.resolve("HEAD")
    try:
        yield
    finally:
        _check_delivery(job)
        if made := set(worktree.git("rev-list", "HEAD", "--not", start).split()):
            _check_branches(job, made)


def _check_delivery(job: Job) -> None:
    """Whoever moved the branch, it is no longer what Dera vouches for. The next delivery takes another name."""
    job.session.epic.refresh_from_db(fields=["branch"])
    branch = job.session.epic.branch
    tip = job.checkout.git.resolve(f"refs/heads/{branch}")
    if tip and not job.clone.git.is_ancestor(tip, job.session.trunk.head):
        with locked(job.session.pk) as session:
            if session.epic.branch == branch and session.epic.delivered:
                said = f"{branch} was moved to {tip[:10]}, which no gate has passed, while the sandbox was off."
                tell(session, "note", said, job.attempt.task)
                session.epic.delivered = ""
                session.epic.save(update_fields=["delivered"])


def _check_branches(job: Job, made: set[str]) -> None:
    """`made` are the commits that the agent made itself."""
    checkout = job.checkout
    tips = checkout.branches()
    with suppress(GitError):
        if remote := checkout.remote():
            tips |= {f"{name} on {remote}": tip for name, tip in checkout.remote_branches(REMOTE_SECONDS).items()}
    if reached := [name for name, tip in tips.items() if tip in made]:
        said = f"its agent put commits that no gate has passed on {', '.join(reached)}. Dera has not undone that."
        tell(job.session, "note", said, job.attempt.task)
