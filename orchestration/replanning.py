"""Going on with a run whose plan has been edited. What has landed stays, and only what is stale is done again."""

import hashlib
import shlex
from itertools import count
from pathlib import Path
from typing import Any

from orchestration import imported_stories
from orchestration.engine import answers, control, leases, release, tasklist
from orchestration.engine.feedback import Feedback
from orchestration.engine.states import Actor, Refused, locked, move, note_decision, revive, tell
from orchestration.models import Session
from orchestration.preflight import Order
from sdd import edits
from sdd.errors import BadInput
from sdd.graph import dependants
from sdd.models import FINAL, Phase, Status, Story, Task
from sdd.plan import Mark, Plan
from sdd.text import printable

CHANGED = "The plan has changed since work on this task began. Bring that work in line with the task as it is now."
REDO = "An earlier version of this task has landed as {commit}. Change only what the task now asks for differently."


def is_edited(session: Session, order: Order) -> bool:
    return bool(_compare(session, order.plan)[1])


def reworded(session: Session, order: Order) -> list[str]:
    """The plan's files that the user has changed, whether or not any task has."""
    story, now, clone = session.trunk, digests(order), session.clone
    changed = sorted({path for path, _ in now.items() ^ story.plan_digests.items()})
    if not changed or control.is_closed(session):
        return []
    clone.fetch(order.checkout.path, order.head)
    if (shared := clone.common_base(story.head, order.head)) in {"", session.epic.base, story.plan_commit}:
        return changed
    files = files_of(order)  # The user has merged some of the branch, whose marks are no edit.
    return [path for path in changed if path not in files or _text(files[path]) != clone.read(shared, path)]


def files_of(order: Order) -> dict[str, Path]:
    """The plan's files and documents, by their paths on the branch."""
    return {order.on_branch(file): file for file in [*order.plan.files, *order.plan.documents.values()]}


def digests(order: Order) -> dict[str, str]:
    return {path: hashlib.sha256(file.read_bytes()).hexdigest() for path, file in files_of(order).items()}


def merge_preparation(session: Session) -> str:
    """Commands that keep the branch's marks from conflicting with an edit that was committed beside other work."""
    story, checkout, clone = session.trunk, session.checkout, session.clone
    if not story.plan_edits:
        return ""
    clone.fetch(checkout.path, head := checkout.head())
    clashes, dirty = clone.merge(head, session.epic.delivered).conflicts, checkout.uncommitted()
    # The branch holds these very texts, so taking its side adds only marks.
    paths = [path for path in clashes if path not in dirty and story.plan_edits.get(path, "") == clone.read(head, path)]
    git = ["git", "-C", str(checkout.path)]
    take, commit = [*git, "checkout", session.epic.branch], [*git, "commit", "-m", "Take the plan's marks"]
    return "".join(f"{shlex.join([*command, '--', *paths])} && " for command in (take, commit) if paths)


def apply(session: Session, order: Order, by: Actor) -> None:
    if control.is_closed(session):
        raise BadInput("This plan's run was aborted, and the plan has changed since.", "Pass --fresh.", order.plan.path)
    session.clone.fetch(order.checkout.path, order.head)
    files, changed = _files(session, order), reworded(session, order)
    try:
        with locked(session.pk) as current:
            story = current.trunk
            edit, said = _compare(current, order.plan)
            note_decision(current, by, "take the edited plan")
            if said:
                tell(current, "note", f"The plan was edited: {said}. What has landed stays.")
                control.reopen(current, story, by)
                story.completion = list(dict.fromkeys(order.plan.completion))
            else:
                tell(current, "note", f"Edited, with no task changed and nothing done again: {', '.join(changed)}.")
                _record_again(current, story, by)
            for path in (_declared(current) - files["plan_edits"].keys()).intersection(changed):
                tell(current, "note", f"Your edit to {path} is left out, since a task changes that file.")
            for name, value in files.items():
                setattr(story, name, value)
            story.save(update_fields=["completion", *files])
            _change_tasks(current, story, order, edit, by)
    except Refused as refusal:
        raise BadInput(f"The edited plan cannot be taken. {refusal}", "", order.plan.path) from None


def _record_again(session: Session, story: Story, by: Actor) -> None:
    """Past the last commit that would have carried the new text. What is proven stays so."""
    if story.phase in {Phase.RECORD, Phase.DELIVER, Phase.PUSH}:
        proven = story.proven
        control.reopen(session, story, by)
        if story.phase == Phase.DEVELOPMENT:
            move(session, story, "The plan's new text goes on the branch.", phase=Phase.RECORD, proven=proven)


def _text(file: Path) -> str:
    return printable(file.read_bytes().decode(errors="replace"))


def _declared(session: Session) -> set[str]:
    return {path for paths in session.tasks.values_list("files", flat=True) for path in paths}


def _compare(session: Session, plan: Plan) -> tuple[edits.Edit, str]:
    story, asked = session.trunk, set(plan.completion)
    edit = edits.compare(list(session.tasks.exclude(digest="").prefetch_related("story")), plan)
    criteria = asked - set(story.completion) or set(story.completion) - set(story.proven) - asked
    return edit, "; ".join(filter(None, [str(edit), "changed the completion criteria" if criteria else ""]))


def _files(session: Session, order: Order) -> dict[str, Any]:
    """The story's fields that put the plan's files, as they are now, on the branch with its next commit."""
    story, plan, clone = session.trunk, order.plan, session.clone
    texts = {path: _text(file) for path, file in files_of(order).items()}
    own, theirs = (
        [order.on_branch(file) for file in plan.files],
        _declared(session),
    )  # A task may have edited such a document.
    laid: dict[str, str | None] = dict.fromkeys(
        path for path in [*story.plan_files, *story.plan_edits] if not (order.checkout.path / path).exists()
    )
    laid |= {
        path: text
        for path, text in texts.items()
        if path in own or path in story.plan_edits or (path not in theirs and text != clone.read(story.head, path))
    }
    shared = clone.common_base(story.head, order.head)
    only_the_plan = shared and all(change.path in laid for change in clone.changes(shared, order.head))
    return {
        "plan_edits": laid,
        "plan_commit": order.head if only_the_plan else story.plan_commit,
        "plan_files": own,
        "plan_parents": plan.parents,
        "plan_digests": digests(order),
        "documents": {label: order.on_branch(file) for label, file in plan.documents.items()},
    }


def _change_tasks(session: Session, story: Story, order: Order, edit: edits.Edit, by: Actor) -> None:
    fresh = {task.key: task for task in tasklist.from_plan(order.plan, story, order.executors)}
    _take_up(session, [task for task, _ in [*edit.kept, *edit.changed]], order.plan)
    story.tasks.exclude(mark=Mark.OPEN).exclude(digest="").delete()  # They never ran, and are made anew below.
    imported_stories.make_way(session, order, [task for task, _ in edit.changed], by)
    for task in edit.removed:
        task.refresh_from_db()
        if task.status not in FINAL:
            answers.settle_own(session, task, "remove", by)
            release.leave_out(session, task, Status.CANCELLED, with_dependants=False)
        _set_aside(session, task, rename=False, mark=Mark.CANCELLED)
    for task in session.tasks.filter(digest="", key__in=fresh, status__in=FINAL):
        _set_aside(session, task, rename=True)
    for task, steps in edit.landed_steps.items():
        story.tasks.filter(pk=task.pk).update(steps=dict.fromkeys(steps, Mark.OPEN))
        if not steps or (task.key in fresh and fresh[task.key].mark == Mark.OPEN):
            _set_aside(session, task, rename=task.key in fresh, digest=task.digest if steps else "")
    landed = {name for steps in edit.landed_steps.values() for name in steps}
    for new in fresh.values():
        new.steps = {name: mark for name, mark in new.steps.items() if name not in landed}
    for task, unit in edit.kept:
        if task.status != Status.DONE:
            new = fresh[unit.id]
            fields = {name: getattr(new, name) for name in ("key", "depends_on", "rank", "steps", "agent", "model")}
            session.tasks.filter(pk=task.pk).update(
                **fields, **({"conversation": ""} if new.agent != task.agent else {})
            )
    for task, unit in edit.changed:
        if task.status == Status.DONE:
            _set_aside(session, task, rename=True)
            fresh[unit.id].may_be_empty, fresh[unit.id].guidance = not unit.by_hand, REDO.format(commit=task.commit)
        else:
            _rewrite(session, task, fresh[unit.id], by)
    _add(session, story, order, fresh)
    imported_stories.follow(session, order)


def _take_up(session: Session, tasks: list[Task], plan: Plan) -> None:
    """Those that were skipped only for following a deferred task, and no longer follow one."""
    out = {task.key: task for task in tasks if task.status in {Status.SKIPPED, Status.CANCELLED}}
    graph = {key: task.depends_on for key, task in out.items()}
    postponed = dependants(graph, session.tasks.filter(mark=Mark.DEFERRED).values_list("key", flat=True))
    for key in sorted(postponed - plan.postponed() - dependants(graph, out.keys() - postponed)):
        if (story := out[key].story).key:
            revive(session, story, status=Status.RUNNING if story.started_at else Status.PENDING)
        revive(session, out[key], status=Status.PENDING)


def _add(session: Session, story: Story, order: Order, fresh: dict[str, Task]) -> None:
    """What follows a task that was left out is left out too."""
    held, grouped = set(session.tasks.values_list("key", flat=True)), order.plan.grouped is not None
    new = [task for key, task in fresh.items() if key not in held and (task.steps or not grouped)]
    out = session.tasks.filter(mark=Mark.OPEN, status__in=[Status.SKIPPED, Status.CANCELLED]).values_list(
        "key", flat=True
    )
    skipped = dependants({task.key: task.depends_on for task in new}, out)
    for task in new:
        task.status = Status.SKIPPED if task.key in skipped and task.mark == Mark.OPEN else task.status
    imported_stories.house(story, order, new)
    for task in new:
        task.save()
        if task.status == Status.PENDING:
            move(session, task, "added")
    for task in session.tasks.exclude(status__in=FINAL):
        if task.key in fresh and fresh[task.key].status == Status.SKIPPED:  # It now follows a deferred one.
            release.leave_out(session, task, Status.SKIPPED, with_dependants=False)


def _rewrite(session: Session, task: Task, new: Task, by: Actor) -> None:
    """Its edits are kept, its verdicts are void, and its executor starts a new conversation."""
    fields = {name: getattr(new, name) for name in [*tasklist.BRIEF, "key", "rank", "agent", "model"]}
    fields |= {"conversation": "", "blocked_by": "", "errors": 0, "corrections": 0, "repairs": 0}
    if task.revision and not new.by_hand:
        asked = Feedback(gate="", asked=True).model_dump()
        fields |= {"phase": Phase.FIX, "feedback": asked, "guidance": f"{task.guidance}\n\n{CHANGED}".strip()}
    else:
        fields["phase"] = Phase.DEVELOP
    key = task.waits_for
    if answers.settle_own(session, task, "edit", by) or task.status in FINAL:
        fields |= {"status": Status.PENDING, "waits_for": ""}
    leases.take(task.attempts)
    (revive if task.status in FINAL else move)(session, task, "the plan changed it", **fields)
    release.withdraw_if_moot(session, key)


def _set_aside(session: Session, task: Task, *, rename: bool, **fields: Any) -> None:
    """It no longer stands for an item of the plan. With `rename`, another task takes its id."""
    keys = (f"{task.key[:190]}-v{number}" for number in count(1))
    key = next(key for key in keys if not session.tasks.filter(key=key).exists()) if rename else task.key
    fields = {"digest": ""} | fields
    session.tasks.filter(pk=task.pk).update(key=key, **fields, **({} if fields["digest"] else {"steps": {}}))
    session.stories.filter(key=task.key, status__in=FINAL).update(key=key)
