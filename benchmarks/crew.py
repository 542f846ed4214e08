"""Many agents on two workers."""

import argparse
import shutil
import time

import psutil

from benchmarks.engine import new_world
from tests.support import servers
from tests.support.world import PLAN, World, alive, family, until

AGENTS = 64
AT_WORK = "select count(*) from orchestration_attempt where ended_at is null and pid is not null"


def crew(_: argparse.Namespace) -> None:
    """Dera's memory with 64 agents at work at once, on Postgres and Redis."""
    initdb = shutil.which("initdb", path=":".join(map(str, servers.PROGRAMS)))
    with servers.postgres(initdb) as database, servers.redis("redis-server") as broker, new_world() as world:
        exchange = str(world.folder / "exchange.git")
        world.git("init", "-q", "--bare", exchange)
        world.env |= {"DATABASE_URL": database, "REDIS_URL": broker, "DERA_GIT_URL": exchange}
        world.configure(max_parallel=AGENTS, agents={"default": {"command": ["sleep", "3000"]}})
        world.plan({f"T{n}": "" for n in range(1, AGENTS + 1)})
        world.serve("--slots", "0")
        argv = [*world.command, "worker", "--slots", str(AGENTS // 2)]
        workers = [world.start(argv, world.env | {"DERA_HOME": str(world.folder / name)}) for name in "ab"]
        until(lambda: world.rows("select count(*) from orchestration_worker") == [(3,)])
        idle, started = _megabytes(workers), time.monotonic()
        world.background("run", PLAN)
        until(lambda: _at_work(world) == AGENTS, 600)
        took = time.monotonic() - started
        time.sleep(5)
        busy, [(connections,)] = _megabytes(workers), world.rows("select count(*) from pg_stat_activity")
        each = sorted(count for (count,) in world.rows(AT_WORK + " group by worker"))
        print(f"{each} agents at work after {took:.0f} s, with {connections} Postgres processes")
        print(f"The workers, their sidecars and sandboxes: {idle:.0f} MB PSS idle, {busy:.0f} MB busy")
        print(f"For each agent: {(busy - idle) / AGENTS:.1f} MB added, {busy / AGENTS:.1f} MB in all")


def _at_work(world: World) -> int:
    return int(world.rows(AT_WORK)[0][0])


def _megabytes(workers: list) -> float:
    processes = alive([each for worker in workers for each in (psutil.Process(worker.pid), *family(worker))])
    return sum(each.memory_full_info().pss for each in processes if each.name() != "sleep") / 1e6
