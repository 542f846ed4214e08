"""Turning a checked order into a run, or finding the run that it continues."""

from pathlib import Path

from django.db import transaction
from django.utils.text import slugify
from filelock import FileLock

from orchestration import setup
from orchestration.config import FOLDER
from orchestration.engine import control
from orchestration.engine.states import Actor, locked, note_decision, tell
from orchestration.git.clone import Clone
from orchestration.models import Agent, Session, clone_of
from orchestration.preflight import Order
from sdd.errors import BadInput
from sdd.graph import chain_lengths, dependants
from sdd.models import FINAL, Epic, Phase, Project, Status, Story, Task
from sdd.plan import Mark, Plan

BRIEF = "title source objective description criteria files references tests checklist user_stories depends_on digest"


def take(order: Order, by: Actor, *, fresh: bool = False, unpause: bool = True) -> Session:
    """A repository, plan and tag have one run at a time."""
    path = order.checkout.path
    project, _ = Project.objects.get_or_create(path=str(path), defaults={"name": path.name})
    clone = clone_of(project)
    clone.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(clone.folder / "intake.lock"):
        runs = Session.objects.filter(epic__project=project, epic__source=order.source, epic__tag=order.plan.tag)
        session = runs.order_by("pk").last()
        if session and not fresh:
            _continue(session, order)
        else:
            start = _starting_commit(order, clone)
            if session:
                control.abort(session.pk, by)
            session = _create(order, by, project, start)
    if unpause or session.status != Session.Status.PAUSED:
        control.resume(session.pk, by)
    session.refresh_from_db()
    return session


def _continue(session: Session, order: Order) -> None:
    story = session.story
    if edited := _edited(story, order.plan):
        remedy = f"To run it as it is now, merge {session.epic.branch} if you want its work, and pass --fresh."
        undo = " Or undo the edit to go on with that run." * (session.status in Session.UNFINISHED)
        problem = f"This plan has changed since its run began: {', '.join(edited)}."
        raise BadInput(problem, remedy + undo, order.plan.path)
    if session.status in Session.UNFINISHED:
        session.agent, session.push = order.agent or session.agent, order.push or session.push
        now = setup.reread(session, Agent.for_checkout(order.checkout.path), order.setup.search_path)
        with locked(session.pk) as current:
            current.agent, current.push = session.agent, session.push
            current.save(update_fields=["agent", "push"])
            setup.apply(current, now)
    else:
        # The user may have deleted the branch, or may ask for the push only now.
        if not order.checkout.git.is_ancestor(story.head, "HEAD"):
            order.checkout.deliver(session.clone, session.epic.branch, story.head)
        if order.push and session.status != Session.Status.ABORTED:
            order.checkout.push(session.epic.branch, story.head)
            Session.objects.filter(pk=session.pk).update(pushed=True)


def _edited(story: Story, plan: Plan) -> list[str]:
    """What the plan now asks for, or no longer does, that the run would get wrong."""
    asked = {task.id: task.digest for task in plan.tasks if task.mark == Mark.OPEN}
    known = story.tasks.filter(mark=Mark.OPEN).exclude(digest="")
    digests = dict(known.values_list("key", "digest"))
    withdrawn = [key for key in known.exclude(status__in=FINAL).values_list("key", flat=True) if key not in asked]
    criteria = ["the completion criteria"] if set(plan.completion) - set(story.completion) else []
    return [key for key, digest in asked.items() if digests.get(key) != digest] + withdrawn + criteria


def _starting_commit(order: Order, clone: Clone) -> str:
    """The user's HEAD, with the plan's own files as they are on disk."""
    clone.fetch(order.checkout.path, order.head)
    committed, uncommitted = set(clone.files(order.head)), order.checkout.uncommitted()
    files = {order.on_branch(file): file for file in _plan_files(order)}
    brought = {
        name: file.read_bytes().decode(errors="surrogateescape")
        for name, file in files.items()
        if name in uncommitted or name not in committed or order.source != order.on_branch(order.plan.path)
    }
    if left_out := [name for name in uncommitted if name not in files and not name.startswith(f"{FOLDER}/")]:
        listed = ", ".join(map(ascii, left_out[:5])) + (f" and {len(left_out) - 5} more" if len(left_out) > 5 else "")
        order.plan.notes.append(f"The run starts from your last commit. Uncommitted changes are left out: {listed}.")
    tree = clone.with_files(order.head, brought)
    if not clone.changes(order.head, tree):
        return order.head
    commit = clone.commit(tree, order.head, f"Add the plan: {order.plan.title}", order.checkout.author())
    clone.keep(f"bases/{commit}", commit)
    return commit


def _plan_files(order: Order) -> list[Path]:
    return [*order.plan.files, *order.plan.documents.values()]


def _create(order: Order, by: Actor, project: Project, start: str) -> Session:
    plan = order.plan
    name = slugify(plan.title)[:60].strip("-_") or "plan"
    branch = order.checkout.free_branch(f"dera/{name}", taken=list(project.epics.values_list("branch", flat=True)))
    author = order.checkout.author()
    with transaction.atomic():
        epic = Epic.objects.create(
            project=project,
            title=plan.title,
            format=plan.format,
            source=order.source,
            plan_path=order.on_branch(plan.path),
            tag=plan.tag,
            plan_files=[order.on_branch(file) for file in plan.files],
            documents={label: order.on_branch(file) for label, file in plan.documents.items()},
            user_stories=plan.user_stories,
            base=order.head,
            branch=branch,
        )
        story = Story(epic=epic, title=plan.title, status=Status.RUNNING, head=start, completion=plan.completion)
        tasks = _tasks(order, story)
        idle = not plan.completion and not any(task.status == Status.PENDING for task in tasks)
        story.phase = Phase.DELIVER if idle else Phase.PREPARE
        story.save()
        Task.objects.bulk_create(tasks)
        session = Session.objects.create(epic=epic, agent=order.agent, author=author, push=order.push)
        setup.apply(session, order.setup)
        note_decision(session, by, "start the run")
        for note in [*plan.notes, *order.setup.notes]:
            tell(session, "note", note)
        tell(session, "session", f"Running {plan.title} from {order.head[:10]} onto {branch}.", status=session.status)
    return session


def _tasks(order: Order, story: Story) -> list[Task]:
    plan = order.plan
    graph = {task.id: task.depends_on for task in plan.tasks if task.mark == Mark.OPEN}
    ranks = chain_lengths(graph)
    postponed = dependants(graph, [task.id for task in plan.tasks if task.mark == Mark.DEFERRED])
    if postponed:
        plan.notes.append(f"These tasks depend on a deferred one, and are skipped: {', '.join(sorted(postponed))}.")
    statuses = {Mark.OPEN: Status.PENDING, Mark.DONE: Status.DONE}
    return [
        Task(
            story=story,
            key=task.id,
            mark=task.mark,
            status=Status.SKIPPED if task.id in postponed else statuses.get(task.mark, Status.SKIPPED),
            phase=Phase.DEVELOP,
            rank=ranks.get(task.id, 1),
            agent=order.executors.get(task.id, ""),
            **{name: getattr(task, name) for name in BRIEF.split()},
        )
        for task in plan.tasks
    ]
