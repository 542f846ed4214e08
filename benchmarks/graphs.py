"""Whole plans, against their lower bound and against waves."""

import argparse
import os
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from graphlib import TopologicalSorter
from typing import NamedTuple

from benchmarks.engine import SLOTS, Graph, new_world, random_graph, read_graphs, timed, write_plan
from tests.support.world import PLAN, UNITTEST

MEAN_SECONDS = {"develop": 6, "qa": 2, "review": 1, "fix": 2}
SIGMA, REJECTED, CORRECTIONS = 0.5, 0.3, 3
LEVELS = "99"
BREAKS = 0.25  # the share of fixes that change the task's interface
USES_THE_LATEST = 'for used in uses_*; do [ ! -e "$used" ] || cmp "$used" "api_${used#*.}" || exit 1; done'
AT_ONCE, BOOT_SECONDS = os.cpu_count(), 3  # Runs share the machine, a core each. No two of them boot together.

_booting = threading.Lock()


class Timing(NamedTuple):
    seconds: float  # from the command to its exit
    of_agents: float


@dataclass
class Fate:
    """How long each of a task's agents takes, and which of them reject it."""

    steps: dict[str, list] = field(default_factory=lambda: {role: [] for role in MEAN_SECONDS})
    develop: float = 0
    total: float = 0

    def add(self, draw: random.Random, role: str, *, rejects: bool = False) -> None:
        seconds = round(MEAN_SECONDS[role] * draw.lognormvariate(-(SIGMA**2) / 2, SIGMA), 2)
        if role in {"qa", "review"}:
            self.steps[role].append({"run": f"sleep {seconds}", "verdict": "rejected" if rejects else "approved"})
        else:
            edited = "api_$TASK" if role == "fix" and draw.random() < BREAKS else "work_$TASK.py"
            self.steps[role].append(f"sleep {seconds}; echo '#' >> {edited}")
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


def lower_bound_ahead(graph: Graph, fates: dict[str, Fate]) -> float:
    """Each task begins once its dependencies are developed, and nothing is ever done again."""
    start: dict[str, float] = {}
    for key in TopologicalSorter(graph).static_order():
        start[key] = max((start[each] + fates[each].develop for each in graph[key]), default=0)
    return max(start[key] + fates[key].total for key in graph)


def run(graph: Graph, fates: dict[str, Fate], levels: str, *, breaking: bool = False) -> Timing:
    """On a new runtime root. If `breaking`, a task passes its checks only on its dependencies' latest interfaces."""
    with new_world() as world:
        write_plan(world, graph)
        if breaking:
            world.configure(max_parallel=SLOTS, checks={"test": f"{UNITTEST} && {USES_THE_LATEST}"})
        script = {}
        for key, fate in fates.items():
            uses = "".join(f"; cp api_{each} uses_{key}.{each}" for each in graph[key])
            script |= {f"{key} {role}": steps for role, steps in fate.steps.items()}
            script[f"{key} develop"] = [f"{fate.steps['develop'][0]}; touch api_{key}{uses}"]
            script[f"{key} repair"] = [f"sleep {MEAN_SECONDS['fix']}{uses}"]
        world.script(script)
        with _booting:
            time.sleep(BOOT_SECONDS)
        took = timed(world, "run", PLAN, "--look-ahead", levels)
        return Timing(took, sum(call.end - call.start for call in world.calls()))


def graphs(arguments: argparse.Namespace) -> None:
    draw = random.Random(arguments.seed)
    chosen = {f"generated-{seed}": random_graph(size, seed) for seed, size in enumerate([6, 13])}
    if arguments.graphs:
        public = read_graphs(arguments.graphs)
        chosen = dict(draw.sample(list(public.items()), arguments.sample or len(public)))
    fates = [{key: draw_fate(draw) for key in graph} for graph in chosen.values()]
    rows = []
    with ThreadPoolExecutor(AT_ONCE) as pool:
        ways = [partial(run, levels="0"), partial(run, levels=LEVELS), partial(run, levels=LEVELS, breaking=True)]
        timings = [pool.map(way, chosen.values(), fates) for way in ways]
        for (name, graph), fate, plain, ahead, broken in zip(chosen.items(), fates, *timings, strict=True):
            bound, waves = lower_bound(graph, fate), in_waves(graph, fate)
            rows.append(
                {
                    "default / lower bound": plain.seconds / bound,
                    "waves / default": waves / plain.seconds,
                    "waves / look-ahead": waves / ahead.seconds,
                    "the most that it could be": waves / lower_bound_ahead(graph, fate),
                    "its agent time / default": ahead.of_agents / plain.of_agents,
                    "with breaking fixes, waves / look-ahead": waves / broken.seconds,
                    "with breaking fixes, agent time / default": broken.of_agents / plain.of_agents,
                }
            )
            ratios = " ".join(f"{ratio:.3f}" for ratio in rows[-1].values())
            print(f"{name}, {len(graph)} tasks, lower bound {bound:.1f} s, waves {waves:.1f} s: {ratios}", flush=True)
    for measure in rows[0]:
        column = [row[measure] for row in rows]
        print(f"{measure}: {statistics.geometric_mean(column):.3f} ({min(column):.3f} to {max(column):.3f})")
