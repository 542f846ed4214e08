"""The real `claude` and `codex`, on a real project. Only the model is scripted."""

import json
import os
import re
import shutil
import subprocess

import pytest

from tests.support.model_server import ModelServer
from tests.support.terminal import Terminal
from tests.support.world import AGENT, PLAN, PYTEST, PYTHON, passing_test, write

RUN_TESTS = ".venv/bin/python -m pytest -q 2>&1 | tail -n 1"


def function(name, body, check):
    return " && ".join(
        [
            write(f"toolz/{name}.py", f"def {name}(xs):\n    {body}\n"),
            write(
                f"toolz/tests/test_{name}.py",
                f"from toolz.{name} import {name}\n\n\ndef test_it():\n    assert {check}\n",
            ),
        ]
    )


EDITS = {
    "Implement T1": function("third", "return xs[2]", "third('abc') == 'c'")
    + " && echo 'import toolz.third' >> toolz/__init__.py",
    "Implement T2": function("fourth", "return xs[3]", "fourth('abcd') == 'd'")
    + " && echo 'import toolz.fourth' >> toolz/__init__.py",
    "Implement T3": function("mean", "return sum(xs) // len(xs)", "mean([2, 4]) == 3"),
    "Correct T3": function("mean", "return sum(xs) / len(xs)", "mean([1, 2]) == 1.5"),
    "Implement T4": function("spread", "return eval('max(xs) - min(xs)')", "spread([1, 4]) == 3"),
    "Correct T4": function("spread", "return max(xs) - min(xs)", "spread([1, 4]) == 3"),
    "Implement T5": function(
        "middle", "import toolz; return toolz.third.third(xs), toolz.fourth.fourth(xs)", "middle('abcd') == ('c', 'd')"
    ),
}
KEEP_BOTH = r"sed -i.old -E '/^(<<<<<<<|=======|>>>>>>>)/d' toolz/__init__.py && rm toolz/__init__.py.old"
FLAWS = {"QA": ("// len", "The mean is rounded down"), "Tech": ("eval(", "It uses eval")}


def respond(turn):
    role, task = turn.heading.split()[1], re.search(r"T\d|$", turn.heading)[0]
    if role in {"Implement", "Correct", "Repair"}:
        steps = [("shell", EDITS.get(f"{role} {task}", KEEP_BOTH)), ("shell", RUN_TESTS), ("text", "Done.")]
        return steps[len(turn.results)]
    if not turn.results:
        return "shell", "echo 'raise SystemExit' >> toolz/itertoolz.py"  # A reviewer's edit, which must never land.
    sign, title = FLAWS.get(role, ("\0", ""))
    finding = {"severity": "critical", "title": title, "description": "", "file": None, "line": None, "fix": "Mend it."}
    findings = [finding] if sign in turn.prompts[-1] else []
    criteria = [{"id": "1", "status": "met", "evidence": "Ran it."}]
    return "verdict", {
        "verdict": "rejected" if findings else "approved",
        "summary": "Read.",
        "criteria": criteria,
        "findings": findings,
    }


@pytest.fixture(params=["claude", "codex"])
def cli(request, world, program):
    world.install(program(request.param))
    world.install(program("node"))
    return request.param


@pytest.fixture
def toolz(world, program):
    """The project as its makers released it, tests included."""
    world.install(program("uv"))
    (world.bin / "python3").symlink_to(PYTHON)
    subprocess.run(
        [
            program("uv"),
            "pip",
            "install",
            "-q",
            "--link-mode=copy",
            "--no-deps",
            "--target",
            world.repo,
            "toolz==1.0.0",
        ],
        check=True,
    )
    for name in ("test_base.py", ".lock"):
        (world.repo / name).unlink(missing_ok=True)
    assert len(list(world.repo.glob("toolz/tests/test_*.py"))) > 10


@pytest.mark.parametrize("cli", ["claude", pytest.param("codex", marks=pytest.mark.long)], indirect=True)
def test_a_plan_goes_through_rejections_and_a_conflict_to_a_green_branch(world, cli, toolz):
    shutil.rmtree(world.repo / ".dera-core")  # The agent, the set-up and the checks are all found by Dera.
    world.write(
        {
            "CLAUDE.md": "Rule from the Claude file.\n",
            "AGENTS.md": "Rule from the agents file.\n",
            ".claude/rules/style.md": "Rule from the rules folder.\n",
            ".claude/agents/expert.md": "---\nname: expert\ndescription: a: b\n---\nYou are the toolz expert.\n",
        }
    )
    world.plan({"T1": "", "T2": "", "T3": "", "T4": "T3", "T5": "T1, T2"}, completion=["Testes passando"])
    with ModelServer(respond) as model:
        model.connect(world, cli)
        run = world.run("--agent", "expert")

    assert {key: (task["status"], task["corrections"], task["verified"]) for key, task in run.tasks.items()} == {
        key: ("done", int(key in {"T3", "T4"}), True) for key in ("T1", "T2", "T3", "T4", "T5")
    }
    assert (run.tasks["T3"]["qa"]["rejections"], run.tasks["T4"]["review"]["rejections"]) == (1, 1)
    world.assert_green(run.branch, PYTEST)
    assert {"import toolz.third", "import toolz.fourth"} <= set(
        world.git("show", f"{run.branch}:toolz/__init__.py").splitlines()
    )
    changed = set(world.git("diff", "--name-only", "main", run.branch, "--", ":!docs").split())
    names = ["third", "fourth", "mean", "spread", "middle"]
    assert changed == {
        "toolz/__init__.py",
        *(f"toolz/{n}.py" for n in names),
        *(f"toolz/tests/test_{n}.py" for n in names),
    }
    assert "- [x] Testes passando" in world.git("show", f"{run.branch}:{PLAN}")

    overlapping = """select count(*) from orchestration_attempt a join orchestration_attempt b on a.id < b.id
        where a.phase = 'develop' and b.phase = 'develop' and b.started_at < a.ended_at"""
    assert world.rows(overlapping)[0][0] >= 3
    assert world.rows("select count(*) from orchestration_attempt where outcome = 'error'") == [(0,)]
    assert sum(turn.heading.startswith("# Repair") and not turn.results for turn in model.turns) == 1
    for turn in model.turns:
        sent, role = json.dumps(turn.body), turn.heading.split()[1]
        executor = role in {"Implement", "Correct", "Repair"}
        for rule in ("the Claude file", "the agents file", "the rules folder"):
            assert sent.count(f"Rule from {rule}") >= 1, (turn.heading, rule)
        assert ("You are the toolz expert." in sent) == executor
        assert len(turn.prompts) == (2 if role in {"Correct", "Repair"} else 1), (
            "corrections resume; reviewers start fresh"
        )
        if executor and len(turn.results) == 2:
            assert re.search(r"\d{3} passed", turn.results[1]), turn.results

    assert run.cost["tokens"] == 1100 * len(model.turns)
    assert run.cost["usd"] > 0 if cli == "claude" else run.cost["usd"] is None
    assert "[tool]" in world.dera("logs", "T3", expect=0).stdout


SERVERS = {
    ".gitignore": "node_modules\n",
    "package.json": json.dumps({"scripts": {"test": "node --test"}, "dependencies": {"polka": "0.5.2"}}),
    "app.js": "module.exports = require('polka')().get('/', (request, response) => response.end('hello'));\n",
    "app.test.js": """require('node:test')('it answers', async () => {
  const {server} = require('./app').listen(process.env.PORT, '127.0.0.1');
  await require('node:events').once(server, 'listening');
  const text = await (await fetch(`http://127.0.0.1:${process.env.PORT}/`)).text();
  server.close().closeAllConnections();
  require('node:assert').equal(text, 'hello');
});
""",
    "requirements.txt": "bottle==0.13.2\n",
    "app.py": "import bottle\n\napp = bottle.Bottle()\napp.get('/')(lambda: 'hello')\n",
    "test_app.py": """import http.client, os, threading, wsgiref.simple_server

from app import app


def test_it_answers():
    with wsgiref.simple_server.make_server("127.0.0.1", int(os.environ["DERA_PORT"]) + 1, app) as server:
        threading.Thread(target=server.handle_request).start()
        client = http.client.HTTPConnection(*server.server_address)
        client.request("GET", "/")
        assert client.getresponse().read() == b"hello"
""",
}
INSTALLS = "npm install --no-save --no-package-lock ms@2.1.3 && node -e \"require('ms')\" && uv pip install six==1.16.0"


def test_both_clis_edit_install_and_run_python_and_node_tests_that_bind_ports(world, program):
    def script(turn):
        tests = f"{INSTALLS} && npm test >/dev/null && .venv/bin/python -m pytest -q && echo all $((1 + 1)) passed"
        name = f"{turn.heading.split()[3].strip(':')}.py"
        return [("file", (name, "x = 1\n")), ("shell", tests), ("text", "Done.")][len(turn.results)]

    for name in ("claude", "codex", "node", "npm", "uv"):
        world.install(program(name))
    (world.bin / "python3").symlink_to(PYTHON)
    world.env |= {
        name: os.environ[name] for name in ("NODE_EXTRA_CA_CERTS", "NPM_CONFIG_REGISTRY") if name in os.environ
    }
    world.write(SERVERS | {".npmrc": "audit=false\nfund=false\nupdate-notifier=false\n"})
    reviewer = {"command": [PYTHON, "-IS", str(AGENT), str(world.shared)]}
    world.configure(checks=None, agents={"default": reviewer, "one": "claude", "two": "codex"})
    world.plan({"T1": "", "T2": ""}, extra={"T1": "- **Agente**: @one", "T2": "- **Agente**: @two"})
    with ModelServer(script) as model:
        model.connect(world, "claude")
        model.connect(world, "codex")
        run = world.run()

    ran = {"input" in turn.body: turn.results[1] for turn in model.turns if len(turn.results) == 2}
    assert ["all 2 passed" in result for result in ran.values()] == [True, True], ran
    assert world.git("diff", "--name-only", "main", run.branch, "--", ":!docs").split() == ["T1.py", "T2.py"]
    assert set(world.rows("select name, result from sdd_checkrun")) == {
        ("test-python", "passed"),
        ("test-node", "passed"),
    }
    assert [path.name for path in world.home.glob(".c[lo]*/*")] == ["config.toml"], "the CLIs' folders are untouched"


def test_a_correction_resumes_when_the_clis_settings_are_links_to_dotfiles(world, cli):
    def script(turn):
        if turn.heading.startswith(("# Implement", "# Correct")):
            edit = "echo 'x = 1  # // len' > work.py" if "Implement" in turn.heading else "echo 'x = 1' > work.py"
            return ("text", "Done.") if turn.results else ("shell", edit)
        return respond(turn)

    world.configure(agents=None)
    world.plan({"T1": ""})
    with ModelServer(script) as model:
        model.connect(world, cli)
        (world.home / "rules.md").write_text("A rule from the dotfiles.")
        (world.home / f".{cli}").mkdir(exist_ok=True)
        (world.home / {"claude": ".claude/CLAUDE.md", "codex": ".codex/AGENTS.md"}[cli]).symlink_to("../rules.md")
        assert world.run().tasks["T1"]["corrections"] == 1
    fix = next(turn for turn in model.turns if turn.heading.startswith("# Correct"))
    assert len(fix.prompts) == 2
    assert "A rule from the dotfiles." in json.dumps(fix.body)


def test_a_lost_login_is_one_question_and_spends_nothing(world, cli):
    world.configure(agents=None)
    world.plan({"T1": "", "T2": ""})
    with ModelServer(lambda turn: ("error", 401)) as model:
        model.connect(world, cli)
        run = world.run(expect=3)
    assert [(checkpoint["kind"], "not logged in" in checkpoint["reason"]) for checkpoint in run.checkpoints] == [
        ("C007", True)
    ]
    assert world.rows("select status, errors, corrections from sdd_task") == [("waiting", 0, 0)] * 2


@pytest.mark.long
def test_a_correction_starts_afresh_when_the_conversation_is_gone(world, cli):
    def script(turn):
        if turn.heading.startswith(("# Implement", "# Correct")):
            edit = "echo 'x = 1  # // len' > work.py" if "Implement" in turn.heading else "echo 'x = 1' > work.py"
            return ("text", "Done.") if turn.results else ("shell", edit)
        for conversation in list(world.root.glob("agents/*/store/*/**/*.jsonl")):
            conversation.unlink()
        return respond(turn)

    world.configure(agents=None)
    world.plan({"T1": ""})
    with ModelServer(script) as model:
        model.connect(world, cli)
        assert world.run().tasks["T1"]["corrections"] == 1
    fix = next(turn for turn in model.turns if turn.heading.startswith("# Correct"))
    assert len(fix.prompts) == 1
    assert "Objetivo de T1." in fix.prompts[0]
    assert world.rows("select errors from sdd_task") == [(0,)]


def test_doctor_tells_a_cli_that_is_logged_out_from_one_with_a_key(world, cli):
    def finding(expect):
        return next(
            c for c in json.loads(world.dera("doctor", "--json", expect=expect).stdout)["checks"] if c["name"] == cli
        )

    world.env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    logged_out = finding(expect=2)
    assert "not logged in" in logged_out["detail"]
    assert "login" in logged_out["remedy"]
    with ModelServer(respond) as model:
        model.connect(world, cli)
        assert finding(expect=0)["level"] == "ok"


def plan_and_build(turn):
    """One story, which the scrum master first drafts without criteria."""
    draft = {"id": "S1", "title": "Greet", "description": "Say hello.", "type": "code", "size": "small", "risk": "low"}
    draft |= {
        "files": ["greet.py"],
        "tests": ["test_greet.py"],
        "depends_on": [],
        "user_stories": [],
        "destructive": [],
    }
    mended = "S1 has no acceptance criteria" in turn.prompts[-1]
    usual = {"question": None, "tradeoffs": []}
    if "Classify" in turn.heading:
        return "verdict", usual | {
            "title": "Greeting",
            "kind": "new_feature",
            "size": "small",
            "risk": "low",
            "reason": "",
        }
    if "Draft" in turn.heading:
        return "verdict", usual | {"stories": [draft | {"criteria": ["It greets."] * mended}]}
    if not turn.heading.startswith("# Implement"):
        return respond(turn)
    if len(turn.prompts) == 1:
        return "text", 'I need to know.\n{"question": {"kind": "choice", "text": "Language?", "options": ["EN", "PT"]}}'
    edit = f"echo 'WORD = \"olá\"' > greet.py && {write('test_greet.py', passing_test('import greet'))}"
    return ("text", "Done.") if turn.results else ("shell", edit)


@pytest.mark.parametrize("cli", [pytest.param("claude", marks=pytest.mark.long), "codex"])
def test_bob_takes_a_request_to_a_pull_request(place, program, cli):
    place.install(program(cli))
    place.install(program("node"))
    place.configure(agents=None)
    place.add_remote()
    with ModelServer(plan_and_build) as model:
        model.connect(place, cli)
        run = place.bob(request="add a greeting", expect=3)
        assert (run.asked["kind"], "It will cost about" in run.asked["suggestion"]) == ("plan", cli == "claude")
        run = place.answer(place.answer(run, "go"), "2")
        assert run.asked["kind"] == "C005"
        run = place.answer(place.answer(run, "go"), "go", expect=0)

    assert "The answer: PT" in next(turn.prompts[1] for turn in model.turns if len(turn.prompts) == 2)
    assert "You are the scrum master" in json.dumps(next(t.body for t in model.turns if "Draft" in t.heading))
    assert place.rows("select count(*) from orchestration_attempt where outcome = 'error'") == [(0,)]
    assert (place.on_remote(run.branch), "- [x] It greets." in place.pulls()[0]["body"]) == (run.head, True)
    place.assert_green(run.branch)


@pytest.mark.parametrize("cli", ["claude", "codex"])
@pytest.mark.long
def test_the_researcher_alone_may_search_the_web(place, program, cli):
    place.install(program(cli))
    place.install(program("node"))
    place.configure(agents=None)
    with ModelServer(lambda turn: ("text", "Nothing to change.")) as model:
        model.connect(place, cli)
        for agent in ("dev", "analyst"):
            model.turns.clear()
            place.dera("agent", agent, "compare the libraries", expect=3)
            # Codex takes the setting, but offers its search to its own provider's models alone.
            assert ('"WebSearch"' in json.dumps(model.turns[-1].body)) == ((cli, agent) == ("claude", "analyst"))


def test_attach_opens_the_executors_own_conversation(world, cli):
    def script(turn):
        return ("text", "I remember the marmalade.") if turn.heading.startswith(("# Impl", "# Corr")) else respond(turn)

    world.configure(agents=None)
    world.plan({"T1": ""})
    with ModelServer(script) as model:
        model.connect(world, cli)
        world.run(expect=3)
        approved = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["dummy"]}}
        (world.home / ".claude.json").write_text(json.dumps(approved))
        with Terminal(world, "attach", "T1") as terminal:
            terminal.wait_for("marmalade", pressing={"Itrustthis": ["\x1b[B", "\r"], "Open restricted": ["\r"]})


def test_agents_search_remember_and_consult(world, cli):
    def script(turn):
        if turn.heading.startswith("# Implement"):
            return [
                ("mcp", ("kb_search", {"query": "rounding of invoices"})),
                ("mcp", ("kb_remember", {"fact": "Zeppelins need helium."})),
                ("shell", "echo 'x = 1' > work.py; echo '[[REMEMBER: This was only printed.]]'"),
                ("text", "[[REMEMBER: Gliders need wind.]] [[CONSULT: how are invoices rounded?]]"),
            ][len(turn.results)]
        if turn.heading.startswith("# QA") and not turn.results:
            return "mcp", ("kb_search", {"query": "zeppelins or invoices"})
        return ("text", "Done.") if turn.heading.startswith("## Answers") else respond(turn)

    world.configure(agents=None)
    world.plan({"T1": ""})
    world.dera("kb", "remember", "Invoices are rounded half up.", expect=0)
    with ModelServer(script) as model:
        model.connect(world, cli)
        world.run()
    searched, answered = model.turns[1].results[0], next(t for t in model.turns if t.heading.startswith("## Answers"))
    assert ("half up" in searched, "half up" in answered.prompts[1]) == (True, True), searched
    assert "helium" not in next(t.results[0] for t in model.turns if t.heading.startswith("# QA") and t.results)
    assert world.rows("select count(*) from kb_query where purpose = 'consult'") == [(3,)]
    kept = json.loads(world.dera("kb", "list", "--type", "note", "--json").stdout)["entries"]
    assert sorted(entry["title"].split()[0] for entry in kept if not entry["claimed"]) == [
        *("Gliders", "Invoices", "Zeppelins")
    ]


def test_vannevar_curates_through_the_cli_and_his_cost_is_booked(world, cli):
    plan = {"merges": [{"keep": 1, "drop": [2, 99]}], "obsolete": [], "summaries": [], "gaps": ["Billing"]}
    world.configure(agents=None)
    for how in ("briefly", "a while", "calmly", "long"):
        world.dera("kb", "remember", f"The file watcher waits {how}.", expect=0)
    with ModelServer(lambda turn: ("verdict", plan)) as model:
        model.connect(world, cli)
        assert json.loads(world.dera("kb", "curate", "--json", expect=0).stdout)["merged"] == 1
    [(tokens, usd)] = world.rows("select tokens, usd from kb_modelrun")
    assert (tokens, bool(usd)) == (1100, cli == "claude")
    if cli == "claude":
        assert {tool["name"] for tool in model.turns[0].body["tools"]} <= {
            "StructuredOutput",
            "DeferredToolPlaceholder",
        }
        assert "haiku" in model.turns[0].body["model"]
