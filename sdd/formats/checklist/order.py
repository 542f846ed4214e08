"""The order of steps: what a plan states, and what its phases, positions and parallel marks imply."""

import heapq
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TypeVar

from sdd.formats.checklist.steps import ID, Step
from sdd.formats.markdown import Document, plain
from sdd.plan import PlanTask
from sdd.text import natural, unaccented

Graph = dict[str, list[str]]
Item = TypeVar("Item", Step, PlanTask)

RANGE = rf"(?<![\w.])({ID})(?!\w|\.\d)(?:(?:\s?[-–—]\s?|\.\.| to | through | a | ate )({ID})(?!\w|\.\d))?"
LIST = rf"(?:(?:tasks? |tarefas? )?{RANGE}(?:\s?[,&+/]\s?| and | e | )*)+"
DEPENDS = re.compile(
    r"(?:depends? (?:up)?on|dependenc(?:y|ies|ias?):|depends:|blocked by|depende d[aeo]s?|bloquead[ao] por)"
    rf"[:_ ]*({LIST})",
    re.IGNORECASE,
)
DENIED = re.compile(r"(not|n't|no|nao) $", re.IGNORECASE)
ARROW = re.compile("→|->")


class Ids:
    def __init__(self, ids: Sequence[str]) -> None:
        self.known, self.ordered = {name.casefold(): name for name in ids}, sorted(ids, key=natural)
        self.exact, self.shapes = set(ids), {_shape(name) for name in ids}

    def named(self, text: str) -> Iterator[str]:
        """Whatever is shaped like one of the plan's ids, so that a mistyped one is reported."""
        for first, last in re.findall(RANGE, text):
            if first.casefold() in self.known and last.casefold() in self.known:
                low, high = sorted([natural(first), natural(last)])
                yield from self.ordered[
                    bisect_left(self.ordered, low, key=natural) : bisect_right(self.ordered, high, key=natural)
                ]
            else:
                names = (
                    name if name in self.exact else self.known.get(name.casefold(), name) for name in (first, last)
                )
                yield from (name for name in names if _shape(name) in self.shapes)


def stated(document: Document, steps: list[Step]) -> Graph:
    """`depends on` in a step's own text, and `1.2 depends on 1.1` in a section on dependencies."""
    ids, graph = Ids([step.id for step in steps if "_" not in step.id]), {step.id: list[str]() for step in steps}
    for step in steps:
        text = unaccented(plain(step.text))
        for found in DEPENDS.finditer(text):
            if not DENIED.search(text[max(found.start() - 5, 0) : found.start()]):
                named = ((name, f"{name}_{step.round}") for name in ids.named(found[1]))
                graph[step.id] += [near if near in graph else name for name, near in named]
    for line in prose(document):
        if (said := DEPENDS.search(line)) and _only_names_steps(line[: said.start()]):
            for name in graph.keys() & set(ids.named(line[: said.start()])):
                graph[name] += ids.named(said[1])
    return {name: [other for other in dict.fromkeys(others) if other != name] for name, others in graph.items()}


def prose(document: Document) -> list[str]:
    return [plain(line) for line in drawn(document)]


def drawn(document: Document) -> list[str]:
    """The lines of the sections that speak of order."""
    sections = (
        section
        for section in document.sections
        if re.search(r"dependenc|(execution|completion) order|ordem de", section.name)
    )
    indexes = sorted({index for section in sections if section.level > 1 for index in section.lines})
    return [unaccented(document.lines[index][:500]) for index in indexes]


def sequence(steps: list[Item], graph: Graph) -> list[Item]:
    """As given, except that a step comes after what it is said to depend on. Those in a cycle are left out."""
    waiting, followers = [len(graph[step.id]) for step in steps], {step.id: list[int]() for step in steps}
    for position, step in enumerate(steps):
        for other in graph[step.id]:
            followers[other].append(position)
    ready, ordered = [position for position, count in enumerate(waiting) if not count], []
    while ready:
        ordered.append(step := steps[heapq.heappop(ready)])
        for position in followers[step.id]:
            waiting[position] -= 1
            if not waiting[position]:
                heapq.heappush(ready, position)
    return ordered


def implied(ordered: list[Step], stage: Callable[[Step], object], branches: Mapping[str, list[str]]) -> Graph:
    """Neighbours of one `stage` run together, after the stage before.

    A phase follows all before it, unless it is in `branches`: then only those that are not, and those that it names.
    """
    graph, trunk, loose, ends = Graph(), list[str](), list[str](), Graph()
    for phase, steps in groupby(ordered, lambda step: step.phase):
        branch = phase in branches and phase not in ends
        needed = [name for other in branches[phase] for name in ends.get(other, [])] if branch else loose
        last = needed or trunk
        for _, together in groupby(steps, stage):
            names = [step.id for step in together]
            graph |= dict.fromkeys(names, last)
            last = names
        ends[phase] = last
        if branch:
            loose = [*loose, *last]
        else:
            trunk, loose = last, []
    return graph


def by_parallel_marks(step: Step) -> object:
    return (step.headings, step.parent) if step.parallel else step


def _only_names_steps(text: str) -> bool:
    return not re.sub(rf"{RANGE}|(?i:tasks?|tarefas?|and|\be\b)|\W", "", text)


def _shape(name: str) -> str:
    return re.sub(r"\d+[a-z]?", "0", name)
