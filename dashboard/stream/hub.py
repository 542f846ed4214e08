"""One reader of the events in each web process, which hands every one to all its listeners."""

import asyncio
import contextvars
import json
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from channels.db import DatabaseSyncToAsync
from channels.layers import get_channel_layer

from orchestration.announce import GROUP
from orchestration.bob import events
from orchestration.models import last_event

logger = logging.getLogger(__name__)

LOOK_ANYWAY = 1.0  # A notice can be lost; the rows cannot.
HEARTBEAT = 15.0
BACKLOG = 5000

off_loop = partial(DatabaseSyncToAsync, thread_sensitive=False)


class Message(NamedTuple):
    id: int | None  # None for a passing notice, which is not replayed
    text: str


def _read(after: int) -> list[Message]:
    return [Message(event["id"], json.dumps(event)) for event in events.after(after)]


def _notice(kind: str, **facts: Any) -> Message:
    return Message(None, json.dumps({"type": kind, **facts}))


class Hub:
    def __init__(self) -> None:
        self.listeners: set[asyncio.Queue[Message]] = set()
        self.cursor = 0
        self.tasks: list[asyncio.Task[None]] = []

    async def follow(self, after: int | None, still_allowed: Callable[[], bool]) -> AsyncGenerator[Message, None]:
        """Every event after this one, once and in order. It ends for a listener who is far behind or signed out."""
        queue: asyncio.Queue[Message] = asyncio.Queue()
        last, loop = await off_loop(last_event)(), asyncio.get_running_loop()
        cursor = last if after is None else min(after, last)
        self._join(queue, last)
        try:
            yield _notice("Hello", last=cursor)
            while missed := await off_loop(_read)(cursor):
                for message in missed:
                    yield message
                cursor = missed[-1].id or cursor
            beat = loop.time() + HEARTBEAT
            while queue.qsize() < BACKLOG:
                try:
                    async with asyncio.timeout_at(beat):
                        message = await queue.get()
                except TimeoutError:
                    message = _notice("Heartbeat")
                if loop.time() >= beat:
                    if not await off_loop(still_allowed)():
                        return
                    beat = loop.time() + HEARTBEAT
                if message.id is None or message.id > cursor:
                    yield message
        finally:
            self._leave(queue)

    def _join(self, queue: asyncio.Queue[Message], last: int) -> None:
        if not self.listeners:
            self.cursor, wake = last, asyncio.Event()
            # In a context of their own, since they outlive the request that starts them.
            jobs = (self._pump(wake), self._listen(wake))
            self.tasks = [asyncio.create_task(job, context=contextvars.Context()) for job in jobs]
        self.listeners.add(queue)

    def _leave(self, queue: asyncio.Queue[Message]) -> None:
        self.listeners.discard(queue)
        if not self.listeners:
            for task in self.tasks:
                task.cancel()

    def _hand_out(self, message: Message) -> None:
        for queue in self.listeners:
            if queue.qsize() <= BACKLOG:
                queue.put_nowait(message)

    async def _pump(self, wake: asyncio.Event) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(LOOK_ANYWAY):
                    await wake.wait()
            wake.clear()
            try:
                news = await off_loop(_read)(self.cursor)
            except Exception:
                logger.exception("The events could not be read.")
                continue
            for message in news:
                self.cursor = message.id or self.cursor
                self._hand_out(message)
            if len(news) == events.PAGE:
                wake.set()

    async def _listen(self, wake: asyncio.Event) -> None:
        layer = get_channel_layer()
        while True:
            try:
                channel = await layer.new_channel()
                await layer.group_add(GROUP, channel)
                try:
                    while True:
                        notice = await layer.receive(channel)
                        wake.set()
                        for task in notice["output"]:
                            self._hand_out(_notice("Output", task_id=task))
                finally:
                    await layer.group_discard(GROUP, channel)
            except Exception as error:
                logger.info("The broker is away (%s); events are read each second meanwhile.", error)
                await asyncio.sleep(LOOK_ANYWAY)


hub = Hub()
