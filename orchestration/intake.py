"""Turning a checked order into a run, or finding the run that it continues."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.utils.text import slugify
from filelock import FileLock

from orchestration import imported_stories, replanning, run_setup
from orchestration.config import is_setting
from orchestration.engine import control, tasklist
from orchestration.engine.states import Actor, locked, note_decision, tell
from orchestration.git.checkout import Checkout
from orchestration.git.clone import Clone
from orchestration.models import Session, clone_of
from orchestration.preflight import Order
from sdd.errors import BadInput
from sdd.models import Epic, Phase, Project, Status, Story, Task


def take(order: Order, by: Actor, *, fresh: bool = False, unpause: bool = True, yes: bool | None = None) -> Session:
    """A repository, plan and tag have one run at a time."""
    with admitting(order.checkout.path) as (project, clone):
        runs = Session.objects.filter(epic__project=project, epic__source=order.source, epic__tag=order.plan.tag)
        session = runs.order_by("pk").last()
        if session:
            session.clone.need(session.trunk.head)
        edited = session and not fresh and replanning.is_edited(session, order)
        if session and not fresh and not (edited and _is_merged(session, order)):
            if edited or (not _is_merged(session, order) and replanning.reworded(session, order)):
                replanning.apply(session, order, by)
                session = Session.objects.get(pk=session.pk)
            session.agent = order.agent or session.agent
            go_on(session, by, push=order.push, search_path=order.setup.search_path)
        else:
            start = _starting_commit(order, clone)
            if session:
                control.abort(session.pk, by)
            session = _create(order, by, project, start)
    if order.look_ahead is not None:
        Session.objects.filter(pk=session.pk).update(chosen_look_ahead=order.look_ahead)
    if yes is not None:
        Session.objects.filter(pk=session.pk).update(yes=yes)
    if unpause or session.status != Session.Status.PAUSED:
        control.resume(session.pk, by)
    session.refresh_from_db()
    return session


@contextmanager
def admitting(path: Path) -> Iterator[tuple[Project, Clone]]:
    """One run of a project is started at a time."""
    project = Project.at(path)
    clone = clone_of(project)
    clone.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(clone.folder / "intake.lock"):
        yield project, clone


def go_on(session: Session, by: Actor, *, push: bool, search_path: str) -> None:
    """Take what a repeated command brings: the settings as they are now, and perhaps the wish to push."""
    checkout, head = session.checkout, session.trunk.head
    if session.home != settings.ROOT_ID:
        problem = f"{session} was started on another runtime root that uses this database."
        raise BadInput(problem, "Go on with it there, or start another with --fresh.")
    if session.status in Session.UNFINISHED:
        now = run_setup.reread(session, search_path)
        with locked(session.pk) as current:
            current.agent = session.agent
            current.save(update_fields=["agent"])
            run_setup.apply(current, now)
    elif not checkout.git.is_ancestor(head, "HEAD"):  # The user may have deleted the branch.
        checkout.deliver(session.clone, session.epic.branch, head)
    if push and not control.is_closed(session):
        control.confirm_push(session.pk, by)


def new_branch(checkout: Checkout, project: Project, title: str) -> str:
    name = slugify(title)[:60].strip("-_") or "plan"
    return checkout.free_branch(f"dera/{name}", taken=list(project.epics.values_list("branch", flat=True)))


def left_out(checkout: Checkout, brought: Collection[str]) -> list[str]:
    """A note on the user's uncommitted changes, if there are any."""
    names = [name for name in checkout.uncommitted() if name not in brought and not is_setting(name)]
    listed = ", ".join(map(ascii, names[:5])) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
    return [f"The run starts from your last commit. Uncommitted changes are left out: {listed}."] if names else []


def _is_merged(session: Session, order: Order) -> bool:
    """The user has all of its work, so what the plan now asks for is a new run from where they stand."""
    return session.status not in Session.UNFINISHED and order.checkout.git.is_ancestor(session.trunk.head, "HEAD")


def _starting_commit(order: Order, clone: Clone) -> str:
    """The user's HEAD, with the plan's own files as they are on disk."""
    clone.fetch(order.checkout.path, order.head)
    committed, uncommitted = set(clone.files(order.head)), order.checkout.uncommitted()
    files = replanning.files_of(order)
    brought = {
        name: file.read_bytes().decode(errors="surrogateescape")
        for name, file in files.items()
        if name in uncommitted or name not in committed or not order.inside
    }
    order.plan.notes += left_out(order.checkout, files)
    tree = clone.with_files(order.head, brought)
    if not clone.changes(order.head, tree):
        return order.head
    commit = clone.commit(tree, order.head, f"Add the plan: {order.plan.title}", order.checkout.author())
    clone.keep(f"bases/{commit}", commit)
    return commit


def _create(order: Order, by: Actor, project: Project, start: str) -> Session:
    plan = order.plan
    branch = new_branch(order.checkout, project, plan.title)
    author, push = order.checkout.author(), Session.Push.YES if order.push else Session.Push.NO
    with transaction.atomic():
        epic = Epic.objects.create(
            project=project,
            title=plan.title,
            format=plan.format,
            source=order.source,
            tag=plan.tag,
            user_stories=plan.user_stories,
            base=order.head,
            branch=branch,
        )
        story = Story(
            epic=epic,
            title=plan.title,
            status=Status.RUNNING,
            head=start,
            completion=plan.completion,
            format=plan.format,
            plan_path=order.on_branch(plan.path),
            plan_files=[order.on_branch(file) for file in plan.files],
            plan_parents=plan.parents,
            plan_digests=replanning.digests(order),
            documents={label: order.on_branch(file) for label, file in plan.documents.items()},
        )
        tasks = tasklist.from_plan(plan, story, order.executors)
        idle = not plan.completion and not any(task.status == Status.PENDING for task in tasks)
        story.phase = Phase.DELIVER if idle else Phase.PREPARE
        story.save()
        imported_stories.house(story, order, tasks)
        Task.objects.bulk_create(tasks)
        session = Session.objects.create(epic=epic, agent=order.agent, author=author, push=push)
        run_setup.apply(session, order.setup)
        note_decision(session, by, "start the run")
        for note in [*plan.notes, *order.setup.notes]:
            tell(session, "note", note)
        tell(session, "session", f"Running {plan.title} from {order.head[:10]} onto {branch}.", status=session.status)
    return session
