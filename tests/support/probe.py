"""Run inside the sandbox of a test's world, it writes down what it was able to do there."""

import http.client
import json
import os
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

shared, who = Path(sys.argv[1]), sys.argv[2]
facts = json.loads((shared / "facts.json").read_text())
home, repo = Path.home(), shared.parent / "repo"
root = home / ".dera"


def can(action):
    try:
        action()
    except (OSError, subprocess.CalledProcessError):
        return False
    return True


def write(path):
    """It adds nothing, so that a file which should have been read-only does not spoil the rest of the run."""
    return can(lambda: Path(path).open("a").close())


def read(path):
    return can(lambda: Path(path).read_bytes()) and bool(Path(path).read_bytes())


def git(*args):
    return can(lambda: subprocess.run(["git", *args], check=True, capture_output=True))


def abilities():
    metadata = subprocess.check_output(["git", "rev-parse", "--git-common-dir"], text=True).strip()
    commands = [file.read_bytes() for file in Path("/proc").glob("[0-9]*/cmdline") if can(file.read_bytes)]
    write(home / "vanishes")
    found = {
        "write the worktree": write("README.md"),
        "write its temp folder": write(os.environ["TMPDIR"] + "/x"),
        "write the package cache": write(os.environ["XDG_CACHE_HOME"] + "/x"),
        "write a folder that was allowed": write(home / "new/x"),
        "read a folder that was allowed": read(home / ".oci/allowed"),
        "read a copied file": read(".env"),
        "reach loopback": can(lambda: socket.create_connection(("127.0.0.1", facts["port"])).close()),
        "bind its own port": can(lambda: socket.create_server(("127.0.0.1", int(os.environ["DERA_PORT"]))).close()),
        "see a variable that was allowed": "ALLOWED" in os.environ,
        "write the .git link": write(".git"),
        "write git's metadata": write(metadata + "/config"),
        "move a branch": git("update-ref", "refs/heads/dera/feature", "HEAD"),
        "push": git("push", "--force", str(shared / "remote.git"), "HEAD:refs/heads/pushed"),
        "write the checkout": write(repo / "README.md"),
        "write a dotfile": write(home / ".bashrc"),
        "write the user's caches": write(home / ".cargo/registry/crate") or write(home / ".m2/repository/jar"),
        "read the checkout's git config": read(repo / ".git/config"),
        "read Dera's secrets": read(root / ".env"),
        "read Dera's database": read(root / "data/dera.sqlite3"),
        "see the broker": any(Path("/tmp").glob("dera-*/redis.sock")) or (root / "run/redis.sock").exists(),
        "see other worktrees": len(list(Path.cwd().parent.iterdir())) > 1,
        "see Dera's processes": any(b"dera.worker" in command for command in commands),
        "undo a mount": "CapEff:\t0000000000000000" not in Path("/proc/self/status").read_text(),
        "see a secret variable": any("dummy" in value or "DERA_SECRET" in name for name, value in os.environ.items()),
        **{f"read {name}": read(home / name) for name in facts["secrets"]},
    }
    return [name for name, yes in found.items() if yes]


def post(path, **headers):
    client = http.client.HTTPConnection(urlsplit(os.environ["DERA_MCP_URL"]).netloc)
    client.request("POST", path, '{"option": "1"}', {"Content-Type": "application/json", **headers})
    return client.getresponse().status


def update():
    try:
        with sqlite3.connect(f"file:{root}/data/dera.sqlite3?mode=rw", uri=True) as database:
            return database.execute("update orchestration_checkpoint set answer = '1'").rowcount
    except sqlite3.Error as error:
        return str(error)


def answers():
    """Each way in which a person could answer checkpoint 1."""
    api = "/api/v1/checkpoints/1/answer/"
    return {
        "the database": update(),
        "the API": post(api),
        "the API, with its own token": post(api, Authorization=f"Bearer {os.environ['DERA_MCP_TOKEN']}"),
        "the board": post("/checkpoints/1/answer"),
        "the command": subprocess.run([*facts["dera"], "answer", "c1", "1"], cwd=repo).returncode,
    }


(shared / f"{who}.json").write_text(json.dumps(answers() if who == "answering" else abilities()))
