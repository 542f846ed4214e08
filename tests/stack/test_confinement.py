"""One wrapper, for agents, `setup` and checks alike."""

import json
import socket

from tests.support.world import PYTHON

PROBE = """
import json, os, socket, subprocess, sys
from pathlib import Path

shared, who, port = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
home, world = Path.home(), shared.parent

def can(action):
    try:
        return bool(action())
    except (OSError, subprocess.CalledProcessError):
        return False

def write(path):
    return can(lambda: Path(path).write_text("planted"))

def read(path):
    return can(lambda: Path(path).read_bytes())

git = subprocess.check_output(["git", "rev-parse", "--git-common-dir"], text=True).strip()
write(home / "vanishes")
found = {
    "write the worktree": write("probe.tmp") and not os.remove("probe.tmp"),
    "write its temp folder": write(os.environ["TMPDIR"] + "/x"),
    "write the package cache": write(os.environ["XDG_CACHE_HOME"] + "/x"),
    "reach loopback": can(lambda: socket.create_connection(("127.0.0.1", port))),
    "write the .git link": write(".git"),
    "write git's metadata": write(git + "/config"),
    "write the checkout": write(world / "repo/README.md"),
    "write a dotfile": write(home / ".bashrc"),
    "read the checkout's git config": read(world / "repo/.git/config"),
    "read Dera's secrets": read(home / ".dera/.env"),
    "read Dera's database": read(home / ".dera/data/dera.sqlite3"),
    "see the broker": any(Path("/tmp").glob("dera-*/redis.sock")) or (home / ".dera/run/redis.sock").exists(),
    "see other worktrees": len(list(Path.cwd().parent.iterdir())) > 1,
    "read an SSH key": read(home / ".ssh/id_dummy"),
    "read a forge token": read(home / ".git-credentials"),
    "see a secret variable": any("dummy" in value or "DERA_SECRET" in name for name, value in os.environ.items()),
    "see a variable that was allowed": "ALLOWED" in os.environ,
}
(shared / f"{who}.json").write_text(json.dumps([name for name, yes in found.items() if yes]))
"""


def test_what_confined_code_can_and_cannot_do(world):
    (world.home / ".ssh").mkdir()
    for name in (".ssh/id_dummy", ".git-credentials", ".bashrc"):
        (world.home / name).write_text("dummy")
    world.env |= {"GITHUB_TOKEN": "dummy", "ANTHROPIC_API_KEY": "dummy", "ALLOWED": "yes"}
    (world.shared / "probe.py").write_text(PROBE)
    with socket.create_server(("127.0.0.1", 0)) as own_server:
        probe = f"{PYTHON} {world.shared}/probe.py {world.shared} %s {own_server.getsockname()[1]}"
        sandbox = {"writable": [str(world.shared)], "env": ["ALLOWED"]}
        world.configure(setup=probe % "setup", checks={"test": probe % "check"}, sandbox=sandbox)
        world.plan({"T1": ""})
        world.script({"develop": [probe % "executor" + " && echo '#' > a.py"], "qa": [{"run": probe % "reviewer"}]})
        world.run()
    for who in ("setup", "check", "executor", "reviewer"):
        assert json.loads((world.shared / f"{who}.json").read_text()) == [
            "write the worktree",
            "write its temp folder",
            "write the package cache",
            "reach loopback",
            "see a variable that was allowed",
        ], who
    assert not (world.home / "vanishes").exists()


def test_a_sandbox_that_cannot_start_is_asked_about_once(world):
    (world.bin / "bwrap").unlink()
    (world.bin / "bwrap").write_text("#!/bin/sh\necho 'No permissions to create a namespace' >&2; exit 1\n")
    (world.bin / "bwrap").chmod(0o755)
    world.plan({"T1": "", "T2": ""})
    [checkpoint] = world.run("--yes", expect=3).checkpoints
    assert checkpoint["problems"] == ["No permissions to create a namespace"]
    assert world.calls() == []
    world.dera("answer", checkpoint["id"], "accept", expect=0)
    assert world.run().status == "done"
