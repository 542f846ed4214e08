"""The epic's one pull request, and the evidence in it."""

import re

from kb import secrets
from orchestration import summary
from orchestration.git.github import GitHub, Unavailable
from orchestration.models import Session

START, END = "<!-- dera:start -->", "<!-- dera:end -->"
ROOM = 60_000  # GitHub takes 65,536 characters.


def github(session: Session) -> GitHub:
    checkout = session.checkout
    return GitHub(checkout.path, session.search_path, seconds=session.config.timeouts.push, remote=checkout.remote())


def publish(session: Session, base: str) -> str:
    """Open it, or update Dera's part of its text and leave what people wrote around that. Gives its address."""
    if not session.is_bobs:
        raise Unavailable
    hub, body = github(session), _evidence(session)
    if (found := hub.open_pull_request(session.remote_branch)) is None:
        return hub.create(session.remote_branch, base, secrets.scrub(session.epic.title), body)
    old = found.get("body") or ""
    new, replaced = re.subn(f"{START}.*{END}", lambda _: body, old, flags=re.DOTALL)
    if new != old or not replaced:
        hub.edit(found["url"], new if replaced else f"{old}\n\n{body}".strip())
    return str(found["url"])


def _evidence(session: Session) -> str:
    text = secrets.scrub(summary.markdown(summary.summarise(session), "pull_request.md"))
    # An agent's name is not a GitHub user's, and "fixes #3" in an agent's text must close nothing.
    text = re.sub(r"(?<=[@#])(?=\w)", "\u200b", text)
    cut = "\n\nThe rest is in `dera report`." if len(text) > ROOM else ""
    return f"{START}\n{text[:ROOM]}{cut}\n{END}"
