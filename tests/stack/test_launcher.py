import json
import os
import signal
import socket
import stat
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest

from orchestration.process import tools
from tests.support.world import alive, child, each, family, stop, until

PROJECT = Path(__file__).parents[2]


@pytest.fixture
def world(world):
    """With no runtime root yet."""
    world.database = None
    return world


def get(url, headers=None):
    address, _, path = url.removeprefix("http://").partition("/")
    connection = HTTPConnection(address, timeout=60)
    connection.request("GET", f"/{path}", headers=headers or {})
    response = connection.getresponse()
    response.body = response.read().decode()
    connection.close()
    return response


def test_first_start_sign_in_and_ctrl_c(world):
    server = world.serve()
    assert json.loads(get(f"{server.url}/healthz").body) == {"status": "ok"}
    for page in ("/", "/admin/", "/admin/sdd/task/"):
        assert get(server.url + page).headers["Location"].startswith("/admin/login/")
    assert get(f"{server.url}/healthz", {"Host": "rebound.example"}).status == 400
    cookie = "; ".join(header.partition(";")[0] for header in get(server.link).headers.get_all("Set-Cookie"))
    assert get(f"{server.url}/admin/", {"Cookie": cookie}).status == 200
    assert get(server.link).status == 403, "the link works once"
    assert get(world.dera("link", expect=0).stdout.strip()).status == 302

    sockets = each(alive(family(server)), psutil.Process.net_connections).values()
    listening = {c.laddr.ip for own in sockets for c in own if c.status == psutil.CONN_LISTEN}
    assert listening == {"127.0.0.1"}
    assert server.url in world.dera("start", expect=2).stderr

    assert stop(server, signal.SIGINT) == 0

    secrets = (world.root / ".env").read_text()
    assert stat.S_IMODE((world.root / ".env").stat().st_mode) == 0o600
    shown = server.output() + world.logs()
    assert not [line for line in secrets.splitlines() if line.partition("=")[2] in shown]
    assert server.link.rpartition("/")[2] not in world.logs()
    world.serve()
    assert (world.root / ".env").read_text() == secrets


def test_a_crashed_child_restarts_and_five_crashes_give_up(world):
    server = world.serve()
    for crash in range(1, 6):
        everyone = family(server)
        child(server, "daphne").kill()
        if crash < 5:
            until(lambda: server.output().count("started again") == crash)  # noqa: B023
        if crash == 1:
            assert get(f"{server.url}/healthz").status == 200
    assert server.wait(30) == 1
    assert "web server crashed 5 times in 60 s; last, it was killed by signal 9" in server.output()
    until(lambda: not alive(everyone), 30)


def test_a_busy_port_stops_the_server_but_not_a_run(world):
    world.plan({"T1": ""})
    with socket.create_server(("127.0.0.1", 0)) as taken:
        world.env["PORT"] = str(taken.getsockname()[1])
        assert "is in use" in world.dera(expect=2).stderr
        assert world.run().status == "done"


def test_manage_py_is_djangos(world):
    for command in (["check"], ["migrate"], ["makemigrations", "--check", "--dry-run"]):
        subprocess.run(
            [sys.executable, PROJECT / "manage.py", *command], env=world.env, check=True, capture_output=True
        )


def test_doctor_gives_a_remedy_for_each_fault(world):
    (world.bin / "bwrap").unlink()
    (world.bin / "bwrap").write_text("#!/bin/sh\necho 'No permissions to create a namespace' >&2; exit 1\n")
    (world.bin / "bwrap").chmod(0o755)
    (world.bin / "git").unlink()
    world.env |= {"PATH": str(world.bin), "REDIS_URL": f"unix://{world.shared}/none"}
    checks = {check["name"]: check for check in json.loads(world.dera("doctor", "--json", expect=2).stdout)["checks"]}
    assert checks.pop("gh")["level"] == "note"
    assert checks.pop("disk")["detail"].endswith(str(world.root))
    assert {name: (check["level"], bool(check["remedy"])) for name, check in checks.items()} == dict.fromkeys(
        ["git", "claude", "codex", "sandbox", "redis"], ("fail", True)
    )


@pytest.mark.long
def test_redis_and_the_sandbox_are_installed_when_the_machine_has_neither(world):
    for name in [*tools.REDIS[1], *tools.SANDBOX[1]]:
        (world.bin / name).unlink(missing_ok=True)
    world.env["PATH"] = str(world.bin)
    assert json.loads(world.dera("demo", "--json", expect=0).stdout)["status"] == "done"
    assert (world.root / "tools/valkey-server/bin/valkey-server").exists()
    assert (world.root / "tools/bubblewrap/bin/bwrap").exists()


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_the_demo_works_when_installed_outside_the_checkout(world, program, source):
    def uv(*args):
        subprocess.run([program("uv"), "-q", *args], check=True, cwd=world.folder, env=os.environ | {"VIRTUAL_ENV": ""})

    if source == "wheel":
        uv("build", "--out-dir", world.folder / "dist", PROJECT)
        target = next(world.folder.glob("dist/*.whl"))
    else:
        listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=PROJECT, text=True)
        world.write(
            {
                name: (PROJECT / name).read_text()
                for name in listed.splitlines()
                if (PROJECT / name).is_file() and not name.endswith((".png", ".mo"))
            }
        )
        world.commit()
        target = f"git+{world.repo.as_uri()}"
    uv("venv", "--python", sys.executable, "venv")
    uv("pip", "install", "--python", "venv", target)
    demo = subprocess.run(
        [world.folder / "venv/bin/dera", "demo", "--json"],
        cwd=world.home,
        env=world.env,
        capture_output=True,
        text=True,
    )
    assert demo.returncode == 0, demo.stderr
    facts = json.loads(demo.stdout)
    assert [(task["status"], task["corrections"]) for task in facts["tasks"]] == [("done", n) for n in (0, 0, 1, 1, 0)]
    assert "scripted" in facts["title"]
    assert "needs a repair" in demo.stderr
    subprocess.run(
        [world.folder / "venv/bin/dera", "report"], cwd=world.home, env=world.env, check=True, capture_output=True
    )
