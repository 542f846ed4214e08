"""What one private Telegram chat may ask of Dera. Everything from anywhere else is passed over in silence."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from kb import secrets
from orchestration.bob import requests, surface
from orchestration.engine import answers
from orchestration.engine.states import Actor, Refused
from orchestration.git.run import GitError
from orchestration.knowledge import chat
from orchestration.models import Checkpoint, Notifier, Session
from orchestration.notices import herald, telegram
from sdd.errors import BadInput
from sdd.models import Project, Status
from sdd.text import printable

WAIT_SECONDS = 30
SHOWN = 10
HELP = """/status shows the runs, and what waits for you
/new REQUEST asks Bob
/kb QUESTION asks the knowledge base
/project NAME chooses the project for those two
/answer c3 OPTION COMMENT answers a checkpoint"""


def poll(bot: Notifier) -> None:
    """One long poll. An update is marked as read before it is acted on, so that no crash repeats a request."""
    wanted = {"timeout": WAIT_SECONDS, "allowed_updates": ["message", "callback_query"]}
    updates = telegram.call(bot, "getUpdates", **wanted, **({"offset": bot.offset} if bot.offset else {}))
    row = Notifier.objects.filter(pk=bot.pk)
    if not updates and bot.offset:  # After a quiet week, Telegram numbers them anew.
        row.update(offset=0)
    for update in updates:
        if row.update(offset=update["update_id"] + 1):
            _take(row.get(), update)


def _take(bot: Notifier, update: dict[str, Any]) -> None:
    press = update.get("callback_query", {})
    message = press.get("message") or update.get("message", {})
    place, sender = message.get("chat", {}), (press or message).get("from", {})
    if (place.get("type"), place.get("id"), sender.get("id")) != ("private", bot.chat, bot.chat):
        return
    text = f"/answer {press.get('data', '')}" if press else message.get("text", "")
    try:
        reply = _obey(bot, printable(text).strip())
    except (BadInput, Refused, GitError, OSError) as refusal:
        reply = str(refusal)
    if press:
        with suppress(telegram.TelegramError):  # It only stops the button's spinner, and has a short deadline.
            telegram.call(bot, "answerCallbackQuery", callback_query_id=press["id"])
    if reply:
        telegram.say(bot, secrets.scrub(reply, guess=False))


def _obey(bot: Notifier, text: str) -> str:
    command, rest = [*text.split(maxsplit=1), "", ""][:2]
    by = Actor(f"{bot.name} (Telegram)", is_token=True)  # So it cannot answer C005.
    match command.lower().partition("@")[0]:
        case "/status":
            return _status(bot)
        case "/new":
            wish = requests.Wish(Path(_project(bot).path), requests.clean(rest))
            return f"{requests.begin(wish, by, fresh=False)}\nIn {_project(bot)}. You will hear when it needs you."
        case "/kb":
            return "\n\n".join(reply.text for reply in chat.say(_project(bot), str(by), f"/kb {rest}"))
        case "/project":
            return _choose(bot, rest)
        case "/answer" if found := re.fullmatch(r"c?([0-9]{1,15})\s+(\S+)\s*(.*)", rest, re.DOTALL | re.IGNORECASE):
            if not (checkpoint := Checkpoint.objects.filter(pk=found[1]).first()):
                return f"There is no checkpoint {found[1]}."
            answers.answer(checkpoint, found[2].lower(), by=by, comment=found[3])
            return f"Checkpoint {checkpoint.pk}: answered {found[2].lower()}."
    return HELP


def _status(bot: Notifier) -> str:
    runs = Session.objects.filter(status__in=Session.UNFINISHED, archived=False).select_related("epic__project")
    lines = [
        f"{run} ({run.epic.project}) is {run.status}: "
        f"{run.tasks.filter(role='', status=Status.DONE).count()} of {run.tasks.filter(role='').count()} tasks done"
        for run in runs.order_by("-pk")[:SHOWN]
    ]
    telegram.say(bot, "\n".join(lines) or "No run is under way.")
    for checkpoint in surface.in_order(Checkpoint.objects.filter(answer="", session__in=runs))[:SHOWN]:
        telegram.say(bot, secrets.scrub(herald.question(checkpoint), guess=False), checkpoint)
    return ""


def _project(bot: Notifier) -> Project:
    projects = [bot.project] if bot.project else list(Project.objects.all()[:2])
    if len(projects) != 1:
        raise Refused(_choose(bot, ""))
    return projects[0]


def _choose(bot: Notifier, name: str) -> str:
    projects = Project.objects.order_by("pk")
    named = [each for each in projects if name.lower() in {each.name.lower(), str(each.pk)}]
    if len(named) != 1:
        listed = "".join(f"\n/project {each.pk} for {each.name}" for each in projects[:50])
        return f"Choose a project first:{listed}" if listed else "There is no project yet. Add one on the board."
    Notifier.objects.filter(pk=bot.pk).update(project=named[0])
    return f"The project is {named[0].name}."
