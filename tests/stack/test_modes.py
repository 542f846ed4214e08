"""The ways in which `dera start` lets people in."""

import json
import re
import shutil
import signal
import socket
import subprocess
from collections import namedtuple
from pathlib import Path

import psutil
import pytest
import requests
from websockets.sync.client import connect

from dera.launcher import modes
from sdd.errors import BadInput
from tests.support.world import PLAN, stop, until

pytestmark = pytest.mark.unlearned

EMAIL, PASSWORD = "owner@example.com", "a long pass phrase"
PUBLIC = "https://dera.example.com"


class Visitor:
    """A browser; with `public`, one behind a TLS proxy at that address."""

    def __init__(self, server, public=""):
        self.local, self.origin, self.cookies = server.local, public or server.local, {}
        self.headers = {"Host": public.partition("//")[2], "X-Forwarded-Proto": "https"} if public else {}

    def go(self, path, data=None):
        if data is not None:
            token = re.search(r'csrfmiddlewaretoken" value="(\w+)', self.go(path).text)[1]
            data |= {"csrfmiddlewaretoken": token}
        with requests.Session() as direct:
            direct.trust_env = False
            response = direct.request(
                "POST" if data else "GET",
                self.local + path,
                data=data,
                headers=self.headers | {"Origin": self.origin, "Cookie": self.cookie},
                allow_redirects=False,
            )
        self.cookies |= response.cookies.get_dict()
        return response

    @property
    def cookie(self):
        return "; ".join(map("=".join, self.cookies.items()))

    def log_in(self, name, password):
        return self.go("/admin/login/?next=/", {"username": name, "password": password}).status_code


def serve(world, *args):
    server = world.serve(*args)
    [port] = {c.laddr.port for c in psutil.Process(server.pid).net_connections() if c.status == psutil.CONN_LISTEN}
    server.local, server.path = f"http://127.0.0.1:{port}", server.link.removeprefix(server.url)
    return server


def test_with_auth_a_link_makes_one_account_and_five_failures_lock_it(world):
    local = serve(world)
    operator = Visitor(local)
    operator.go(local.path)
    assert operator.go("/").status_code == 200
    assert stop(local, signal.SIGTERM) == 0

    server = serve(world, "--auth")
    operator.local, owner = server.local, Visitor(server)
    assert operator.go("/").status_code == 302, "a session that began with a link is no login"
    assert "too short" in owner.go(server.path, {"email": EMAIL, "password": "short", "again": "short"}).text
    spare = world.dera("link", expect=0).stdout.strip().removeprefix(server.url)
    assert owner.go(server.path, {"email": EMAIL, "password": PASSWORD, "again": PASSWORD}).status_code == 302
    assert [Visitor(server).go(path).status_code for path in (server.path, spare)] == [403, 403]
    assert "takes a password" in world.dera("link", expect=2).stderr

    [(viewer,)] = world.rows("select id from auth_group where name = 'Viewer'")
    account = {"username": "second", "email": "second@example.com", "groups": viewer}
    assert owner.go("/admin/auth/user/add/", account | dict.fromkeys(["password1", "password2"], PASSWORD)).is_redirect
    second = Visitor(server)
    assert second.log_in(" Second@Example.com ", PASSWORD) == 302
    assert [second.go(path).status_code for path in ("/", "/admin/auth/user/")] == [200, 403]

    tries = [Visitor(server).log_in(name, "wrong") for name in [EMAIL, EMAIL.upper(), EMAIL.title(), EMAIL, EMAIL]]
    assert [*tries, Visitor(server).log_in(EMAIL, PASSWORD)] == [200, 200, 200, 200, 429, 429]
    assert Visitor(server).log_in("second", PASSWORD) == 302
    world.dera("manage", "axes_reset", expect=0)
    assert Visitor(server).log_in(EMAIL, PASSWORD) == 302


def test_vps_is_right_behind_a_tls_proxy_and_on_the_tailnet(world):
    (world.bin / "tailscale").write_text('#!/bin/sh\n[ "$*" = "ip -4" ] && echo 127.0.0.1\n')
    (world.bin / "tailscale").chmod(0o755)
    server = serve(world, "--vps", "--host", "tailnet", "--url", f"{PUBLIC}/")
    assert server.url == PUBLIC
    owner, plain = Visitor(server, PUBLIC), Visitor(server)
    made = owner.go(server.path, {"email": EMAIL, "password": PASSWORD, "again": PASSWORD})
    assert all(cookie.secure for cookie in made.cookies)
    assert "max-age" in owner.go("/").headers["Strict-Transport-Security"]
    assert (plain.go("/").headers["Location"], plain.go("/healthz").status_code) == (f"{PUBLIC}/", 200)
    assert Visitor(server, "https://other.example.com").go("/admin/login/").status_code == 400
    address = server.local.replace("http", "ws") + "/stream"
    with connect(address, origin=PUBLIC, additional_headers={"Cookie": owner.cookie}, proxy=None) as stream:
        assert json.loads(stream.recv(30))["type"] == "Hello"

    for process in psutil.Process(server.pid).children():
        assert Path(process.exe()).name not in {"sh", "dash", "bash"}
        assert process.cmdline()[0].startswith("/")
    world.env["DERA_PUBLIC_URL"] = PUBLIC
    assert "no issues (0 silenced)" in world.dera("manage", "check", "--deploy", expect=0).stdout


def test_what_stops_a_start_is_said_in_one_line(world):
    def refusal(*args, **env):
        done = subprocess.run([*world.command, *args], env=world.env | env, capture_output=True, text=True)
        assert done.returncode == 2, done.stderr
        return [line for line in done.stderr.splitlines() if not line.startswith("Cleanup")]

    server = world.serve()
    assert refusal("--auth") == [f"dera: Dera is already running on {world.root}: {server.url}"]
    assert stop(server, signal.SIGTERM) == 0
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert refusal(PORT=port) == [f"dera: Port {port} is in use. Choose another with --port."]
    [line] = refusal("--path", world.repo / "README.md/root")
    assert "The runtime root cannot be used" in line
    assert "different modes" in refusal("--auth", "--vps")[0]
    assert "not an address" in refusal("--vps", "--url", "dera.example.com")[0]
    assert refusal(DERA_SLOTS="many")[0] == "dera: DERA_SLOTS is many."
    (world.root / ".env").write_text("DERA_SECRET_KEY=changeme\n")
    assert "shorter than 32" in refusal()[0]


@pytest.mark.parametrize(("mode", "host"), [("", "127.0.0.1"), ("auth", "127.0.0.1"), ("vps", "0.0.0.0")])
def test_where_each_mode_listens(monkeypatch, mode, host):
    monkeypatch.setattr("os.environ", {})
    assert modes.enter([mode] if mode else [], "", None, "") == host


def test_portable_finds_the_drive_and_refuses_one_under_32_gb(tmp_path, monkeypatch):
    for name, bus, flag in (("sda", "ata1", "0"), ("sdb", "usb2", "0"), ("mmcblk0", "mmc", "1")):
        (partition := tmp_path / "devices" / bus / name / f"{name}1").mkdir(parents=True)
        (partition.parent / "removable").write_text(f"{flag}\n")
        (tmp_path / "class/block").mkdir(parents=True, exist_ok=True)
        (tmp_path / "class/block" / partition.name).symlink_to(partition)
    mounted = {"/home": "/dev/sda1", "/mnt/a": "/dev/sdb1", "/mnt/b": "/dev/mmcblk01"}
    assert modes.removable(mounted, tmp_path) == [Path("/mnt/a"), Path("/mnt/b")]

    env, usage = {}, namedtuple("usage", "free")
    monkeypatch.setattr("os.environ", env)
    monkeypatch.setattr(modes, "removable", lambda _: [tmp_path])
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage(31.9e9))
    with pytest.raises(BadInput, match=r"needs 32 GB free, and there are 31\.9"):
        modes.enter(["portable"], "", None, "")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage(32e9))
    modes.enter(["portable"], "", None, "")
    assert (env["DERA_MODE"], env["DERA_HOME"]) == ("portable", str(tmp_path / ".dera"))


def test_a_run_goes_on_after_its_drive_is_mounted_elsewhere(world):
    (first := world.folder / "first").mkdir()
    world.configure(setup="pwd > installed", checks={"test": 'test "$(cat installed)" = "$(pwd)"'})
    world.plan({"T1": ""})
    world.script({"develop": ['echo "# half" > a.py; touch "$SHARED/begun"; sleep 987', "git status --short >> b.py"]})
    world.repo, world.env["DERA_HOME"] = world.repo.rename(first / "repo"), str(first / ".dera")
    running = world.background("run", PLAN)
    until((world.shared / "begun").exists)
    stop(running, signal.SIGKILL)

    second = first.rename(world.folder / "second")
    world.repo, world.env["DERA_HOME"] = second / "repo", str(second / ".dera")
    run = world.run()
    assert (run.run, run.tasks["T1"]["corrections"], world.git("show", f"{run.branch}:a.py")) == (1, 0, "# half")
