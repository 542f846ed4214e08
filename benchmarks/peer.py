"""Dera beside Bernstein, on the same plans and with agents that take the same time.

Bernstein kills processes that it finds by port or command line, and clears the git stash. So it runs only through
`confined`, where it sees no process, port, home or repository but its own.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import yaml

from benchmarks.engine import SLOTS, Graph, new_world, read_graphs, timed, write_plan
from tests.support.world import PLAN, PYTEST, World

WORKLOADS = ["chain", "independent", "taskmaster/testcraft"]
TICKS = [3, 1]  # Bernstein's default, and the shortest that it takes. Its better run counts.
PATIENCE = 75  # seconds without a landing, after which it has given up
BRANCH = "work"
STAND_IN = Path(__file__).with_name("peer_agent.py")
SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/passwd", "/etc/group", "/etc/hosts"]
NO_TELEMETRY = {"DO_NOT_TRACK": "1", "BERNSTEIN_TELEMETRY": "0", "BERNSTEIN_UPDATE_CHECK": "0"}
NAMESPACES = ["/proc/self/ns/net", "/proc/self/ns/pid"]


class Result(NamedTuple):
    """Bernstein may drop tasks: it allows itself two spawns in 10 s, and a task that meets that limit thrice fails."""

    missing: int
    seconds: float  # to its last landing


def peer(arguments: argparse.Namespace) -> None:
    """Both start cold. Dera is timed to its exit, with checks and both gates; Bernstein to its last landing."""
    if not (arguments.bernstein and arguments.graphs):
        print("peer: skipped. It needs --bernstein PATH and --graphs FILE.")
        return
    for name in arguments.workload or WORKLOADS:
        graph, seconds = _workload(name, arguments.graphs)
        print(f"{name}, {len(graph)} tasks of {seconds} s", flush=True)
        runs = [_bernstein(arguments.bernstein.resolve(), graph, seconds, tick) for tick in TICKS]
        theirs, ours = min(runs), _dera(graph, seconds)
        ratio = f"{'at least ' if theirs.missing else ''}{theirs.seconds / ours:.1f}x quicker"
        print(f"  Dera: {ours:.1f} s, {ratio}", flush=True)


def _workload(name: str, graphs: Path) -> tuple[Graph, float]:
    """The graph, and the seconds that each task's executor takes."""
    if name == "chain":
        return {f"T{n}": [f"T{n - 1}"] * (n > 1) for n in range(1, 7)}, 0.2
    if name == "independent":
        return {f"T{n}": [] for n in range(1, 17)}, 2
    if name not in (public := read_graphs(graphs)):
        sys.exit(f"{graphs} has no graph {name}.")
    return public[name], 2


def _dera(graph: Graph, seconds: float) -> float:
    with new_world() as world:
        write_plan(world, graph)
        world.configure(max_parallel=SLOTS, checks={"test": PYTEST})
        world.commit()
        world.script({"develop": [f"sleep {seconds}; echo '#' > work_$TASK.py"]})
        took = timed(world, "run", PLAN)
        assert not _missing(world, "dera/feature", graph)
        assert all({"qa", "review"} <= set(world.roles(key)) for key in graph)
        return took


def _bernstein(program: Path, graph: Graph, seconds: float, tick: int) -> Result:
    with new_world() as world:
        box, env = confined(world, program), world.env | NO_TELEMETRY
        env = {name: env[name] for name in ("HOME", "LANG", *NO_TELEMETRY)} | {
            "PATH": f"{env['PATH']}:{program.parent}"
        }
        shutil.rmtree(world.repo / ".dera-core")
        (world.bin / "claude").write_text(f"#!{program.with_name('python')} -IS\n{STAND_IN.read_text()}")
        (world.bin / "claude").chmod(0o755)
        world.git("config", "user.name", "User")
        world.git("config", "user.email", "user@example.com")
        world.commit()
        world.git("checkout", "-qb", BRANCH)
        subprocess.run([*box, program, "init"], env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        world.write(_files(graph, seconds, tick))
        world.commit()
        started = time.monotonic()
        # It detaches, so the shell keeps the namespaces, whatever its status: it may report a failed spawn that it
        # goes on to retry. All that is in them ends with the shell.
        running = world.start([*box, "sh", "-c", '"$0" run plan.yaml --auto-approve; sleep infinity', program], env)
        result = Result(len(graph), 0)
        while result.missing and time.monotonic() - started < result.seconds + PATIENCE:
            time.sleep(0.1)
            if (missing := _missing(world, BRANCH, graph)) < result.missing:
                result = Result(missing, time.monotonic() - started)
        running.kill()
        running.wait()
        time.sleep(1)  # Its processes end before their folder is removed.
    landed = f"{len(graph) - result.missing} of {len(graph)} landed by {result.seconds:.1f} s"
    print(f"  Bernstein, tick {tick} s: {landed}", flush=True)
    return result


def confined(world: World, program: Path) -> list[str]:
    """The start of a command line, once it is proven to give new network and pid namespaces."""
    venv = program.parent.parent
    if not (bwrap := shutil.which("bwrap", path=world.env["PATH"])):
        sys.exit("Bernstein is not run without bubblewrap, which is for Linux alone.")
    if not (program.is_file() and (venv / "pyvenv.cfg").is_file()):
        sys.exit(f"{program} is not the bernstein program of a virtual environment.")
    python = program.with_name("python")
    interpreters = {python.resolve().parent.parent, (python.parent / python.readlink()).parent.parent}
    box = [bwrap, "--unshare-net", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session"]
    box += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for path in map(str, [*SYSTEM, venv, *interpreters, (world.bin / "git").resolve()]):
        box += ["--ro-bind-try", path, path]
    box += ["--bind", str(world.folder), str(world.folder), "--chdir", str(world.repo), "--"]
    probe = subprocess.run([*box, "readlink", *NAMESPACES], env=world.env, capture_output=True, text=True)
    inside = set(probe.stdout.split())
    if len(inside - set(map(os.readlink, NAMESPACES))) != len(NAMESPACES):
        sys.exit(f"Bernstein is not run without network and pid namespaces of its own. {probe.stderr}".strip())
    return box


def _files(graph: Graph, seconds: float, tick: int) -> dict[str, str]:
    def stage(key: str) -> dict[str, object]:
        file = f"work_{key}.py"
        step = {"title": f"Write {file}", "description": f"Sleep {seconds} s, then write {file}.", "role": "backend"}
        step |= {"files": [file], "completion_signals": [{"type": "path_exists", "path": file}]}
        return {"name": key, "depends_on": graph[key], "steps": [step]}

    settings = {"goal": "Write the files", "cli": "claude", "model": "sonnet", "max_agents": SLOTS}
    return {
        "bernstein.yaml": yaml.safe_dump(settings | {"tuning": {"orchestrator": {"tick_interval_s": tick}}}),
        "plan.yaml": yaml.safe_dump({"name": "Feature", "stages": [stage(key) for key in graph]}),
        ".sdd/runtime/run_config.json": json.dumps({"merge_strategy": "direct"}),
    }


def _missing(world: World, branch: str, graph: Graph) -> int:
    return len({f"work_{key}.py" for key in graph} - set(world.files(branch)))
