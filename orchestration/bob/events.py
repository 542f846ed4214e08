"""Events as they go out on `/stream`."""

from typing import Any

from orchestration.models import Event

TYPES = {
    "task": "BobPhaseChange",
    "story": "BobPhaseChange",
    "agent_started": "BobAgentSpawned",
    "agent_ended": "BobAgentCompleted",
    "checkpoint": "BobSurfaceDecision",
    "error": "BobError",
}
PAGE = 500


def after(event_id: int) -> list[dict[str, Any]]:
    return [
        {
            "id": event.pk,
            "type": TYPES.get(event.kind, "DeraEvent"),
            "kind": event.kind,
            "session": event.session_id,
            "task_id": event.task_id,
            "message": event.message,
            "timestamp": event.created_at.isoformat(),
            **event.data,
        }
        for event in Event.objects.filter(pk__gt=event_id)[:PAGE]
    ]
