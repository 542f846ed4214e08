"""Stopping work at a checkpoint."""

from typing import Any

from django.utils.translation import gettext_noop as _
from django.utils.translation import override

from orchestration.config import FILE
from orchestration.engine.states import move, tell
from orchestration.models import Checkpoint, Session
from sdd.models import Status, Story, Task

Kind = Checkpoint.Kind
Option = Checkpoint.Option


def ask(
    session: Session,
    work: Task | Story,
    kind: Kind,
    *,
    key: str,
    options: dict[str, str],
    reason: str,
    suggestion: str,
    facts: dict[str, Any] | None = None,
    status: Status = Status.WAITING,
    **fields: Any,
) -> None:
    """Stop `work`. Work that stops for the same `key` shares one question."""
    commit, story = (work.commit, work.story) if isinstance(work, Task) else (work.head, work)
    offered = [*options.items(), (Option.ABORT, _("End the run. What has landed stays on the branch."))]
    wording = {
        "reason": reason,
        "suggestion": suggestion,
        "facts": {"file": FILE, "branch": session.epic.branch, **(facts or {})},
    }
    defaults = {"kind": kind, "wording": wording, "commit": commit, "options": offered, "story": story, **fields}
    checkpoint, new = Checkpoint.objects.get_or_create(session=session, key=key, answer="", defaults=defaults)
    move(session, work, f"{status} at checkpoint {checkpoint.pk}.", status=status, waits_for=key)
    if new:
        with override(None):
            context = {"checkpoint": checkpoint.pk, "reason": checkpoint.reason, "options": list(checkpoint.offered)}
        surface = {"criteria": kind, "action": "present_options", "context": context}
        tell(session, "checkpoint", f"Checkpoint {checkpoint.pk}: {context['reason']}", **surface)


def key_of(work: Task | Story) -> str:
    return f"{work._meta.model_name}-{work.pk}"
