import threading
from functools import wraps
from typing import Any

from django.core.cache import caches
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import get_language

from dashboard import access
from dashboard.stream.hub import hub
from kb.models import Message
from orchestration.bob import status
from orchestration.models import Checkpoint, last_event

RENDERING = threading.Lock()
SHARED_SECONDS = 2
REST_MS_PER_LISTENER = 25
POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; base-uri 'none'; form-action 'self'"
)


def part_of(request: HttpRequest) -> str:
    return request.headers.get("HX-Target", "")


def shared(view: access.View) -> access.View:
    """Every browser asks for the live part after every event. It is rendered once for all who would see the same."""

    @wraps(view)
    def once(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        caller = access.from_user(request.user)
        if part_of(request) != "live" or caller is None:
            return view(request, **kwargs)
        alike = hash((request.get_full_path(), get_language(), caller.scopes))
        key = f"live-{last_event()}-{alike}"
        cache = caches["pages"]
        with RENDERING:
            if (content := cache.get(key)) is None:
                response = view(request, **kwargs)
                if response.status_code != 200:
                    return response
                content = response.content
                cache.set(key, content, SHARED_SECONDS)
        # The more browsers watch, the longer each one rests, so that redrawing never crowds out the stream.
        return HttpResponse(content, headers={"Dera-Rest": str(REST_MS_PER_LISTENER * len(hub.listeners))})

    return once


def frame() -> dict[str, Any]:
    """Called before anything else is read, so that the page's stream begins no later than what the page shows."""
    return {
        "cursor": last_event(),
        "asking": Checkpoint.objects.filter(answer="").count(),
        "notices": Message.objects.filter(unread=True).count(),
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
