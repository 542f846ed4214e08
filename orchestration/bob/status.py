"""The `bob-status` document, for the API, the board, the terminal and `bob-status.json`."""

from datetime import timedelta
from typing import Any

from django.db.models import Count, Q
from django.utils import timezone
from django.utils.translation import gettext as _

from orchestration.activity import duration
from orchestration.bob import explain, surface
from orchestration.models import LIVE, Attempt, Checkpoint, Event, Session
from sdd import team
from sdd.models import FINAL, Phase, Status, Story, Task

STALE_AFTER = timedelta(minutes=5)
STAGES = ["validation", "development", "self_healing", "quality_gate", "push", "checkpoint"]
STAGE_OF: dict[str, str] = {
    **dict.fromkeys([Phase.PREPARE, Phase.PLANNING, Phase.DOCUMENTS, Phase.VALIDATION, Phase.REDRAFT], "validation"),
    Phase.JOIN: "quality_gate",
    **{stage: stage for stage in STAGES},
}


def current_story(stories: list[Story]) -> Story:
    """Of an epic's, in order: the one under way, or else the last that began, or else the trunk."""
    begun = [story for story in stories if story.started_at]
    return next((story for story in begun if story.status not in FINAL), begun[-1] if begun else stories[0])


def pipeline(session: Session, story: Story) -> list[tuple[str, str]]:
    """Each stage, and whether it is `done`, `current`, `skipped` or still `ahead`."""
    if session.is_bobs and not story.key:
        return _planning(story)
    ended = story.status == Status.DONE
    at = len(STAGES) if ended else STAGES.index(STAGE_OF.get(story.phase, "push"))
    # A trunk has no self-healing, and an imported plan no GO between stories.
    used = {
        "self_healing": story.key and (story.scanner or at <= STAGES.index("self_healing")),
        "quality_gate": story.completion,
        "push": session.push != Session.Push.NO,
        "checkpoint": story.key and session.is_bobs,
    }
    states = ["done"] * at + ["current"] + ["ahead"] * len(STAGES)
    return [
        (stage, state if used.get(stage, True) or state == "current" else "skipped")
        for stage, state in zip(STAGES, states, strict=False)
    ]


def _planning(trunk: Story) -> list[tuple[str, str]]:
    if trunk.status == Status.DONE:
        return [("planning", "done")]
    if trunk.waits_for == "plan":
        return [("planning", "done"), ("approval", "current"), ("development", "ahead")]
    return [("planning", "current"), ("approval", "ahead"), ("development", "ahead")]


def working_agents() -> list[Attempt]:
    return list(Attempt.objects.filter(LIVE).exclude(pid=None).select_related("task", "story").order_by("pk"))


def lesson(session: Session) -> list[str]:
    """In educational mode: why each agent is at work, what comes next, and the choices behind the plan."""
    if not session.is_educational or session.status not in Session.UNFINISHED:
        return []
    agents = [_current(attempt) for attempt in working_agents() if attempt.session_id == session.pk]
    lines = [
        f"{label}: {agent[key]}" for agent in agents[:4] for label, key in ((_("Why"), "reason"), (_("Next"), "next"))
    ]
    choice = _("Trade-off")
    return list(dict.fromkeys([*lines, *(f"{choice}: {text}" for text in explain.tradeoffs(session)[-5:])]))


def snapshot() -> dict[str, Any]:
    """The pipeline is that of the newest active run. Terminals, decisions and errors are those of all runs."""
    now, agents = timezone.now(), working_agents()
    session = Session.objects.filter(status__in=Session.ACTIVE).select_related("epic").order_by("pk").last()
    stories = list(session.epic.stories.order_by("pk").defer("draft", "notes")) if session else []
    story = current_story(stories) if stories else None
    stages = pipeline(session, story) if session and story else []
    counts = {"total": len(stories) - 1, "done": sum(each.joined for each in stories)}
    if len(stories) < 2:  # Tasks stand in for stories.
        counts = Task.objects.filter(story=story).aggregate(
            total=Count("pk"), done=Count("pk", filter=Q(status=Status.DONE))
        )
    teaching = session if session and session.is_educational else None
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
            "current_story": (story.key or str(story.pk)) if story else None,
            "title": session.epic.title if session else None,
        },
        "pipeline": {
            "stages": STAGES,
            "current_stage": STAGE_OF.get(story.phase, "push") if story else None,
            "story_progress": "{done}/{total}".format(**counts),
            "completed_stages": [stage for stage, state in stages if state == "done" and stage in STAGES],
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
            for c in surface.in_order(Checkpoint.objects.filter(answer=""))
        ],
        "elapsed": {
            "story_seconds": int((now - story.started_at).total_seconds()) if story and story.started_at else seconds,
            "session_seconds": seconds,
        },
        "errors": [
            {**error.data, "message": error.message, "timestamp": error.created_at.isoformat()} for error in errors
        ],
        "educational": {
            "enabled": bool(teaching),
            "tradeoffs": explain.tradeoffs(teaching) if teaching else [],
            "reasoning": [_current(a)["reason"] for a in agents if teaching and a.session_id == teaching.pk],
        },
    }


def _current(attempt: Attempt) -> dict[str, Any]:
    task = attempt.task
    return {
        "id": attempt.agent,
        "name": team.TEAM[attempt.agent].name if attempt.agent in team.TEAM else attempt.agent,
        "task": f"{attempt.phase} {task or attempt.story}",
        "reason": explain.reason(attempt.phase, attempt.agent, attempt.story, task),
        "started_at": attempt.started_at and attempt.started_at.isoformat(),
        "next": explain.following(attempt.phase, attempt.story),
    }
