"""What an edit to a plan means for the tasks of its run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from sdd.models import FINAL, Status, Task
from sdd.plan import Mark, Plan, PlanTask


@dataclass
class Edit:
    kept: list[tuple[Task, PlanTask]] = field(default_factory=list)
    changed: list[tuple[Task, PlanTask]] = field(default_factory=list)
    added: list[PlanTask] = field(default_factory=list)
    removed: list[Task] = field(default_factory=list)
    reordered: list[str] = field(default_factory=list)
    landed_steps: dict[Task, list[str]] = field(default_factory=dict)  # that stand, under the ids that they now have

    def __str__(self) -> str:
        parts = {
            "added": [unit.id for unit in self.added],
            "changed": [unit.id for _, unit in self.changed],
            "removed": [task.key for task in self.removed],
            "reordered": self.reordered,
            "renumbered": [task.key for task, ids in self.landed_steps.items() if not set(ids) <= set(task.steps)],
        }
        return "; ".join(f"{what} {', '.join(names)}" for what, names in parts.items() if names)


def compare(tasks: Sequence[Task], plan: Plan) -> Edit:
    """`tasks` are those that were made from the plan. Its units are cut again, without the steps that have landed."""
    edit, asked = Edit(), [task for task in tasks if task.mark == Mark.OPEN]
    if plan.regroup:
        edit.landed_steps = _landed_steps([task for task in asked if task.status == Status.DONE], plan)
        asked = [task for task in asked if task not in edit.landed_steps]
    left, units = {task.key: task for task in asked}, [unit for unit in plan.units if unit.mark == Mark.OPEN]
    matched = {unit.id: left.pop(unit.id) for unit in units if unit.id in left}
    holder = {name: key for key, task in left.items() for name in task.steps}
    unfinished = {task.key for task in asked if task.status not in FINAL}
    for unit in units:
        sharing = (left.pop(holder[name]) for name in unit.steps if holder.get(name) in left)
        if (task := matched.get(unit.id) or next(sharing, None)) is None:
            edit.added.append(unit)
        elif task.digest != unit.digest:
            edit.changed.append((task, unit))
        else:
            edit.kept.append((task, unit))
            if task.key in unfinished and unfinished & (set(task.depends_on) ^ set(unit.depends_on)):
                edit.reordered.append(unit.id)
    edit.removed = [task for task in left.values() if not _has_landed(task)]
    return edit


def _has_landed(task: Task) -> bool:
    return task.status == Status.DONE and (task.story.joined or not task.story.key)


def _landed_steps(landed: list[Task], plan: Plan) -> dict[Task, list[str]]:
    """A step is known by its text, since a new one may have shifted the numbers."""
    assert plan.regroup
    owners = {digest: task for task in landed for digest in task.step_digests}
    unclaimed, found = Counter(d for task in landed for d in task.step_digests), {task: list[str]() for task in landed}
    for step in sorted(plan.tasks, key=lambda step: step.mark != Mark.DONE):
        if unclaimed[digest := step.digest]:
            unclaimed[digest] -= 1
            step.mark = Mark.DONE
            found[owners[digest]].append(step.id)
    plan.grouped = plan.regroup()
    return found
