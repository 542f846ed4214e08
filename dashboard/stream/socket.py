import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import partial
from urllib.parse import urlsplit

from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.http import QueryDict, parse_cookie
from django.http.request import split_domain_port, validate_host

from dashboard.stream import entry
from dashboard.stream.hub import hub, off_loop


class Stream(AsyncWebsocketConsumer):
    channel_layer_alias = None  # The hub subscribes once for all sockets.
    sending: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in self.scope["headers"]}
        session_key = parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME)
        allowed = partial(entry.may_listen, headers.get("authorization", ""), session_key)
        with suppress(ValueError):
            after = entry.cursor(QueryDict(self.scope["query_string"]).get("after"))
            if self.scope["path"] == "/stream" and _from_our_own_page(headers) and await off_loop(allowed)():
                await self.accept()
                self.sending = asyncio.create_task(self._send_events(after, allowed))
                return
        await self.close()

    async def disconnect(self, code: int) -> None:
        if self.sending:
            self.sending.cancel()

    async def _send_events(self, after: int | None, allowed: Callable[[], bool]) -> None:
        async with aclosing(hub.follow(after, allowed)) as messages:
            async for message in messages:
                await self.send(message.text)
        await self.close()


def _from_our_own_page(headers: dict[str, str]) -> bool:
    """The port counts too: a browser sends our cookie from a page that an agent serves on another one."""
    host = headers.get("host", "")
    if not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS):
        return False
    if "origin" not in headers:
        return "authorization" in headers
    if settings.PUBLIC_URL and headers["origin"] == settings.PUBLIC_URL:
        return True
    return urlsplit(headers["origin"]).netloc == host


application = Stream.as_asgi()
