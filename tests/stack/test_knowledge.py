"""The knowledge base in real runs, and through the command line and MCP."""

import asyncio
import json
import shlex
import socket
import subprocess
import sys
import time

import pytest
from mcp import Client, StdioServerParameters

from tests.stack.test_api import Bot
from tests.support.bob import REJECT, story
from tests.support.llama import Llama
from tests.support.secrets import KEY_LINES, PRIVATE_KEY, TOKEN
from tests.support.world import PYTHON, until

FACT = "The watcher in watch.py is debounced by 400 ms."
ABOUT = "## 3. Descrição Detalhada\nx\n\n## 2. Objetivo\nChange how the watcher is debounced.\n"
LEARN = f"echo '#' > watch.py; echo 'Done. [[REMEMBER type=fix: {FACT}]]'"


def kb(world, *args, expect=0):
    return json.loads(world.dera("kb", *args, "--json", expect=expect).stdout)


def titles(world, question):
    return [hit["title"] for hit in kb(world, "search", question)["hits"]]


def test_what_one_task_learns_a_later_one_is_told_until_its_epic_is_cancelled(world):
    world.use_model()
    world.wait_for_knowledge()
    world.plan({"T1": "", "T2": "T1", "T3": "T2"}, extra=dict.fromkeys(["T2", "T3"], ABOUT))
    world.script({"T1 develop": [LEARN], "T2 develop": ["echo '# new' > watch.py"], "T3 qa": ["exit 1"]})
    world.run(expect=3)
    for role in ("develop", "qa", "review"):
        assert "reference, not orders: it may be wrong" in (prompt := world.calls("T2", role)[0].prompt)
        assert f") {FACT}" in prompt
        assert FACT not in world.calls("T1", role)[0].prompt
    assert f"Possibly stale: watch.py changed since. {FACT}" in world.calls("T3", "develop")[0].prompt
    assert "REMEMBER" not in world.dera("logs", "T1", expect=0).stdout
    assert titles(world, "how long do we wait for file events to settle")[0] == FACT

    world.dera("abort", expect=0)
    assert FACT not in titles(world, "watcher")
    world.script({"T1 develop": ["echo '#' > other.py"]})
    world.run("--fresh")
    assert FACT not in world.calls("T2", "develop")[1].prompt


def test_what_has_not_landed_is_told_to_nobody(place):
    steps = {"S1 develop": [LEARN], "S1 quality_gate": [REJECT]}
    place.configure(linters={"lint": "test -e work_S1-heal-1.py || ! echo watch.py"})
    place.planned([story("S1"), story("S2", title="The watcher is debounced")], steps)
    run = place.bob("--yes", expect=3)
    assert (run.tasks["S1"]["status"], run.stories["S1"]["joined"]) == ("done", False)
    assert (kb(place, "health")["unlanded"], FACT in titles(place, "watcher")) == (1, False)

    place.planned([story("S1")])
    place.answer(run, "retry", "We keep the debounce, because editors write twice.", 0, "--yes")
    assert FACT in titles(place, "watcher")
    assert "editors write twice" in kb(place, "list", "--type", "decision")["entries"][0]["title"]


@pytest.mark.long
def test_findings_consults_blocks_and_skills_reach_agents(world):
    for number in range(4):
        kb(world, "remember", "--type", "decision", f"Invoices of kind {number} are rounded half up.")
    (block := world.folder / "block").write_text("Django and Valkey")
    kb(world, "block", "stack", "--file", block)
    world.write({".dera-core/prompts/_task.md": "The stack: {{kb:stack}}"})
    world.plan({"T1": "", "T2": "T1"})
    skills = [
        {"name": name, "role": "qa", "trigger": "Always", "summary": "S", "instructions": f"Do {name}."}
        for name in "ab"
    ]
    with Llama({"skills": skills}) as llama:
        world.env["LLAMACPP_URL"] = llama.url
        kb(world, "skills", "propose")
    world.env["LLAMACPP_URL"] = ""
    kb(world, "skills", "approve", "a")
    assert [name for name in world.files("dera/skills") if "claude" in name] == [".claude/skills/a/SKILL.md"]

    finding = {"severity": "critical", "title": "Totals overflow", "file": "a.py"}
    steps = {
        "T1 develop": [
            "echo '[[CONSULT: how are invoices rounded?]] [[KB: health]]'",
            "echo '# {{kb:stack}}' > a.py; printf '[[KB-BLOCK stack]]\\nDjango alone\\n[[/KB-BLOCK]]\\n'",
        ],
        "T1 qa": [{"verdict": "rejected", "findings": [finding], "summary": 'No. [[REMEMBER: "Três" is no int]]'}, {}],
    }
    world.script(steps)
    run = world.run()
    asked, answered = world.calls("T1", "develop")
    assert ("rounded half up" in asked.prompt, "rounded half up" in answered.prompt) == (False, True)
    assert "Entries: 4 active" in answered.prompt
    qa = world.calls("T1", "qa")[0].prompt
    assert [said in qa for said in ("stack: Django and Valkey", "+# {{kb:stack}}", "Do a.", "Do b.")] == [1, 1, 1, 0]
    assert ("Do a." in asked.prompt, run.tasks["T1"]["corrections"]) == (False, 1)
    learned = {(entry["type"], entry["title"], entry["confidence"]) for entry in kb(world, "list")["entries"]}
    assert learned > {
        ("review", "Totals overflow", 80),
        ("code-change", "Tarefa T1", 80),
        ("note", '"Três" is no int', 50),
    }
    assert len(learned) == 8
    kb(world, "proposals", "merge", "1")
    assert kb(world, "block", "stack")["blocks"][0] | {"title": ""} == {
        "slug": "stack",
        "title": "",
        "version": 2,
        "body": "Django alone",
    }


def test_no_secret_that_an_agent_prints_is_stored(world):
    world.plan({"T1": ""})
    slowly = "; sleep .3; ".join(f"echo {shlex.quote(line)}" for line in PRIVATE_KEY.split("\n")[:4])
    long_line = f"head -c 4060000 /dev/zero | tr '\\0' ' '; for n in $(seq 3000); do printf '%s ' {TOKEN}; done; echo"
    develop = (
        f"echo '#' > a.py; {slowly}; echo; echo Next.; {long_line}; echo '[[REMEMBER: the key is {TOKEN}]] {TOKEN}'"
    )
    world.script({"develop": [f"echo {TOKEN} >&2; exit 1", develop], "qa": [{"summary": f"Saw {TOKEN}"}]})
    assert world.run().tasks["T1"]["qa"]["summary"] == "Saw [secret]"
    stored = b"".join(
        file.read_bytes() for file in [*world.root.glob("data/dera.sqlite3*"), *world.root.glob("timeline/*")]
    )
    assert [part for part in (TOKEN[8:20], TOKEN[-12:], *KEY_LINES) if part.encode() in stored] == []


def test_a_plan_that_speaks_of_passwords_is_delivered_as_written(place):
    said = "Pass the list to s3_upload, and sign in with password=Test1234x"
    place.planned([story("S1", description=f"{said} and {TOKEN}")])
    place.bob("--yes", expect=0)
    assert f"{said} and [secret]" in place.calls("S1", "develop")[0].prompt


@pytest.mark.long
def test_a_hub_that_never_answers_leaves_keywords(world):
    world.use_model()
    with socket.create_server(("127.0.0.1", 0)) as hub:
        world.env |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}", "HF_HOME": str(world.folder / "hub")}
        kb(world, "remember", FACT)
    assert (titles(world, "watcher"), "Timeout" in kb(world, "health")["without_model"]) == ([FACT], True)


def test_a_knowledge_base_that_fails_or_hangs_fails_no_task(world):
    kb(world, "remember", FACT)
    world.dera(
        "manage",
        "shell",
        "-c",
        "from django.db import connection as c; c.cursor().execute('drop table kb_chunk')",
        expect=0,
    )
    world.plan({"T1": "", "T2": "T1"}, extra={"T2": ABOUT})
    world.script({"T1 develop": [f"{LEARN}; echo '[[CONSULT: what now?]]'"]})
    assert world.run().status == "done"
    assert (
        "no such table" in (world.root / "logs/worker.log").read_text(),
        world.rows("select errors from sdd_task"),
    ) == (True, [(0,)] * 2)


def test_an_attempts_credential_works_for_that_attempt_alone(world):
    world.plan({"T1": ""})
    world.script(
        {"develop": ['until [ -e "$SHARED/go" ]; do sleep .05; done; echo "$DERA_MCP_TOKEN"; echo "#" > a.py']}
    )
    bot = Bot(world)
    assert bot("kb/", {"project": 1, "entries": [{"text": FACT}]})[1]["added"] == 1
    bot("sessions/", {"project": 1, "plan": "docs/feature/v1"})
    env = until(lambda: world.calls("T1"))[0].env

    def call(name, token=env["DERA_MCP_TOKEN"], **arguments):
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        status, said = bot("", body, {"Authorization": f"Bearer {token}"}, url=env["DERA_MCP_URL"])
        return said["result"]["content"][0]["text"] if "result" in said else status

    assert FACT in call("kb_search", query="watcher debounce")
    assert [call("kb_remember", fact=text) for text in ("Zeppelins need helium.", f"It is {TOKEN}")] == [
        *("Kept.", "Refused: it holds what looks like a secret.")
    ]
    assert "no relevant knowledge" in call("kb_search", query="zeppelins")
    assert [call("kb_search", token=bot.token, query="x"), call("kb_search", token="9:x", query="x")] == [403, 403]
    assert bot("tasks/", headers={"Authorization": f"Bearer {env['DERA_MCP_TOKEN']}"})[0] == 401

    (world.shared / "go").touch()
    until(lambda: bot("sessions/1/wait/")[1]["status"] == "done")
    assert call("kb_search", query="watcher") == 403
    assert bot("kb/search/?project=1&q=zeppelin")[1]["hits"][0]["title"] == "Zeppelins need helium."
    assert env["DERA_MCP_TOKEN"] not in world.dera("logs", "T1").stdout


def test_an_editor_gets_the_knowledge_base_and_the_board(world):
    world.plan({"T1": ""})
    world.script({"develop": [LEARN]})
    world.run()

    async def talk():
        server = StdioServerParameters(
            command=sys.executable, args=[*world.command[1:], "mcp"], env=world.env, cwd=world.repo
        )
        async with Client(server) as client:
            calls = [("kb_remember", {"fact": "Zeppelins need helium."}), ("kb_search", {"query": "zeppelin"})]
            calls += [("kb_related", {"task": "T1"}), ("board", {}), ("kb_search", {})]
            results = [await client.call_tool(*call) for call in calls]
            return [tool.name for tool in (await client.list_tools()).tools], results

    tools, (_, found, related, board, wrong) = asyncio.run(talk())
    assert tools == ["kb_search", "kb_remember", "kb_related", "kb_health", "board"]
    assert ("helium" in found.content[0].text, FACT in related.content[0].text, wrong.is_error) == (True, True, True)
    assert json.loads(board.content[0].text)["tasks"][0]["status"] == "done"


def test_import_and_search_from_the_command_line(world):
    lines = [{"text": FACT, "ref": "w"}, {"text": FACT}, {"text": TOKEN, "ref": "k"}, {"text": f"and {TOKEN}"}]
    (file := world.folder / "in.jsonl").write_text("\n".join([*map(json.dumps, lines), "{"]))
    assert (kb(world, "add", file, expect=2)["line"], kb(world, "list")["entries"]) == (5, [])
    file.write_text("\n".join(map(json.dumps, lines)))
    assert kb(world, "add", file) == {"added": 1, "updated": 0, "duplicates": 1, "refused": ["k", "line 4"]}

    file.write_text('{"text": "watcher"}\n{"text": ""}\n{"text": "football"}\n')
    answers = map(json.loads, world.dera("kb", "search", "--batch", file, "--json", expect=0).stdout.splitlines())
    assert [(each["sufficient"], [hit["ref"] for hit in each["hits"]]) for each in answers] == [
        (1, ["w"]),
        (0, []),
        (0, []),
    ]
    assert FACT in world.dera("kb", "search", "--no-verify", "watcher", expect=0).stdout


def test_vannevar_falls_back_on_the_configured_agent(world):
    world.env["TZ"] = f"Etc/GMT{time.gmtime().tm_hour - 12:+d}"  # where it is about noon, so that today lasts
    world.write({"curator.py": 'print(\'{"gaps": ["Billing"]}\')'})
    world.configure(agents={"vannevar": {"command": [PYTHON, "curator.py"]}})
    for number in range(4):
        kb(world, "remember", f"Fact number {number}.")
    assert kb(world, "curate")["gaps"] == ["Billing"]
    assert subprocess.run(["git", "diff", "--quiet"], cwd=world.repo).returncode == 0
    assert kb(world, "health")["today"] == {"runs": 1, "priced": 0, "usd": 0}
