"""Making a story's task rows."""

from collections.abc import Mapping
from itertools import count
from typing import Any

from orchestration.engine.states import move
from orchestration.models import Session
from sdd.graph import chain_lengths
from sdd.models import FINAL, Phase, Status, Story, Task
from sdd.plan import Mark, Plan

BRIEF = """
    title source objective description criteria files references tests checklist user_stories depends_on digest
    steps step_digests may_be_empty by_hand
""".split()  # noqa: SIM905


def from_plan(plan: Plan, story: Story, executors: Mapping[str, str]) -> list[Task]:
    """Not yet saved."""
    graph = {task.id: task.depends_on for task in plan.units if task.mark == Mark.OPEN}
    ranks, postponed = chain_lengths(graph), plan.postponed()
    statuses = {Mark.OPEN: Status.PENDING, Mark.DONE: Status.DONE}
    return [
        Task(
            story=story,
            key=task.id,
            mark=task.mark,
            status=Status.SKIPPED if task.id in postponed else statuses.get(task.mark, Status.SKIPPED),
            phase=Phase.DEVELOP,
            rank=ranks.get(task.id, 1),
            agent=executors.get(task.id, story.executor),
            model=task.model,
            **{name: getattr(task, name) for name in BRIEF},
        )
        for task in plan.units
    ]


def append(session: Session, story: Story, stem: str, **fields: Any) -> Task:
    """A task that the plan does not have. It goes through the gates like any other."""
    taken = set(session.tasks.filter(key__startswith=stem).values_list("key", flat=True))
    key = next(key for number in count(1) if (key := f"{stem}-{number}") not in taken)
    usual = {"phase": Phase.DEVELOP, "agent": story.executor, "depends_on": carriers(story)}
    task = story.tasks.create(key=key, **usual | fields)
    move(session, task, "added")
    return task


def carry(session: Session, story: Story, commit: str, base: str, whose: str) -> Task:
    """A task that merges `commit` into the story's branch. It begins at the checks, and any clash is its repair."""
    return append(
        session,
        story,
        f"{story.key}-merge" if story.key else "merge",
        title=f"Bring in {whose}",
        objective=f"This change is {whose}. It is to work together with the branch as that is now. "
        "Only the fit is in question: neither side is to be redone or judged afresh.",
        criteria=["Both sides' changes are kept, and work together."],
        phase=Phase.CHECK,
        revision=1,
        may_be_empty=True,
        carries=commit,
        commit=commit,
        base=base,
    )


def carriers(story: Story) -> list[str]:
    """The tasks that are bringing in work which the branch does not hold yet."""
    return list(story.tasks.exclude(carries="").exclude(status__in=FINAL).values_list("key", flat=True))


def append_fix(session: Session, story: Story, problems: list[str], guidance: str = "") -> Task:
    """For what a quality gate has refused."""
    return append(
        session,
        story,
        f"{story.key}-fix" if story.key else "completion-fix",
        title=f"Meet the criteria of {story}" if story.key else "Meet the plan's completion criteria",
        objective="Every task has landed, but the final review found the problems below. Mend them.",
        description="\n".join(f"- {problem}" for problem in problems),
        criteria=["Each problem in the description is mended."],
        guidance=guidance,
    )
