"""A CI bot against the whole stack."""

import json
import re
import subprocess
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.stack.test_launcher import get
from tests.support.bob import REQUEST, story
from tests.support.world import PLAN, until

RECIPE = Path(__file__).parents[2] / "docs/api.md"


class Bot:
    def __init__(self, world, *scopes):
        self.server = world.serve()
        self.token = world.dera(
            "token", "create", "ci", *(f"--scope={scope}" for scope in scopes), expect=0
        ).stdout.strip()
        self.auth = {"Authorization": f"Bearer {self.token}"}
        world.dera("manage", "shell", "-c", f"Project.objects.create(name='shop', path={str(world.repo)!r})", expect=0)

    def __call__(self, path, body=None, headers=None, url=""):
        data = None if body is None else json.dumps(body).encode()
        sent = self.auth | {"Content-Type": "application/json"} | (headers or {})
        try:
            response = urllib.request.urlopen(
                urllib.request.Request(url or f"{self.server.url}/api/v1/{path}", data, sent)
            )
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, json.load(response)

    def socket(self, query="", **options):
        return connect(f"{self.server.url.replace('http', 'ws')}/stream{query}", proxy=None, **options)


def test_the_documented_recipe_starts_work_and_has_a_ci_failure_repaired(world, program):
    for tool in ("curl", "jq"):
        world.install(program(tool))
    world.plan({"T1": ""})
    world.script({"repair": ["echo '# mended' > mended.py"]})
    bot = Bot(world)
    script = re.search(r"```sh\n(#!/bin/sh.*?)```", RECIPE.read_text(), re.DOTALL)[1]
    ci = 'git cat-file -e "$COMMIT:mended.py" || { echo "no mended.py on Python 3.9"; exit 1; }'
    env = {
        "DERA_URL": bot.server.url,
        "DERA_TOKEN": bot.token,
        "PROJECT": "shop",
        "PLAN": PLAN,
        "BUILD_ID": "7",
        "TEST": ci,
    }
    done = subprocess.run(["sh", "-c", script], cwd=world.repo, env=world.env | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

    assert world.roles("ci-repair-1") == ["repair", "qa", "review"]
    assert "no mended.py on Python 3.9" in world.calls(role="repair")[0].prompt
    assert [result["passed"] for result in bot("ci-results/")[1]["results"]] == [False, True]
    assert [task["status"] for task in json.loads(done.stdout)["tasks"]] == ["done", "done"]
    assert "+# mended" in bot("tasks/2/diff/")[1]["diff"]


def test_one_key_starts_one_run_and_cancel_ends_it(world):
    world.plan({"T1": ""})
    world.script({"develop": ["sleep 600"]})
    bot = Bot(world)
    order, key = {"project": 1, "plan": PLAN, "fresh": True}, {"Idempotency-Key": "build-1"}
    with ThreadPoolExecutor(4) as together:
        statuses = [status for status, _ in together.map(lambda _: bot("sessions/", order, key), range(4))]
    assert statuses.count(201) == 1
    assert set(statuses) <= {200, 201, 409}
    assert bot("sessions/", order, key)[0] == 200
    assert bot("sessions/", order | {"fresh": False}, key)[0] == 409
    assert len(bot("sessions/")[1]["results"]) == 1

    for field, bad in [
        ("plan", "../home"),
        ("plan", "README.md"),
        ("agent", "nobody"),
        ("project", "other"),
        ("frsh", True),
    ]:
        status, refusal = bot("sessions/", order | {field: bad}, {"Idempotency-Key": "free-again"})
        assert (status, list(refusal["error"]["fields"])) == (400, [field])
    assert bot("sessions/1/wait/?timeout=1")[1]["status"] == "running"
    assert bot("sessions/1/cancel/", {})[1]["status"] == "aborted"


def test_the_stream_has_the_five_types_replays_and_checks_who_listens(world):
    world.plan({"T1": ""})
    world.script({"qa": ["echo prose"]})
    bot = Bot(world, "read")
    cookie = {"Cookie": "; ".join(h.partition(";")[0] for h in get(bot.server.link).headers.get_all("Set-Cookie"))}
    for options in [
        {},
        {"origin": bot.server.url},
        {"additional_headers": {"Authorization": "Bearer wrong"}},
        {"additional_headers": cookie},
        {"additional_headers": cookie, "origin": "http://127.0.0.1:9"},
        {"additional_headers": cookie, "origin": "null"},
    ]:
        with pytest.raises(InvalidStatus, match="403"):
            bot.socket(**options)
    assert get(f"{bot.server.url}/stream").status == 401

    def events(socket, count):
        heard = (json.loads(socket.recv(30)) for _ in range(1000))
        numbered = (event for event in heard if "id" in event)
        return [next(numbered) for _ in range(count)]

    with bot.socket(additional_headers=cookie, origin=bot.server.url, max_queue=None) as live:
        assert json.loads(live.recv(30))["type"] == "Hello"  # What happens from here on is sent.
        world.run(expect=3)
        polled = json.loads(get(f"{bot.server.url}/stream?after=0", bot.auth).body)["events"]
        assert events(live, len(polled)) == polled
    shapes = {
        "BobPhaseChange": {"phase", "story", "executor"},
        "BobAgentSpawned": {"agent", "pid", "task"},
        "BobAgentCompleted": {"agent", "pid", "success", "duration"},
        "BobSurfaceDecision": {"criteria", "action", "context"},
        "BobError": {"phase", "message", "recoverable"},
    }
    assert {event["type"] for event in polled} == {*shapes, "DeraEvent"}
    assert all(shapes.get(event["type"], set()) <= set(event) for event in polled)

    with bot.socket("?after=5", additional_headers=bot.auth) as late:
        assert events(late, len(polled) - 5) == polled[5:]
        world.dera("token", "revoke", "ci", expect=0)
        with pytest.raises(ConnectionClosed):
            late.recv(30)


@pytest.mark.long
def test_schemathesis_finds_no_server_error(world):
    world.env["DERA_API_RATE"] = "100000/min"
    world.plan({"T1": "", "T2": "", "T3": "T2"})
    world.script({"T2 qa": [{"verdict": "rejected"}]})
    bot = Bot(world, "read", "run", "answer")
    bot("sessions/", {"project": 1, "plan": PLAN})
    until(lambda: bot("sessions/1/wait/")[1]["status"] == "waiting")
    options = [
        "--checks=not_a_server_error,response_schema_conformance",
        "--max-examples=15",
        "--seed=1",
        "--suppress-health-check=too_slow",
        "--request-timeout=120",
        "--phases=examples,fuzzing,coverage",
    ]
    argv = [Path(sys.executable).with_name("schemathesis"), "run", f"{bot.server.url}/api/schema/", *options]
    done = subprocess.run(
        [*argv, "--exclude-path-regex=wait", "-H", f"Authorization: Bearer {bot.token}"],
        cwd=world.shared,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-6000:] + world.logs()
    assert "Traceback" not in world.logs()


def test_a_bot_makes_a_request_edits_the_plan_and_cannot_get_round_c005(place):
    place.add_remote()
    place.planned([story("S1", destructive=["Drops a table."])])
    bot = Bot(place, "read", "run", "answer")

    def question():
        until(lambda: bot("sessions/1/wait/")[1]["status"] == "waiting")
        return bot("checkpoints/?open=true")[1]["results"][0]

    assert bot("projects/1/detect/")[1]["path"] == "enhancement"
    for wrong in ({}, {"request": "?"}, {"request": "x", "plan": PLAN}, {"request": "x", "agent": "dev"}):
        assert bot("sessions/", {"project": 1, **wrong})[0] == 400
    order = {"project": "shop", "request": REQUEST, "yes": True}
    assert [bot("sessions/", order | more)[0] for more in ({"push": True}, {}, {})] == [403, 201, 200]
    asked = question()
    [document] = bot("documents/?label=Story")[1]["results"]
    harmless = {"text": document["text"].replace("[Drops a table.]", "[]")}
    assert bot(f"checkpoints/{asked['id']}/answer/", {"option": "go"})[0] == 403
    assert bot(f"documents/{document['id']}/edit/", harmless)[0] == 403

    place.dera("answer", f"c{asked['id']}", "go", expect=0)
    asked = question()
    assert (asked["kind"], bot(f"checkpoints/{asked['id']}/answer/", {"option": "go"})[0]) == ("C005", 403)
    assert bot("sessions/1/restart/", {})[0] == 409
    assert bot("sessions/1/resume/", {})[1]["status"] == "waiting"
    assert place.on_remote(bot("sessions/1/")[1]["branch"]) == ""

    bot.auth = {"Authorization": f"Bearer {place.dera('token', 'create', 'plain').stdout.strip()}"}
    assert bot("sessions/", order | {"request": "add more"})[0] == 403
