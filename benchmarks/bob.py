"""The decision tree, the epic context, and an epic from its request to its branch."""

import argparse
import statistics
import time
from collections.abc import Callable

from benchmarks.doors import SEED
from benchmarks.engine import new_world, timed
from orchestration.bob import tree
from tests.support.bob import REQUEST, BobsWorld, story


def median_ms(work: Callable[[], object]) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return 1000 * (time.perf_counter() - started)

    return statistics.median(once() for _ in range(21))


def bob(_: argparse.Namespace) -> None:
    with new_world(BobsWorld) as world:
        world.git("rm", "-q", "ARCHITECTURE.md")
        world.write({f"src/{n % 100}/{n}.txt": f"{n}\n" for n in range(7000)})
        world.commit()
        for number in range(20):
            world.git("branch", f"dera/epic-{number}", world.git("commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "x"))
        commands = {name: statistics.median(timed(world, name) for _ in range(5)) for name in ("detect", "config")}
        print(
            f"decision tree, 7,000 files and 20 unmerged branches: {median_ms(lambda: tree.detect(world.repo)):.1f} ms"
        )
        print(", ".join(f"dera {name}: {seconds:.2f} s" for name, seconds in commands.items()))
        world.dera("status", expect=0)
        print(world.dera("manage", "shell", "-v0", "-c", f"{SEED}, context; context(500)", expect=0).stdout.strip())
    for size in (1, 5, 40):
        with new_world(BobsWorld) as world:
            world.planned([story(f"S{n}", [f"S{n - 4}"] * (n > 4)) for n in range(1, size + 1)])
            took = timed(world, "bob", REQUEST, "--yes")
            print(f"{size} stories, {len(world.calls())} agent runs that answer at once: {took:.1f} s")
