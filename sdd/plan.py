"""The one plan type that every format is read into, and the progress that is written back."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from sdd.graph import dependants

MAX_TASKS = 5_000
ALREADY_DONE = " (already done)"  # after a finished part of a task, in its description
MODELS = {"claude": r"(opus|sonnet|haiku)$|claude-", "codex": r"gpt-|o\d\b|codex-"}


class Mark(StrEnum):
    """What the plan says of a task before Dera touches it."""

    OPEN = "open"
    DONE = "done"
    CANCELLED = "cancelled"  # never to be done; its dependants go on without it
    DEFERRED = "deferred"  # not for now; nor are its dependants


def adapter_of(model: str) -> str:
    """The one that can run a model which a plan names, if any can."""
    return next((adapter for adapter, pattern in MODELS.items() if re.match(pattern, model)), "")


@dataclass
class PlanTask:
    id: str
    title: str
    line: int
    mark: Mark = Mark.OPEN
    depends_on: list[str] = field(default_factory=list)
    # For messages: where each dependency is stated, if that is not on the task's own line.
    stated_at: dict[str, tuple[Path, int]] = field(default_factory=dict)
    source: str = ""  # the task's own file, relative to the plan's folder
    objective: str = ""
    description: str = ""
    criteria: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # to create or modify
    references: list[str] = field(default_factory=list)
    tests: str = ""
    checklist: list[str] = field(default_factory=list)
    user_stories: list[str] = field(default_factory=list)
    agent: str = ""  # named outright, so it must exist
    mentions: list[str] = field(default_factory=list)  # `@names` that may be agents, or people
    model: str = ""  # for its executor
    gate: list[str] = field(default_factory=list)  # the names in a story's `quality_gate`
    gate_tools: list[str] = field(default_factory=list)
    place: str = ""  # the headings above a step, which tell it from another with the same words
    optional: bool = False
    steps: dict[str, Mark] = field(default_factory=dict)  # of a unit: the plan's items that it is made of
    step_digests: list[str] = field(default_factory=list)  # of the open ones
    may_be_empty: bool = False  # It may need no change, and the reviewers then judge the branch as it is.
    by_hand: bool = False  # Only a person can do it.

    @property
    def digest(self) -> str:
        """Changes when the work that is asked for changes, and not with its marks or its place in the order."""
        asked = [self.title, self.objective, self.description, self.criteria, self.files, self.tests]
        asked += [self.agent, self.place, "by hand" if self.by_hand else ""]
        return hashlib.sha256(re.sub(r"\[[xX]\]", "[ ]", json.dumps(asked)).encode()).hexdigest()


@dataclass
class Plan:
    format: str
    path: Path
    title: str
    tasks: list[PlanTask]
    tag: str = ""
    files: list[Path] = field(default_factory=list)  # those that hold statuses, `path` included
    documents: dict[str, Path] = field(default_factory=dict)  # companions by label, such as PRD
    user_stories: dict[str, list[str]] = field(default_factory=dict)
    completion: list[str] = field(default_factory=list)  # completion criteria that are still open
    notes: list[str] = field(default_factory=list)  # doubts that do not stop a run
    is_folder: bool = False  # It is all the stories beside `path`, which is only the first.
    has_stories: bool = False  # Its tasks are stories, each with a branch and a quality gate of its own.
    parents: dict[str, list[str]] = field(default_factory=dict)  # items that have steps below them, with those
    grouped: list[PlanTask] | None = None
    regroup: Callable[[], list[PlanTask]] | None = None  # by the marks that its tasks have now

    @property
    def units(self) -> list[PlanTask]:
        """What agents are given: the tasks, or groups of them where they are small steps."""
        return self.tasks if self.grouped is None else self.grouped

    def postponed(self) -> set[str]:
        """The open units that follow a deferred one."""
        graph = {unit.id: unit.depends_on for unit in self.units if unit.mark == Mark.OPEN}
        return dependants(graph, [unit.id for unit in self.units if unit.mark == Mark.DEFERRED])


@dataclass(frozen=True)
class Progress:
    """What to write into a plan's files. Tasks and criteria that it does not name keep their marks."""

    done: frozenset[str] = frozenset()
    blocked: Mapping[str, str] = field(default_factory=dict)  # id to reason
    sources: Mapping[str, str] = field(default_factory=dict)  # id to `PlanTask.source`
    steps: Mapping[str, list[str]] = field(default_factory=dict)  # id to the unit's open steps
    completed: int = 0
    total: int = 0
    proven: frozenset[str] = frozenset()  # completion criteria, by their text
    unproven: frozenset[str] = frozenset()
    ended: bool = False  # nothing more will run unless a person steps in
    complete: bool = False  # every task is done and every completion criterion is proven


# Gives the text of a file named relative to the plan's folder, or None if there is no such file.
Reader = Callable[[str], str | None]
