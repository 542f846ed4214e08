from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard import access
from orchestration.bob import events, status
from orchestration.models import Checkpoint

POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; base-uri 'none'; form-action 'self'"
)


def part_of(request: HttpRequest) -> str:
    return request.headers.get("HX-Target", "")


def frame() -> dict[str, Any]:
    """Called before anything else is read, so that the page's stream begins no later than what the page shows."""
    return {
        "cursor": events.last_id(),
        "asking": Checkpoint.objects.filter(answer="").count(),
        "bob": status.snapshot(),
    }


def page(request: HttpRequest, name: str, context: dict[str, Any], part: str = "", code: int = 200) -> HttpResponse:
    caller = access.from_user(request.user)
    context = context | {
        "may": dict.fromkeys(caller.scopes if caller else [], True),
        "body": f"dashboard/{name}_live.html",
    }
    template = part or ("live" if part_of(request) == "live" else name)
    response = render(request, f"dashboard/{template}.html", context, status=code)
    response["Content-Security-Policy"] = POLICY
    return response
