"""The `bob-status` document, for the API, the board, the terminal and `bob-status.json`."""

import json
import os
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Count, Q
from django.utils import timezone

from orchestration.activity import duration
from orchestration.models import LIVE, Attempt, Checkpoint, Event, Session
from sdd.models import EDITING, Phase, Status, Story, Task

STALE_AFTER = timedelta(minutes=5)
STAGES = ["validation", "development", "self_healing", "quality_gate", "push", "checkpoint"]
STAGE_OF: dict[str, str] = {
    Phase.PREPARE: "validation",
    Phase.DEVELOPMENT: "development",
    Phase.QUALITY_GATE: "quality_gate",
}
NEXT: dict[str, str] = {**dict.fromkeys(EDITING, "check"), Phase.QA: "review", Phase.REVIEW: "land"}


def pipeline(session: Session, story: Story) -> list[tuple[str, str]]:
    """Each stage, and whether it is `done`, `current`, `skipped` or still `ahead`."""
    # An imported plan has no self-healing, and no GO between stories.
    used = {
        "validation": True,
        "development": True,
        "quality_gate": story.completion,
        "push": session.push or session.pushed,
    }
    if session.status in {Session.Status.DONE, Session.Status.INCOMPLETE}:
        at = len(STAGES)
    else:
        at = STAGES.index(STAGE_OF.get(story.phase, "push"))
    states = ["done"] * at + ["current"] + ["ahead"] * len(STAGES)
    return [
        (stage, state if used.get(stage) or state == "current" else "skipped")
        for stage, state in zip(STAGES, states, strict=False)
    ]


def working_agents() -> list[Attempt]:
    return list(Attempt.objects.filter(LIVE).exclude(pid=None).select_related("task", "story").order_by("pk"))


def snapshot() -> dict[str, Any]:
    """The pipeline is that of the newest active run. Terminals, decisions and errors are those of all runs."""
    now, agents = timezone.now(), working_agents()
    session = Session.objects.filter(status__in=Session.ACTIVE).select_related("epic").order_by("pk").last()
    story = session.story if session else None
    stages = pipeline(session, story) if session and story else []
    counts = Task.objects.filter(story=story).aggregate(
        total=Count("pk"), done=Count("pk", filter=Q(status=Status.DONE))
    )
    errors = Event.objects.filter(kind="error", session__status__in=Session.ACTIVE).order_by("-pk")[:10]
    seconds = int((now - session.started_at).total_seconds()) if session else 0
    return {
        "version": "1.0",
        "timestamp": now.isoformat(),
        "stale_at": (now + STALE_AFTER).isoformat(),
        "orchestration": {
            "active": session is not None,
            "mode": "bob",
            "epic_id": f"epic-{session.epic_id}" if session else None,
            "current_story": str(story.pk) if story else None,
            "title": session.epic.title if session else None,
        },
        "pipeline": {
            "stages": STAGES,
            "current_stage": next((stage for stage, state in stages if state == "current"), None),
            "story_progress": "{done}/{total}".format(**counts),
            "completed_stages": [stage for stage, state in stages if state == "done"],
        },
        "current_agent": _current(agents[-1]) if agents else None,
        "active_terminals": [
            {
                "agent": a.agent,
                "pid": a.pid,
                "task": str(a.task or a.story),
                "elapsed": duration(now - (a.started_at or now)),
            }
            for a in agents
        ],
        "surface_decisions": [
            {"criteria": c.kind, "action": "present_options", "timestamp": c.created_at.isoformat(), "resolved": False}
            | {"checkpoint": c.pk, "reason": c.reason}
            for c in Checkpoint.objects.filter(answer="")
        ],
        "elapsed": {"story_seconds": seconds, "session_seconds": seconds},
        "errors": [
            {**error.data, "message": error.message, "timestamp": error.created_at.isoformat()} for error in errors
        ],
        "educational": {"enabled": False, "tradeoffs": [], "reasoning": []},
    }


def _current(attempt: Attempt) -> dict[str, Any]:
    task = attempt.task
    reason = f"Phase {attempt.phase} → @{attempt.agent}"
    if task and attempt.phase in EDITING and task.agent:
        reason = f"The task names @{task.agent}"
    return {
        "id": attempt.agent,
        "name": attempt.agent,
        "task": f"{attempt.phase} {task or attempt.story}",
        "reason": reason,
        "started_at": attempt.started_at and attempt.started_at.isoformat(),
        "next": NEXT.get(attempt.phase, "deliver"),
    }


class Exporter:
    """Writes the file after any event, and often enough that a live one never looks stale."""

    def __init__(self) -> None:
        self.event: int | None = None
        self.written: datetime | None = None

    def refresh(self) -> None:
        event, now = Event.objects.values_list("pk", flat=True).last(), timezone.now()
        if self.written and event == self.event and now - self.written < STALE_AFTER / 5:
            return
        file = settings.DERA_HOME / "dashboard/bob-status.json"
        file.parent.mkdir(mode=0o700, exist_ok=True)
        draft = file.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(snapshot(), indent=2))
        draft.replace(file)
        self.event, self.written = event, now
