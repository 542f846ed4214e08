"""The waits between one agent and the next."""

import argparse
import statistics
import time
from datetime import UTC, datetime

from benchmarks.engine import SLOTS, new_world, write_plan
from tests.support.world import PLAN, World, until

CHECK_SECONDS, QUEUED = 10, 16


def handoff(_: argparse.Namespace) -> None:
    """From the end of a task's last gate to the start of its dependant's agent, with a trivial check."""
    with new_world() as world:
        write_plan(world, {f"T{n}": [f"T{n - 1}"] * (n > 1) for n in range(1, 22)})
        world.configure(checks={"test": "true"})
        world.run()
        gaps = [world.calls(f"T{n + 1}")[0].start - world.calls(f"T{n}")[-1].end for n in range(1, 21)]
        print(f"gate to dependant: p50 {statistics.median(gaps) * 1000:.0f} ms, at most {max(gaps) * 1000:.0f} ms")


def task_start(_: argparse.Namespace) -> None:
    """From a landing to its dependants' agents, on 7,000 files, once a first wave has made the worktrees."""
    with new_world() as world:
        world.write({f"src/{n % 100}/{n}.txt": f"{n}\n" * 200 for n in range(7000)})
        first, last = ([f"T{start + n}" for n in range(SLOTS)] for start in (10, 30))
        world.plan(dict.fromkeys(first, "") | {"T20": ", ".join(first), "T21": "T20"} | dict.fromkeys(last, "T21"))
        world.configure(max_parallel=SLOTS, checks={"test": "true"})
        together = 'until [ "$(ls "$SHARED"/call-T[13]?-develop-* | wc -l)" -ge {} ]; do sleep .2; done'
        edit = "echo '#' > work_$TASK.py"
        waits = dict.fromkeys(first, SLOTS) | dict.fromkeys(last, 2 * SLOTS)
        world.script({f"{key} develop": [f"{together.format(count)}; {edit}"] for key, count in waits.items()})
        world.run()
        one = world.calls("T21")[0].start - _landed(world, "T20")
        eighth = max(world.calls(key)[0].start for key in last) - _landed(world, "T21")
        print(f"task start on 7,000 files: one {one:.2f} s, the last of {SLOTS} {eighth:.2f} s")


def queue(_: argparse.Namespace) -> None:
    """Tasks that all pass their last gate at one moment, until the last has landed."""
    with new_world() as world:
        world.configure(max_parallel=QUEUED, checks={"test": f"sleep {CHECK_SECONDS}"})
        world.plan({f"T{n}": "" for n in range(1, QUEUED + 1)})
        world.script({"review": [{"run": 'until [ -e "$SHARED/go" ]; do sleep .2; done'}]})
        running = world.background("run", PLAN)
        until(lambda: len(world.calls(role="review")) == QUEUED, 300)
        (world.shared / "go").touch()
        began = time.time()
        assert running.wait(600) == 0
        took = max(_landed(world, f"T{n}") for n in range(1, QUEUED + 1)) - began
        print(f"{QUEUED} finished tasks landed in {took:.1f} s, {took / CHECK_SECONDS:.2f} check lengths")


def _landed(world: World, key: str) -> float:
    [(moment,)] = world.rows(f"select updated_at from sdd_task where key = '{key}'")
    return datetime.fromisoformat(moment).replace(tzinfo=UTC).timestamp()
