"""Questions about a dependency graph, given as each node's dependencies."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def find_cycle(graph: Mapping[Node, Collection[Node]]) -> list[Node]:
    """A path on which each node depends on the next and which ends where it began; empty if there is none."""
    # Two blocks of parallel steps have millions of edges between them. Whether there is a cycle shows as well if, of
    # the nodes that have the same dependencies, the first keeps them and the others depend on it.
    firsts: dict[tuple[Node, ...], Node] = {}
    lean: dict[Node, Collection[Node]] = {}
    for node, dependencies in graph.items():
        first = firsts.setdefault(tuple(dependencies), node)
        lean[node] = dependencies if first == node else [first]
    return _cycle(graph) if _cycle(lean) else []


def _cycle(graph: Mapping[Node, Collection[Node]]) -> list[Node]:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def chain_lengths(graph: Mapping[Node, Collection[Node]]) -> dict[Node, int]:
    """For each node, the number of nodes on the longest chain that starts there and follows its dependants."""
    lengths: dict[Node, int] = {}
    for node in reversed(list(TopologicalSorter(graph).static_order())):
        length = lengths.setdefault(node, 1)
        for dependency in graph.get(node, ()):
            lengths[dependency] = max(lengths.get(dependency, 1), length + 1)
    return lengths


def dependants(graph: Mapping[Node, Collection[Node]], nodes: Iterable[Node]) -> set[Node]:
    """Every node that depends on one of `nodes`, directly or not."""
    followers = defaultdict(list)
    for node, dependencies in graph.items():
        for dependency in dependencies:
            followers[dependency].append(node)
    found: set[Node] = set()
    frontier = list(nodes)
    while frontier:
        new = [node for node in followers[frontier.pop()] if node not in found]
        found.update(new)
        frontier += new
    return found


def critical_path(graph: Mapping[Node, Collection[Node]]) -> list[Node]:
    """A longest chain among the graph's own nodes, from first to last."""
    before: dict[Node, tuple[int, Node | None]] = {}
    for node in TopologicalSorter(graph).static_order():
        if node in graph:
            options = ((before[other][0] + 1, other) for other in graph[node] if other in graph)
            before[node] = max(options, key=lambda option: option[0], default=(1, None))
    path, last = [], max(before, key=lambda node: before[node][0], default=None)
    while last is not None:
        path.append(last)
        last = before[last][1]
    return path[::-1]
