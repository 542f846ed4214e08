"""Runs, commands and the server at rest."""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from kb.sidecars import IDLE_SECONDS
from orchestration.process import tools
from tests.conftest import TOOLS
from tests.support.world import PLAN, World, alive, family

Graph = dict[str, list[str]]
SLOTS = 8


@contextmanager
def new_world(kind: type[World] = World) -> Iterator[World]:
    programs = [tools.find(tool, TOOLS) or tools.install(tool, TOOLS) for tool in (tools.REDIS, tools.SANDBOX)]
    with tempfile.TemporaryDirectory() as folder, kind(Path(folder), programs) as world:
        yield world


def random_graph(size: int, seed: int) -> Graph:
    """Like real plans, it is narrow: each task follows one or two of the few before it."""
    draw = random.Random(seed)
    earlier = {n: range(max(1, n - 4), n) for n in range(1, size + 1)}
    return {
        f"T{n}": [f"T{d}" for d in draw.sample(near, min(len(near), draw.randint(1, 2)))] for n, near in earlier.items()
    }


def read_graphs(file: Path) -> dict[str, Graph]:
    found = {}
    for entry in json.loads(file.read_text()):
        keys = {task["id"]: f"T{n}" for n, task in enumerate(entry["tasks"], 1)}
        found[entry["name"]] = {
            keys[task["id"]]: [keys[each] for each in task["depends_on"]] for task in entry["tasks"]
        }
    return found


def timed(world: World, *args: str) -> float:
    started = time.monotonic()
    world.dera(*args, expect=0)
    return time.monotonic() - started


def write_plan(world: World, graph: Graph) -> None:
    world.configure(max_parallel=SLOTS)
    world.plan({key: ", ".join(after) for key, after in graph.items()})


def idle(_: argparse.Namespace) -> None:
    """Boot to the first page, and the whole stack at rest after a run."""
    with new_world() as world:
        # As users install it: the development tools bring in libraries that Django would load.
        subprocess.run(["uv", "-q", "venv", "--python", sys.executable, world.folder / "venv"], check=True)
        subprocess.run(
            ["uv", "-q", "pip", "install", "--compile-bytecode", "--python", world.folder / "venv", TOOLS.parent],
            check=True,
        )
        world.command = [str(world.folder / "venv/bin/dera")]
        for boot in ("first", "later"):
            started = time.monotonic()
            server = world.serve()
            urllib.request.urlopen(f"{server.url}/admin/").close()
            print(f"{boot} boot to the first page: {time.monotonic() - started:.1f} s")
            if boot == "first":
                server.terminate()
                server.wait()
        world.dera("demo", "--json", expect=0)
        time.sleep(IDLE_SECONDS + 3)  # The sidecars end.
        processes = alive([psutil.Process(server.pid), *family(server)])
        before = sum(sum(process.cpu_times()[:2]) for process in processes)
        time.sleep(20)
        cpu = (sum(sum(process.cpu_times()[:2]) for process in processes) - before) / 20
        memory = [process.memory_full_info() for process in processes]
        rss, pss = (sum(getattr(each, kind, 0) for each in memory) / 1e6 for kind in ("rss", "pss"))
        parts = " + ".join(f"{each.rss / 1e6:.0f}" for each in memory if each.rss > 3e6)
        print(f"idle: {rss:.0f} MB RSS ({parts}), {pss:.0f} MB PSS, {cpu:.1%} of a core")


def commands(_: argparse.Namespace) -> None:
    """Dera's own time, with agents that answer at once, as plans and repositories grow."""
    for tasks, files in [(10, 0), (10, 7000), (200, 0)]:
        with new_world() as world:
            world.write({f"src/{n % 100}/{n}.txt": f"{n}\n" * 200 for n in range(files)})
            write_plan(world, random_graph(tasks, seed=2))
            run = timed(world, "run", PLAN)
            others = [["--help"], ["plan", PLAN], ["status"], ["report"]]
            times = {args[0]: statistics.median(timed(world, *args) for _ in range(3)) for args in others}
            shown = ", ".join(f"{name} {seconds:.2f} s" for name, seconds in times.items())
            print(f"{tasks} tasks, {files} more files: run {run:.1f} s, {shown}")
