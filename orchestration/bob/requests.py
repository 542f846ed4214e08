"""From a sentence to a run: by Bob, or for one agent directly."""

import textwrap
from pathlib import Path
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import QuerySet

from orchestration import intake, layers, oddities, run_setup, setup
from orchestration.bob import groundwork, onboarding, tree
from orchestration.engine import control
from orchestration.engine.states import Actor, note_decision, tell
from orchestration.git.checkout import Checkout
from orchestration.models import BOB, Agent, Request, Session
from orchestration.process import environment
from sdd import team
from sdd.errors import BadInput
from sdd.models import Epic, Phase, Project, Status, Story
from sdd.text import fold, printable

LONGEST = 20_000
DIRECT = "direct"  # the format of an epic that is one agent's one task


class Wish(NamedTuple):
    folder: Path
    text: str
    path: str = ""  # to take, whatever the decision tree says
    yes: bool = False
    push: bool = False
    educational: bool | None = None


def clean(text: str) -> str:
    text = printable(text).replace("\r\n", "\n").strip()
    if not fold(text):
        raise BadInput("The request is empty.", 'Say what you want, for example: dera bob "add refresh tokens"')
    if len(text) > LONGEST:
        remedy = "Put the details in a file in the repository, and name that file in the request."
        raise BadInput(f"The request is longer than {LONGEST:,} characters.", remedy)
    return text


def require_assisted(folder: Path) -> None:
    root = tree.root_of(folder)
    resolved = layers.resolve(root, layers.app_of(root, folder))
    if resolved.config.user_profile != "bob":
        remedy = 'Use `dera run PLAN` or `dera agent dev "..."`. To have Bob back: dera config user_profile bob'
        raise BadInput(
            "The profile is `advanced`, so Bob stays out.", remedy, resolved.files[resolved.sources["user_profile"]]
        )


def runs_of(root: Path) -> QuerySet[Session]:
    """Bob's in this project that have not been archived, oldest first."""
    runs = Session.objects.filter(epic__project__path=str(root), epic__format=BOB, archived=False)
    return runs.select_related("epic__project", "request").order_by("pk")


def detect(folder: Path) -> tree.State:
    """A new project that was discarded is no ground to build the next one on."""
    ended = {"status": Session.Status.ABORTED, "archived": True, "request__path": Request.Path.GREENFIELD}
    discarded = Session.objects.filter(epic__project__path=str(tree.root_of(folder)), **ended)
    return tree.detect(folder, list(discarded.values_list("epic__branch", flat=True)))


def begin(wish: Wish, by: Actor, *, fresh: bool = True) -> Session:
    """A project that is not set up gets the detected settings. Unless `fresh`, a request has one run at a time."""
    require_assisted(wish.folder)
    state = detect(wish.folder)
    found = _setup(state.root, wish.folder, set(team.TEAM))
    if state.path == Request.Path.ONBOARDING:
        Checkout.containing(state.root).head()
        onboarding.write(state.root, "", onboarding.survey(state.root).commands)
        state, found = detect(wish.folder), _setup(state.root, wish.folder, set(team.TEAM))
        found.notes.append("The project had no settings, so the detected ones are written. `dera config` shows them.")
    path = wish.path or state.path
    new = path == Request.Path.GREENFIELD
    text = clean(wish.text) if wish.text or path != Request.Path.BROWNFIELD else ""
    if wish.push:
        Checkout.containing(state.root).require_remote()
    if state.empty and new:
        onboarding.bootstrap(state.root)
    checkout = Checkout.containing(state.root)
    with intake.admitting(checkout.path) as (project, clone):
        same = runs_of(checkout.path).filter(status__in=Session.UNFINISHED, request__text=text).last()
        if same and not fresh:
            return same
        base = groundwork.base_commit(state, checkout, clone, found.notes)
        files = set(clone.files(base))
        documents = groundwork.known_documents(state, checkout, clone, base, files, new=new)
        if taken := [name for name in ("docs", tree.STORIES) if name in files]:
            remedy = "Make it a folder, or run a plan with `dera run`."
            raise BadInput(
                f"{taken[0]} is a file, link or submodule, and Bob keeps his stories there.", remedy, state.root
            )
        notes = groundwork.uncommitted_notes(state, checkout, text)
        found.notes += intake.left_out(checkout, notes)
        found.notes += [f"Planners are shown {name}, which stays uncommitted." for name in notes]
        fields = {"push": _push(wish, checkout), "yes": wish.yes, "educational": wish.educational}
        with transaction.atomic():
            session = _create(project, checkout, BOB, text or "Map the project", base, by, found, **fields)
            folder = groundwork.NEW_PROJECT if new else groundwork.free_folder(session.epic.branch, files)
            size = "large" if new else "medium"
            Request.objects.create(session=session, text=text, path=path, folder=folder, size=size, notes=notes)
            groundwork.adopt(session, documents)
            tell(
                session, "session", f"Path: {path}. {'' if wish.path else state.reason}".strip(), status=session.status
            )
    control.resume(session.pk, by)
    return Session.objects.get(pk=session.pk)


def direct(folder: Path, agent: str, text: str, by: Actor, *, push: bool, fresh: bool) -> Session:
    """One task for one agent, through the same checks and gates, with no planning. Repeated, it goes on."""
    text, agent, checkout = clean(text), agent.removeprefix("@"), Checkout.containing(folder)
    found, head = _setup(checkout.path, folder, {agent}), checkout.head()
    if team.handle(agent) not in team.TEAM:
        found.require(agent)
    if push:
        checkout.require_remote()
    with intake.admitting(checkout.path) as (project, clone):
        same = {"epic__format": DIRECT, "agent": agent, "epic__stories__tasks__objective": text}
        session = None if fresh else Session.objects.filter(epic__project=project, **same).order_by("pk").last()
        if session:
            intake.go_on(session, by, push=push, search_path=found.search_path)
        else:
            clone.fetch(checkout.path, head)
            found.notes += intake.left_out(checkout, [])
            with transaction.atomic():
                wanted = Session.Push.YES if push else Session.Push.NO
                session = _create(project, checkout, DIRECT, text, head, by, found, agent=agent, push=wanted)
                criteria = ["What the objective asks for is done."]
                brief = {"title": session.epic.title, "objective": text, "criteria": criteria}
                session.trunk.tasks.create(key="T1", phase=Phase.DEVELOP, **brief)
                run_setup.apply(session, found)
    control.resume(session.pk, by)
    return Session.objects.get(pk=session.pk)


def _setup(root: Path, folder: Path, agents: set[str]) -> setup.Setup:
    found = setup.read(root, environment.own_path(), Agent.for_checkout(root), layers.app_of(root, folder))
    found.choose_programs(root, agents)
    if (root / ".git").exists():
        found.notes += oddities.notes(Checkout(root), found.config)
    return found


def _push(wish: Wish, checkout: Checkout) -> str:
    if wish.push:
        return Session.Push.YES
    return Session.Push.ASK if checkout.remote() else Session.Push.NO


def _create(
    project: Project, checkout: Checkout, form: str, text: str, base: str, by: Actor, found: setup.Setup, **fields: Any
) -> Session:
    title = textwrap.shorten(text, 80, placeholder="…").removesuffix("…") or text[:80]
    branch = intake.new_branch(checkout, project, title)
    place = {"base": base, "branch": branch, "target": checkout.branch()}
    epic = Epic.objects.create(project=project, title=title, format=form, **place)
    Story.objects.create(epic=epic, title=title, status=Status.RUNNING, phase=Phase.PREPARE, head=base)
    session = Session.objects.create(epic=epic, author=checkout.author(), **fields)
    run_setup.apply(session, found)
    note_decision(session, by, "start the run")
    for note in found.notes:
        tell(session, "note", note)
    tell(session, "session", f"Running {title} from {base[:10]} onto {branch}.", status=session.status)
    return session
