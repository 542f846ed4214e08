"""The stories of an imported plan. Each has one task, and the trunk keeps the plan's files and what does not run."""

from collections.abc import Collection, Iterable
from typing import Any

from orchestration.engine import control, release
from orchestration.engine.states import Actor, move
from orchestration.models import Session
from orchestration.preflight import Order
from sdd.drafts import StorySpec
from sdd.models import FINAL, Phase, Status, Story, Task
from sdd.plan import Mark, PlanTask


def house(trunk: Story, order: Order, tasks: Iterable[Task]) -> None:
    """Give each open task, which is not yet saved, its story."""
    units, standing = _units(order), {story.key: story for story in trunk.epic.stories.all()}
    for task in tasks:
        if unit := units.get(task.key):
            task.story = standing.get(task.key) or Story.objects.create(
                epic=trunk.epic, key=task.key, status=task.status, phase=Phase.DEVELOPMENT, **_of(trunk, order, unit)
            )


def make_way(session: Session, order: Order, changed: Collection[Task], by: Actor) -> None:
    """Before an edit changes the tasks: stories that the plan no longer asks for end, and changed ones go back."""
    for story in session.stories.filter(joined=False).exclude(key__in=_units(order)):
        if story.status not in FINAL:
            control.settle_questions(session, story, "remove", by)
            release.leave_out_story(session, story, with_dependants=False)
        story.tasks.update(mark=Mark.CANCELLED, digest="")
    for task in changed:
        if task.story.key and not task.story.joined:
            control.reopen(session, Story.objects.get(pk=task.story_id), by)
            task.refresh_from_db()


def follow(session: Session, order: Order) -> None:
    """The stories that have not joined take the plan as it is now."""
    trunk, units = session.trunk, _units(order)
    for story in session.stories.filter(joined=False, key__in=units):
        session.stories.filter(pk=story.pk).update(**_of(trunk, order, units[story.key]))
        if story.status in FINAL:  # It follows one that was left out, so an edit does not bring it back.
            for task in story.tasks.exclude(status__in=FINAL):
                move(session, task, f"skipped with {story.key}", status=Status.SKIPPED)


def _units(order: Order) -> dict[str, PlanTask]:
    return {unit.id: unit for unit in order.plan.units if order.plan.has_stories and unit.mark == Mark.OPEN}


def _of(trunk: Story, order: Order, unit: PlanTask) -> dict[str, Any]:
    agents = {"executor": order.executors.get(unit.id) or order.agent or "dev", "quality_gate": order.gates[unit.id]}
    told = {"id": unit.id, "title": unit.title, "description": unit.objective, "criteria": unit.criteria}
    spec = StorySpec.model_validate(told | agents | {"quality_gate_tools": unit.gate_tools}).assigned()
    path = trunk.beside_plan(unit.source)
    return agents | {
        "title": unit.title,
        "depends_on": unit.depends_on,
        "completion": unit.criteria,
        "draft": spec.model_dump(),
        "plan_path": path,
        "documents": trunk.documents,
        "plan_edits": {name: trunk.plan_edits[name] for name in [path] if name in trunk.plan_edits},
    }
