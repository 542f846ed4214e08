"""For where a WebSocket does not get through."""

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from functools import partial

from django.http import HttpRequest, JsonResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from dashboard.api.errors import error_response
from dashboard.stream import entry
from dashboard.stream.hub import hub
from orchestration.bob import events
from orchestration.models import last_event


@never_cache
@require_GET
def stream(request: HttpRequest) -> HttpResponseBase:
    allowed = partial(entry.may_listen, request.headers.get("Authorization", ""), request.session.session_key)
    if not allowed():
        return error_response(401, "not_authenticated", "Sign in, or send a token that may read.")
    try:
        after = entry.cursor(request.headers.get("Last-Event-ID") or request.GET.get("after"))
    except ValueError as error:
        return error_response(400, "invalid", f"after: {error}", {"after": [str(error)]})
    if "text/event-stream" in request.headers.get("Accept", ""):
        headers = {"X-Accel-Buffering": "no"}
        return StreamingHttpResponse(_server_sent(after, allowed), content_type="text/event-stream", headers=headers)
    after = last_event() if after is None else min(after, last_event())
    news = events.after(after)
    return JsonResponse({"events": news, "last": news[-1]["id"] if news else after})


async def _server_sent(after: int | None, allowed: Callable[[], bool]) -> AsyncIterator[str]:
    async with aclosing(hub.follow(after, allowed)) as messages:
        async for message in messages:
            number = f"id: {message.id}\n" if message.id else ""
            yield f"{number}data: {message.text}\n\n"
