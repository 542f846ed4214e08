"""Whole plans, against their lower bound and against waves."""

import argparse
import json
import math
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from benchmarks.engine import SLOTS, Graph, new_world, random_graph, timed, write_plan
from tests.support.world import PLAN

MEAN_SECONDS = {"develop": 6, "qa": 2, "review": 1, "fix": 2}
SIGMA, REJECTED, CORRECTIONS = 0.5, 0.3, 3
LEVELS = "99"


@dataclass
class Fate:
    """How long each of a task's agents takes, and which of them reject it."""

    steps: dict[str, list] = field(default_factory=lambda: {role: [] for role in MEAN_SECONDS})
    develop: float = 0
    total: float = 0

    def add(self, draw: random.Random, role: str, *, rejects: bool = False) -> None:
        seconds = round(MEAN_SECONDS[role] * draw.lognormvariate(-(SIGMA**2) / 2, SIGMA), 2)
        verdict = {"run": f"sleep {seconds}", **({"verdict": "rejected"} if rejects else {})}
        self.steps[role].append(verdict if role in {"qa", "review"} else f"sleep {seconds}; echo '#' >> work_$TASK.py")
        self.develop, self.total = self.develop or seconds, self.total + seconds


def draw_fate(draw: random.Random) -> Fate:
    (fate := Fate()).add(draw, "develop")
    for corrections in range(CORRECTIONS + 1):
        by = draw.choice(["qa", "review"]) if corrections < CORRECTIONS and draw.random() < REJECTED else ""
        fate.add(draw, "qa", rejects=by == "qa")
        if by != "qa":
            fate.add(draw, "review", rejects=by == "review")
        if not by:
            break
        fate.add(draw, "fix")
    return fate


def lower_bound(graph: Graph, fates: dict[str, Fate]) -> float:
    finish: dict[str, float] = {}
    for key in TopologicalSorter(graph).static_order():
        finish[key] = max((finish[each] for each in graph[key]), default=0) + fates[key].total
    return max(*finish.values(), sum(fate.total for fate in fates.values()) / SLOTS)


def in_waves(graph: Graph, fates: dict[str, Fate]) -> float:
    """A wave develops side by side, waits for its slowest, and then goes through the gates one task at a time."""
    seconds, order = 0.0, TopologicalSorter(graph)
    order.prepare()
    while ready := order.get_ready():
        slots = [0.0] * SLOTS
        for key in ready:
            slots[slots.index(min(slots))] += fates[key].develop
        seconds += max(slots) + sum(fates[key].total - fates[key].develop for key in ready)
        order.done(*ready)
    return seconds


def run(graph: Graph, fates: dict[str, Fate], levels: str) -> tuple[float, int]:
    """Seconds from the command to its exit, on a new runtime root, and the number of agent runs."""
    with new_world() as world:
        write_plan(world, graph)
        world.script({f"{key} {role}": steps for key, fate in fates.items() for role, steps in fate.steps.items()})
        return timed(world, "run", PLAN, "--look-ahead", levels), len(world.calls())


def graphs(arguments: argparse.Namespace) -> None:
    draw = random.Random(arguments.seed)
    chosen = {f"generated-{seed}": random_graph(size, seed) for seed, size in enumerate([6, 13])}
    if arguments.graphs:
        chosen = {}
        for entry in draw.sample(json.loads(arguments.graphs.read_text()), arguments.sample):
            names = {task["id"]: f"T{n}" for n, task in enumerate(entry["tasks"], 1)}
            chosen[entry["name"]] = {names[t["id"]]: [names[d] for d in t["depends_on"]] for t in entry["tasks"]}
    ratios = []
    for name, graph in chosen.items():
        fates = {key: draw_fate(draw) for key in graph}
        with ThreadPoolExecutor() as pool:  # Both mostly sleep.
            (plain, runs), (ahead, runs_ahead) = pool.map(run, [graph] * 2, [fates] * 2, ["0", LEVELS])
        bound, waves = lower_bound(graph, fates), in_waves(graph, fates)
        ratios.append((plain / bound, waves / ahead))
        print(
            f"{name}, {len(graph)} tasks: {plain:.1f} s / {bound:.1f} s = {plain / bound:.3f}x the lower bound. With "
            f"look-ahead {ahead:.1f} s, {waves / ahead:.2f}x quicker than waves ({waves:.1f} s), "
            f"and {runs_ahead - runs} more agent run(s)"
        )
    bound, waves = (math.prod(column) ** (1 / len(column)) for column in zip(*ratios, strict=True))
    print(f"Geometric means: {bound:.3f}x the lower bound; with look-ahead, {waves:.2f}x quicker than waves")
