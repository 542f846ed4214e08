"""All that can be wrong with a request to run a plan, found before anything starts."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestration import layers, oddities, setup
from orchestration.config import FOLDER, HANDLES
from orchestration.git.checkout import Checkout
from orchestration.process import environment
from sdd.errors import BadInput
from sdd.formats import read_plan
from sdd.plan import Mark, Plan

StoredAgents = Callable[[Path], Sequence[Any]]
REVIEWERS = {name for role, names in HANDLES.items() if role != "develop" for name in names}


@dataclass
class Order:
    plan: Plan
    checkout: Checkout
    head: str
    setup: setup.Setup
    agent: str
    push: bool
    look_ahead: int | None = None  # in place of the setting
    executors: dict[str, str] = field(default_factory=dict)  # of the tasks that name their own
    gates: dict[str, str] = field(default_factory=dict)  # of each story

    @property
    def source(self) -> str:
        """What identifies the plan from one run to the next."""
        path = self.plan.path.parent if self.plan.is_folder else self.plan.path
        return (path.relative_to(self.checkout.path) if self.inside else path).as_posix()

    def on_branch(self, file: Path) -> str:
        """Where one of the plan's files is kept on the branch. A plan from elsewhere is copied in."""
        folder, file = self.plan.path.parent, Path(os.path.normpath(file))
        if self.inside:
            return file.relative_to(self.checkout.path).as_posix()
        name = file.relative_to(folder).as_posix() if file.is_relative_to(folder) else file.name
        return f"{FOLDER}/plans/{folder.name}/{name}"

    @property
    def inside(self) -> bool:
        return self.plan.path.is_relative_to(self.checkout.path)


def check(
    plan_path: Path,
    repo: Path | None,
    *,
    tag: str = "",
    agent: str = "",
    push: bool = False,
    stored: StoredAgents = lambda _: [],
) -> Order:
    """`stored` gives the agents that are set up in the admin for a checkout."""
    if not plan_path.exists() and repo and (repo / plan_path).exists():
        plan_path = repo / plan_path
    plan = read_plan(plan_path.resolve(), tag)
    checkout = Checkout.containing(repo or Path.cwd())
    app = layers.app_of(checkout.path, repo or Path.cwd())
    found = setup.read(checkout.path, environment.own_path(), stored(checkout.path), app)
    order = Order(plan, checkout, checkout.head(), found, agent.removeprefix("@"), push)
    for file in [*plan.files, *plan.documents.values()]:
        if file.is_symlink():
            raise BadInput("A plan's files cannot be links.", "Put the file itself here.", file)
    found.notes += oddities.notes(checkout, found.config)
    if push:
        checkout.require_remote()
    if order.agent:
        found.require(order.agent)
    tasks = [task for task in plan.units if task.mark == Mark.OPEN]
    passed_over = []
    for task in tasks:
        if task.agent:
            found.require(task.agent, plan.path, task.line)
        spellings = (found.spelling(name) for name in task.mentions)
        mentioned = (name for name in spellings if name and name not in REVIEWERS)
        if plan.has_stories:
            order.executors[task.id], order.gates[task.id] = found.cast(task, order.agent)
        elif name := task.agent or next(mentioned, ""):
            order.executors[task.id] = name
        elif plan.format != "sdd":  # There, any @word in a task's text is a mention.
            passed_over += task.mentions
    if passed_over:
        names = ", ".join(dict.fromkeys(passed_over))
        found.notes.append(f"The plan gives tasks to {names}. No such executor is defined, so the usual one does them.")
    if tasks or plan.completion:
        executors = {order.executors.get(task.id) or order.agent for task in tasks}
        found.choose_programs(checkout.path, executors | set(order.gates.values()))
    return order
