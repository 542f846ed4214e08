"""Failing CI and review comments on the pull request come back as repairs."""

import logging
from contextlib import suppress
from typing import Any

from kb import secrets
from orchestration.bob.pull_request import github
from orchestration.engine import control, outside
from orchestration.engine.states import Actor, Refused
from orchestration.git.github import GitHub, GitHubError
from orchestration.git.run import GitError
from orchestration.models import Session
from sdd.text import printable

logger = logging.getLogger(__name__)

PULL_REQUEST = Actor("the pull request", may_answer=False)
# Anyone can comment on a public pull request. Only those who belong to the repository get to instruct an agent.
TRUSTED = {"OWNER", "MEMBER", "COLLABORATOR"}
FAILED = {"FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE"}
LOG_CHARACTERS = 100_000


def poll(session_id: int) -> None:
    """What cannot be read or acted on now is met again the next time."""
    session = Session.objects.select_related("epic__project").get(pk=session_id)
    try:
        hub = github(session)
        found = hub.view(session.pull_request)
        if found["state"] != "OPEN" or session.archived or control.is_closed(session):
            Session.objects.filter(pk=session_id).update(poll_at=None)
            return
        if found["headRefOid"] == session.pushed:
            for check in found["statusCheckRollup"] or []:
                _report(session, hub, check)
        outside.report_review(
            session, PULL_REQUEST, _comments(found["reviews"], hub.line_comments(session.pull_request))
        )
    except (GitHubError, GitError, OSError, Refused) as error:
        logger.warning("%s was not followed up: %s", session.pull_request, error)


def _report(session: Session, hub: GitHub, check: dict[str, Any]) -> None:
    """A check run has a name and a conclusion. A commit status has a context and a state."""
    name = " / ".join(filter(None, [check.get("workflowName"), check.get("name") or check.get("context")]))[:200]
    result, url = check.get("conclusion") or check.get("state"), check.get("detailsUrl") or check.get("targetUrl") or ""
    passed = result == "SUCCESS"
    if not (passed or result in FAILED) or session.ci_results.filter(name=name, commit=session.pushed, passed=passed):
        return
    log = ""
    if not passed:
        with suppress(GitHubError):
            log = secrets.scrub(printable(hub.failed_log(url)[-LOG_CHARACTERS:]))
    outside.report_ci(session, PULL_REQUEST, commit=session.pushed, name=name, passed=passed, log=log, url=url[:1000])


def _comments(reviews: list[dict[str, Any]], on_lines: list[dict[str, Any]]) -> dict[str, str]:
    """A review's own text counts when it requests changes. Talk on the pull request's page does not."""
    found = {
        f"review-{review['id']}": review["body"]
        for review in reviews
        if review["state"] == "CHANGES_REQUESTED" and review["authorAssociation"] in TRUSTED and review["body"].strip()
    }
    for comment in on_lines:
        if comment["author_association"] in TRUSTED:
            line = comment.get("line") or comment.get("original_line")
            where = f"{comment['path']}:{line}" if line else comment["path"]
            found[f"comment-{comment['id']}"] = f"{where}: {comment['body']}"
    return {key: printable(text) for key, text in found.items()}
