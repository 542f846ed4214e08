"""Runs whose processes are killed."""

import argparse
import random
import statistics
import subprocess
import time
from contextlib import suppress

import psutil

from benchmarks.engine import SLOTS, new_world
from tests.support.world import PLAN, World, alive, child, until

COMMANDS = {"worker": "dera.worker", "broker": "-server", "web server": "daphne"}
TASKS = 200


def resume(_: argparse.Namespace) -> None:
    """From SIGKILL to the start of the next agent. The launcher is started again at once, as a service would be."""
    for victim in ("worker", "broker", "launcher"):
        took = []
        for _round in range(3):
            with new_world() as world:
                took.append(_interrupted(world, victim))
        print(
            f"{victim} killed: the next agent starts after {statistics.median(took):.1f} s, at most {max(took):.1f} s"
        )


def _interrupted(world: World, victim: str) -> float:
    world.plan({"T1": ""})
    world.script({"develop": ['echo "#" > a.py; until [ -e "$SHARED/go" ]; do sleep .02; done']})
    running = world.background("run", PLAN)
    until(world.calls)
    (running if victim == "launcher" else child(running, COMMANDS[victim])).kill()
    killed = time.time()
    (world.shared / "go").touch()
    running = world.background("run", PLAN) if victim == "launcher" else running
    assert running.wait(60) == 0
    return world.calls()[1].start - killed


def soak(arguments: argparse.Namespace) -> None:
    """Random kills until half the tasks have landed. Then none, so that the memory of one set of processes shows."""
    draw, kills, memory = random.Random(arguments.seed), dict.fromkeys([*COMMANDS, "launcher"], 0), {}
    with new_world() as world:
        world.configure(max_parallel=SLOTS)
        world.plan({f"T{n}": f"T{n - draw.randint(8, 16)}" if n > 16 else "" for n in range(1, TASKS + 1)})
        world.script({"develop": ['echo "# $TASK" >> work_$TASK.py; sleep .5']})
        server, running, started = world.serve(), world.background("run", PLAN), time.monotonic()
        until(world.calls)
        while running.poll() is None:
            time.sleep(draw.uniform(1, 6))
            [(landed,)] = world.rows("select count(*) from sdd_task where status = 'done'")
            if landed >= TASKS / 2:
                memory[landed] = _megabytes(server)
                continue
            kills[victim := draw.choice(list(kills))] += 1
            if victim != "launcher" and server.poll() is None:
                child(server, COMMANDS[victim]).kill()
                continue
            for process in (running, server):
                process.kill()
                process.wait()
            server, running = world.serve(), world.background("run", PLAN)
        assert running.returncode == 0, running.output()[-3000:] + world.logs()
        landed = world.git("log", "--format=%(trailers:key=Dera-Task,valueonly)", "main..dera/feature").split()
        assert sorted(landed) == sorted(f"T{n}" for n in range(1, TASKS + 1))
        assert set(world.rows("select corrections, errors from sdd_task")) == {(0, 0)}, world.logs()
        world.assert_green("dera/feature")
        print(f"{TASKS} tasks landed once each in {time.monotonic() - started:.0f} s, with these kills: {kills}")
        print("MB of launcher and servers, by tasks landed:", ", ".join(f"{n}: {mb:.0f}" for n, mb in memory.items()))


def _megabytes(server: subprocess.Popen[bytes]) -> float:
    total = 0
    for process in alive([psutil.Process(server.pid), *psutil.Process(server.pid).children()]):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total / 1e6
