"""A server and workers that share only Postgres, Redis and a git remote."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from orchestration.process import tools
from tests.conftest import TOOLS
from tests.support import servers
from tests.support.world import PLAN, alive, child, each, family, until, write

PROJECT = Path(__file__).parents[2]
COMPOSE = ("docker-compose", ["docker-compose"])
# Its first run writes half, and never ends. Each run says where it is.
HALF = (
    'echo "# $(pwd)" >> work_$TASK.py; '
    '[ -e "$SHARED/began-$TASK" ] || { pwd > "$SHARED/$TASK"; mv "$SHARED/$TASK" "$SHARED/began-$TASK"; sleep 987; }'
)


def elsewhere(world, name, argv, env):
    """On a machine of its own, where neither the repository nor the server's root is to be seen."""
    (home := world.folder / name).mkdir(exist_ok=True)
    hidden = [word for path in (world.repo, world.home) for word in ("--tmpfs", path)]
    wrapper = [world.bin / "bwrap", "--dev-bind", "/", "/", *hidden, "--die-with-parent"]
    return world.start([*wrapper, *argv], env | {"HOME": str(home)}, cwd=home)


def landed(world, branch="dera/feature"):
    return sorted(world.git("log", "--format=%(trailers:key=Dera-Task,valueonly)", f"main..{branch}").split())


def where(world, task):
    return (
        Path(until(lambda: (file := world.shared / f"began-{task}").exists() and file.read_text()))
        .relative_to(world.folder)
        .parts[0]
    )


def test_one_worker_is_killed_and_the_other_cut_off_and_each_task_lands_once(world, shared_servers):
    world.git("init", "-q", "--bare", str(world.folder / "exchange.git"))
    world.env |= shared_servers | {"DERA_GIT_URL": str(world.folder / "exchange.git"), "DERA_LEASE_SECONDS": "8"}
    assert "The database is empty" in world.dera("worker", expect=2).stderr
    world.env["DERA_SLOTS"] = "0"
    world.plan({"T1": "", "T2": "", "T3": "T1, T2"})
    world.script({"T1 develop": [HALF], "T2 develop": [HALF]})
    running, worker = world.background("run", PLAN), [*world.command, "worker", "--slots", "1"]
    until(lambda: "Checks: " in running.output())
    assert "waits for a worker" in world.dera("status").stdout
    with servers.Line(**shared_servers) as line:
        killed, cut_off = (elsewhere(world, n, worker, world.env | env) for n, env in (("a", {}), ("b", line.urls)))
        tasks = {where(world, task): task for task in ("T1", "T2")}
        # A worker watches its agent only once it has recorded the start, which needs the line.
        until(lambda: world.rows("select count(*) from orchestration_event where kind = 'agent_started'") == [(2,)])
        theirs = until(lambda: [p for p, name in each(family(cut_off), psutil.Process.name).items() if name == "sleep"])
        line.cut()
        child(killed, "dera.worker").kill()
        killed.wait()
        elsewhere(world, "a", worker, world.env)
        assert running.wait(120) == 0, running.output()
        until(lambda: not alive(theirs), 15)  # A worker that is still cut off stops its own agents.
        head = world.git("rev-parse", "dera/feature")
        line.mend()
        until(
            lambda: world.rows("select 1 from orchestration_event where kind = 'saved'") or "Error" in cut_off.output()
        )
        until(
            lambda: (
                world.rows(
                    "select count(*) from orchestration_worker where seen_at > now() - interval '4 s' and joined"
                )
                == [(2,)]
            )
        )

    assert (landed(world), world.run().head) == (["T1", "T2", "T3"], head)
    assert set(world.rows("select corrections, errors from sdd_task")) == {(0, 0)}
    assert world.git("show", f"{head}:work_{tasks['a']}.py").count("/a/") >= 2, "its edits waited for it"
    assert "/b/" not in world.git("show", f"{head}:work_{tasks['b']}.py")
    world.assert_green("dera/feature")


@pytest.fixture
def services():
    """As Compose itself reads them, which also validates the file."""
    program = tools.find(COMPOSE, TOOLS) or tools.install(COMPOSE, TOOLS)
    argv = [program, "--file", PROJECT / "docker-compose.yml", "config", "--format", "json"]
    return json.loads(subprocess.check_output(argv, env={"PATH": os.defpath}, text=True).replace("$$", "$"))["services"]


def test_the_compose_files_own_commands_make_a_team_whose_workers_drain(world, program, services):
    ports = {port: servers.free_port() for port in ("5432", "6379", "3000")}
    for name in ("curl", "redis-server", "redis-cli"):
        if not (world.bin / name).exists():
            world.install(program(name))
    world.install(Path(sys.executable).with_name("dera"))
    world.install(program("pg_isready", *servers.PROGRAMS))
    for volume in ("run/secrets", "srv/exchange"):
        (world.folder / volume).mkdir(parents=True)

    def native(service):
        """Volumes become folders, and the other containers' names become ports of this machine."""
        given = {name: value for name, value in services[service]["environment"].items() if value}
        return (
            world.env
            | {"PGPORT": str(ports["5432"]), "DERA_DRAIN_SECONDS": "1"}
            | {
                name: f"{world.folder}{value}"
                if value[0] == "/"
                else re.sub(
                    r"(\w+:)?\b(5432|6379|3000)$",
                    lambda found: "127.0.0.1:" * bool(found[1]) + str(ports[found[2]]),
                    value,
                )
                for name, value in given.items()
            }
        )

    def healthy(service, **env):
        kind, *test = services[service]["healthcheck"]["test"]
        argv = ["sh", "-c", *test] if kind == "CMD-SHELL" else test
        until(lambda: subprocess.call(argv, env=native(service) | env, **servers.QUIET) == 0)

    subprocess.run(services["secrets"]["command"], env=native("secrets"), check=True)
    password = Path(native("postgres")["POSTGRES_PASSWORD_FILE"]).read_text()
    with ExitStack() as held:
        initdb, command = program("initdb", *servers.PROGRAMS), services["postgres"]["command"]
        servers.new_database(held.enter_context(servers.postgres(initdb, password, ports["5432"], command)), "dera")
        world.start(services["redis"]["command"], native("redis"), cwd=world.folder)
        healthy("postgres")
        healthy("redis")
        web = world.start([*services["web"]["command"], "--host", "127.0.0.1"], native("web"))
        healthy("web")
        workers = {name: elsewhere(world, name, services["worker"]["command"], native("worker")) for name in "ab"}
        for name in workers:
            healthy("worker", HOME=str(world.folder / name))

        world.env = native("web")
        world.plan({"T1": "", "T2": ""})
        clash = write("both.py", "# same\n")
        world.script(
            {"T1 develop": [f"{clash}; {HALF}"], "T2 develop": [clash], "T2 qa": [{"verdict": "rejected"}, {}]}
        )
        running = world.background("run", PLAN)
        first = where(world, "T1")
        child(workers[first], "dera.worker").send_signal(signal.SIGTERM)
        assert workers[first].wait(60) == 0
        assert running.wait(120) == 0, running.output()

    assert landed(world) == ["T1", "T2"]
    places = [
        Path(line[2:]).relative_to(world.folder).parts[0]
        for line in world.git("show", "dera/feature:work_T1.py").splitlines()
    ]
    assert places == [first, *({"a", "b"} - {first})], "its edits followed it to the other worker"
    # Two of them still write, so only whole lines are read.
    said = [json.loads(line) for process in (web, *workers.values()) for line in process.output().split("\n")[:-1]]
    assert {"develop", "land", "deliver"} <= {line.get("phase") for line in said}
    assert password not in str(said)
