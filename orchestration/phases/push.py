"""Checks, secret scan, push and pull request. Each step can be repeated, and none ever forces anything."""

from contextlib import suppress

from django.utils import timezone

from orchestration.bob import asks, pull_request, signals, surface
from orchestration.checks.prove import prove
from orchestration.engine import tasklist
from orchestration.engine.branch import Overtaken
from orchestration.engine.job import Job, PhaseError
from orchestration.engine.states import move, tell
from orchestration.git.checkout import numbered_names
from orchestration.git.github import GitHubError, Unavailable
from orchestration.git.run import GitError
from orchestration.models import Attempt, Session
from sdd.models import Phase


def run(job: Job) -> None:
    session, checkout, head = job.session, job.session.checkout, job.branch.head
    if session.push == Session.Push.NO or not checkout.remote():
        with job.concluding(Attempt.Outcome.PASSED):
            Session.objects.filter(pk=session.pk).update(push=Session.Push.NO)
            job.session.push = Session.Push.NO
            _go_on(job, f"Nothing is pushed: {session.epic.branch} in your repository is the delivery.")
        return
    if session.epic.delivered != head:
        raise Overtaken
    if head != session.epic.base and (red := prove(job, job.clone.tree(head), head).setbacks(job.branch)):
        raise PhaseError("checks", f"Before the push, {red[0]}\n{red[0].output}")
    if raised := surface.unanswered(session, signals.of_push(session, head)):
        with job.concluding(Attempt.Outcome.WAITING):
            asks.about_push(job.session, job.story, raised)
        return
    try:
        branches = checkout.remote_branches(job.config.timeouts.push)
        if _is_withdrawn(session, branches) and (
            raised := surface.unanswered(session, [signals.of_withdrawal(session)])
        ):
            with job.concluding(Attempt.Outcome.WAITING):
                asks.about_push(job.session, job.story, raised)
        elif _push(job, head, branches):
            _announce(job, branches)
    except (GitError, GitHubError) as error:
        raise PhaseError("push", str(error)) from None


def _is_withdrawn(session: Session, branches: dict[str, str]) -> bool:
    if not session.pushed or session.remote_branch not in branches:
        return bool(session.pushed)
    with suppress(Unavailable):
        return bool(session.pull_request) and not pull_request.github(session).open_pull_request(session.remote_branch)
    return False


def _push(job: Job, head: str, branches: dict[str, str]) -> bool:
    """False if others' commits have to be brought in first. The attempt has then been concluded."""
    session, checkout, seconds = job.session, job.session.checkout, job.config.timeouts.push
    if not session.remote_branch:  # A branch of this name that is there already is somebody else's.
        session.remote_branch = next(name for name in numbered_names(session.epic.branch) if name not in branches)
        session.save(update_fields=["remote_branch"])
    theirs = branches.get(session.remote_branch)
    if theirs and not job.clone.git.is_ancestor(theirs, head):
        checkout.fetch(session.remote_branch, seconds)
        job.clone.fetch(checkout.path, theirs)
        base = job.clone.common_base(head, theirs)
        if not base or job.branch.tasks.filter(carries=theirs).exists():
            raise GitError(f"{session.remote_branch} on the remote has commits that are not here, up to {theirs[:10]}.")
        with job.concluding(Attempt.Outcome.NEEDS_REPAIR):
            tasklist.carry(job.session, job.branch, theirs, base, f"what others pushed to {session.remote_branch}")
            if job.branch.phase == Phase.PUSH:
                move(job.session, job.branch, "Others have pushed to the branch.", phase=Phase.DEVELOPMENT)
        return False
    if theirs != head:
        checkout.push(session.remote_branch, head, seconds)
    return True


def _announce(job: Job, branches: dict[str, str]) -> None:
    session, url, why_not = job.session, job.session.pull_request, ""
    try:
        if not branches.keys() - {session.remote_branch}:
            raise Unavailable(f"the remote has no other branch to merge into (`git push` your {session.epic.target})")
        url = pull_request.publish(session, session.epic.target if session.epic.target in branches else "")
    except Unavailable as reason:
        why_not = str(reason) if session.is_bobs and not session.pushed else ""
    with job.concluding(Attempt.Outcome.PASSED):
        current = job.session
        if why_not:
            tell(current, "note", f"There is no pull request, since {why_not}. The pushed branch is the delivery.")
        current.pushed, current.pull_request = session.epic.delivered, url
        current.poll_at = timezone.now() if url else None
        current.save(update_fields=["pushed", "pull_request", "poll_at"])
        _go_on(job, f"Pushed {session.remote_branch}. {url}".strip())


def _go_on(job: Job, message: str) -> None:
    story = job.story
    after = story.phase if story.phase != Phase.PUSH else Phase.CHECKPOINT if story.key else Phase.DELIVER
    move(job.session, story, message, phase=after, errors=0)
