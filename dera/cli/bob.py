"""`dera bob`: start-up, the earlier session if there is one, and then the run."""

import re
from pathlib import Path

from django.db.models import Q

from dera.cli import foreground, init
from dera.cli.asking import describe
from dera.cli.finding import find_run
from dera.cli.runs import operator, refusals
from dera.launcher.stack import running_url
from dera.terminal import choose, is_interactive, prompt, say
from orchestration import intake, layers
from orchestration.bob import cleanup, explain, follow_up, requests, tree
from orchestration.bob.requests import Wish
from orchestration.engine import control
from orchestration.models import Request, Session
from orchestration.process import environment
from sdd.errors import BadInput
from sdd.text import fold

OPTIONS = {
    "continue": "Go on from where it stopped.",
    "review": "Show what has been done.",
    "restart": "Begin the current story again.",
    "discard": "End and archive it. Its branch stays.",
    "new": "Leave it as it is, and start this request beside it.",
}
TOGGLE = re.compile(
    r"(bob )?(?P<off>(desativ[ae]r?|deslig(a|ar|ue)|disable|turn off) )?((ativ[ae]r?|lig(a|ar|ue)|enable|turn on) )?"
    r"(o )?(modo educativo|educational mode)( on| (?P<off_too>off))?"
)


def run(wish: Wish, *, number: int | None, choice: str, onboarding: bool, as_json: bool) -> int:
    root = tree.root_of(wish.folder)
    runs = requests.runs_of(root)
    if toggle := TOGGLE.fullmatch(fold(wish.text)):
        return _toggle(runs.filter(status__in=Session.UNFINISHED).last(), on=not (toggle["off"] or toggle["off_too"]))
    if number is None:
        path = requests.detect(wish.folder).path
        new_user = path == Request.Path.GREENFIELD and not layers.user_file().exists()
        if onboarding or (is_interactive() and (path == Request.Path.ONBOARDING or new_user)):
            init.run(wish.folder, profile="", github=None, yes=wish.yes, as_json=False)
        requests.require_assisted(wish.folder)
    say(cleanup.run())
    with refusals():
        session = find_run(None, number) if number is not None else _earlier(wish, root, choice)
        if session and session.epic.source:
            raise BadInput(f"{session} is a plan's.", f"Go on with it with `{session.command}`.")
        if session and session.status in Session.UNFINISHED:
            choice = _decide(session, wish, choice, named=number is not None)
            if choice == "review":
                return foreground.conclude(session, as_json=as_json)
            if choice == "discard":
                control.discard(session.pk, operator())
                say(f"{session} is discarded. Its work stays on {session.epic.branch}.")
                if not wish.text and not is_interactive():
                    foreground.conclude(Session.objects.get(pk=session.pk), as_json=as_json)
                    return 0
            if choice in {"discard", "new"}:
                session = None
        session = _go_on(session, wish, restart=choice == "restart") if session else _begin(wish)
    return foreground.follow(session, as_json=as_json)


def agent(folder: Path, name: str, text: str, *, push: bool, fresh: bool, as_json: bool) -> int:
    with refusals():
        session = requests.direct(folder, name, text, operator(), push=push, fresh=fresh)
    return foreground.follow(session, as_json=as_json)


def _earlier(wish: Wish, root: Path, choice: str) -> Session | None:
    """The run that this command would repeat; or else an unfinished one; or one whose pull request has news."""
    runs = requests.runs_of(root).exclude(status=Session.Status.ABORTED)
    if choice == "new":
        return None
    if wish.text and not wish.path and (same := runs.filter(request__text=wish.text).last()):
        return same
    watched = [] if wish.text or wish.path else list(runs.exclude(poll_at=None))
    for session in watched:
        follow_up.poll(session.pk)
    unfinished = runs.filter(status__in=Session.UNFINISHED).last()
    if choice and not unfinished:
        raise BadInput("There is no unfinished session here.", "Leave out --session.")
    return unfinished or (watched[-1] if watched and not is_interactive() else None)


def _decide(session: Session, wish: Wish, choice: str, *, named: bool) -> str:
    done, total = session.stories.filter(joined=True).count(), session.stories.count()
    progress = f"{done} of {total} stories are finished" if total else "it is being planned"
    say(f"An earlier session {_state(session)}: {session} ({progress}). All its work is kept.")
    other = bool(wish.text) and not Request.objects.filter(session=session, text=wish.text).exists()
    offered = {name: effect for name, effect in OPTIONS.items() if name != "new" or other}
    while not choice and not named and is_interactive() and (other or not wish.yes):
        choice = choose("What now?", {name.upper(): text for name, text in offered.items()}).lower()
        if choice == "review":
            _review(session)
            choice = ""
    if choice == "review":
        _review(session)
    if not choice and other:
        listed = "\n".join(f"  --session {name:<9} {effect}" for name, effect in offered.items())
        raise BadInput("Another request is unfinished here.", f"Say what to do with it:\n{listed}")
    return choice or "continue"


def _state(session: Session) -> str:
    if session.status != Session.Status.RUNNING:
        return "is paused"
    if running_url():
        return "is running"
    # One that a person moved on while no server was up is `running` too, but no worker has touched it since.
    moved = session.events.filter(kind="decision").exclude(actor="--yes").latest("pk").created_at
    touched = session.attempts.exclude(started_at=None).filter(Q(started_at__gt=moved) | Q(ended_at=None))
    return "crashed" if touched.exists() else "is paused"


def _review(session: Session) -> None:
    for task in session.tasks.exclude(role=""):
        say(f"{task.title}: {task.status}")
    for story in session.stories:
        account = explain.account(story) if story.joined else []
        say("\n  ".join([f"{story}: {story.status}", *account]))
    for checkpoint in session.checkpoints.filter(answer=""):
        say(describe(checkpoint))


def _go_on(session: Session, wish: Wish, *, restart: bool) -> Session:
    by = operator()
    if wish.educational is not None:
        control.explain(session.pk, by, wish.educational)
    Session.objects.filter(pk=session.pk).update(yes=wish.yes, archived=False)
    if restart:
        control.restart_story(session.pk, by)
    if wish.push:
        session.checkout.require_remote()
    intake.go_on(session, by, push=wish.push, search_path=environment.own_path())
    if session.poll_at:
        follow_up.poll(session.pk)
    control.resume(session.pk, by)
    return Session.objects.get(pk=session.pk)


def _begin(wish: Wish) -> Session:
    path = wish.path or requests.detect(wish.folder).path
    if not wish.text and is_interactive() and path != Request.Path.BROWNFIELD:
        question = "What is the new project to be?" if path == Request.Path.GREENFIELD else "What would you like done?"
        wish = wish._replace(text=requests.clean(prompt(question)))
    return requests.begin(wish, operator())


def _toggle(session: Session | None, *, on: bool) -> int:
    """For the session under way, and for good if there is none."""
    if session:
        control.explain(session.pk, operator(), on)
    else:
        layers.store(layers.user_file(), {"educational_mode": str(on).lower()})
    scope = f"for {session}" if session else "from now on"
    say(f"Educational mode is {'on' if on else 'off'} {scope}.")
    return 0
