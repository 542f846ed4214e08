"""Every door on ten times the usual history, beside the same work on a small one; and the size of the prompts."""

import argparse
import json
import resource
import statistics
import time
from collections import defaultdict
from typing import NamedTuple

from benchmarks.doors import SEED
from benchmarks.engine import new_world, random_graph, write_plan
from tests.stack.test_launcher import get
from tests.support.bob import REQUEST, BobsWorld, story
from tests.support.world import PLAN, World


class Size(NamedTuple):
    projects: int
    tasks: int  # with 5 attempts and 20 events each
    diff_lines: int


SMALL, WIDE = Size(1, 200, 1000), Size(50, 50_000, 20_000)
CHARACTERS_PER_TOKEN = 3.5
COMMANDS = [["--help"], ["status"], ["status", "--json"], ["report"], ["logs"], ["logs", "T1"], ["answer"]]
REFUSAL = {
    "verdict": "rejected",
    "findings": [{"severity": "high", "title": "An empty name is accepted", "description": "It should be refused."}],
}

Figures = dict[str, tuple[float, int | None]]  # seconds, and queries where they are counted


def wide(_: argparse.Namespace) -> None:
    """Times are CPU times, but for the start, so that other work on the machine does not show in the ratios."""
    figures = []
    for size in (SMALL, WIDE):
        with new_world() as world:
            run = _first_run(world, size)
            figures.append(run | _commands(world) | json.loads(_shell(world, "measure()")) | _once(world))
            calls = world.calls()
    print(f"{SMALL} against {WIDE}")
    for name, (before, few) in figures[0].items():
        after, many = figures[1][name]
        queries = f"{few:4} {many:4} queries" if few is not None else ""
        print(f"{name:52}{1000 * before:8.1f} ms {1000 * after:8.1f} ms {after / before:6.1f}x {queries}")
    with new_world(BobsWorld) as world:
        world.planned([story("S1", []), story("S2", ["S1"])])
        world.dera("bob", REQUEST, "--yes", expect=0)
        for name, made in (("a plan", calls), ("a request", world.calls())):
            sizes = defaultdict(list)
            for call in made:
                sizes[call.role].append(len(call.prompt) / CHARACTERS_PER_TOKEN)
            shown = ", ".join(f"{role} {statistics.median(each):,.0f}" for role, each in sizes.items())
            print(f"prompt tokens for {name}, the median by role: {shown}")


def _first_run(world: World, size: Size) -> Figures:
    """The history, then a real run of ten tasks. The first has the long diff, and the last ends blocked."""
    world.env["DERA_KB_CURATION"] = "0"
    world.dera("status", expect=0)
    _shell(world, f"fill({size.projects}, {size.tasks})")
    write_plan(world, random_graph(10, seed=2))
    long = f"seq -f 'total = count + %.0f  # a line' {size.diff_lines} > long.py"
    world.script({"T1 develop": [long], "T10 qa": [REFUSAL]})
    took = _cpu(world, "run", PLAN, expect=None)
    assert world.rows("select key from sdd_task where status != 'done'") == [("T10",)], world.logs()
    return {"dera run, 10 tasks": (took, None)}


def _shell(world: World, call: str) -> str:
    code = f"{SEED}; from benchmarks import history; history.{call}"
    return str(world.dera("manage", "shell", "-v0", "-c", code, expect=0).stdout)


def _cpu(world: World, *args: object, expect: int | None = 0) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    world.dera(*args, expect=expect)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def _commands(world: World) -> Figures:
    commands = [*COMMANDS, ["kb", "search", "Tarefa"]]
    return {f"dera {' '.join(args)}": (min(_cpu(world, *args) for _ in range(3)), None) for args in commands}


def _once(world: World) -> Figures:
    backup, answer = _cpu(world, "backup", world.folder / "backup.tar.gz"), _cpu(world, "answer", "T10", "skip")
    started = time.monotonic()
    server = world.serve()
    cookies = get(server.link).headers.get_all("Set-Cookie")
    assert get(server.url, {"Cookie": "; ".join(cookie.partition(";")[0] for cookie in cookies)}).status == 200
    start = time.monotonic() - started
    server.terminate()
    server.wait()
    took = {"dera backup": backup, "dera answer T10 skip": answer, "dera start, to the board (elapsed)": start}
    return {name: (seconds, None) for name, seconds in took.items()}
