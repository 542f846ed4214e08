"""Telegram's Bot API. The token is part of each address, so no error here quotes one."""

import json
import urllib.error
import urllib.request
from http.client import HTTPException
from typing import Any

from django.conf import settings

from orchestration import vault
from orchestration.models import Checkpoint, Notifier

LONGEST = 4096  # UTF-16 units in a message
SECONDS = 15
NEEDS_WORDS = {Checkpoint.Option.REPLY, Checkpoint.Option.REVISE, Checkpoint.Option.FEATURE}


class TelegramError(Exception):
    def __init__(self, said: str, retry_after: float = 0) -> None:
        super().__init__(said)
        self.retry_after = retry_after


def call(bot: Notifier, method: str, **parameters: Any) -> Any:
    url, body = f"{settings.TELEGRAM_API}/bot{vault.unseal(bot.sealed)}/{method}", json.dumps(parameters).encode()
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    try:
        try:
            response = urllib.request.urlopen(request, timeout=SECONDS + parameters.get("timeout", 0))
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            answer = json.load(response)
    except (OSError, HTTPException, ValueError) as error:
        raise TelegramError(f"Telegram does not answer ({type(error).__name__}).") from None
    if not answer.get("ok"):
        wait = answer.get("parameters", {}).get("retry_after", 0)
        raise TelegramError(f"Telegram says: {answer.get('description')}", wait)
    return answer["result"]


def say(bot: Notifier, text: str, checkpoint: Checkpoint | None = None) -> None:
    """As plain text, so nothing in it is markup. A checkpoint gets a button for each option that Telegram may give."""
    ending, buttons = "", []
    if checkpoint and checkpoint.kind == Checkpoint.Kind.DESTRUCTIVE:
        ending = "\n\nThis cannot be undone, so answer it on the board or in a terminal."
    elif checkpoint:
        offered = checkpoint.offered
        buttons = [[{"text": o, "callback_data": f"{checkpoint.pk} {o}"}] for o in offered if o not in NEEDS_WORDS]
        ending = "".join(f"\n{option}: {effect[:150]}" for option, effect in offered.items())
        ending = f"\n{ending}\n\nWith a comment: /answer c{checkpoint.pk} OPTION your words"
    room = 2 * LONGEST - len(ending.encode("utf-16-le"))
    text = text.encode("utf-16-le")[:room].decode("utf-16-le", "ignore") + ending
    more = {"reply_markup": {"inline_keyboard": buttons}} if buttons else {}
    call(bot, "sendMessage", chat_id=bot.chat, text=text, link_preview_options={"is_disabled": True}, **more)
