"""Telling web servers that there is something new to read. The rows are the news; a lost notice only delays it."""

import asyncio
import atexit
import logging
import threading
from functools import cache
from queue import SimpleQueue

logger = logging.getLogger(__name__)

GROUP = "news"
SECONDS = 2
LAST = -1


def announce(output_of: int | None = None) -> None:
    """There are new events, or a task has new output. Never waits."""
    _outbox().put(output_of)


@cache
def _outbox() -> SimpleQueue[int | None]:
    outbox: SimpleQueue[int | None] = SimpleQueue()
    sender = threading.Thread(target=_send, args=(outbox,), name="announcer", daemon=True)
    sender.start()
    # A thread that is still inside a native library when Python shuts down can abort the process.
    atexit.register(sender.join)
    atexit.register(outbox.put, LAST)
    return outbox


def _send(outbox: SimpleQueue[int | None]) -> None:
    from channels.layers import get_channel_layer

    # One loop for good: the channel layer opens a connection for each loop that uses it.
    loop = asyncio.new_event_loop()
    while True:
        pending = {outbox.get()}
        while not outbox.empty():
            pending.add(outbox.get())
        notice = {"type": "news", "output": [task for task in pending - {LAST} if task]}
        try:
            loop.run_until_complete(asyncio.wait_for(get_channel_layer().group_send(GROUP, notice), SECONDS))
        except Exception as error:  # With no broker up, nobody is listening.
            logger.debug("No notice was sent: %s", error)
        if LAST in pending:
            return
