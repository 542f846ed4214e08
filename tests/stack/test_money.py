"""Caps, usage limits and lost logins. Each asks once or waits, and none loses work or spends a correction."""

import json
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support.model_server import ModelServer
from tests.support.world import AGENT, PLAN, PYTHON, until

pytestmark = pytest.mark.unlearned

STREAMS = Path(__file__).parent.parent / "fixtures/agent-streams"


def scripted(world):
    return {"command": [PYTHON, "-IS", str(AGENT), str(world.shared)]}


def replaying(world, name):
    """A `claude` that prints a recorded stream, with a reset in an hour, until the file `reset` is gone."""
    for each in (name, "claude-success-edits"):
        (world.shared / each).write_text((STREAMS / f"{each}.jsonl").read_text())
    (world.shared / "reset").write_text(str(int(time.time()) + 3600))
    script = f"""cd {world.shared}; echo started >> started
if [ -e reset ]; then sed "s/1798889910/$(cat reset)/" {name}; exit 1; fi
cat claude-success-edits; cd - >/dev/null; echo '#' > $(date +%N).py"""
    return {"adapter": "claude", "command": ["sh", "-c", script]}


def starts(world):
    return len((world.shared / "started").read_text().split())


def assert_nothing_spent(world):
    assert set(world.rows("select corrections, errors from sdd_task")) == {(0, 0)}


def test_a_usage_limit_pauses_the_provider_for_all_tasks_and_they_resume_alone(world):
    world.configure(max_parallel=2, agents={"default": scripted(world), "dev": replaying(world, "claude-usage-limit")})
    world.plan({f"T{n}": "" for n in range(1, 7)})
    running = world.background("run", PLAN)
    until(lambda: running.output().count("usage limit reached") == 6)
    assert 1 <= starts(world) <= 2
    reset = datetime.fromtimestamp(int((world.shared / "reset").read_text()), UTC)
    times = world.rows("select not_before from sdd_task union select until from orchestration_pause")
    assert [datetime.fromisoformat(str(at)).replace(tzinfo=UTC) for (at,) in times] == [reset]

    (world.shared / "reset").unlink()
    for table, column in (("orchestration_pause", "until"), ("sdd_task", "not_before")):  # The hour passes.
        world.rows(f"update {table} set {column} = '2000-01-01 00:00:00' returning 1")
    assert running.wait(120) == 0, running.output()
    assert_nothing_spent(world)


def test_a_usage_limit_moves_the_work_to_the_fallback_and_says_so(world):
    dev = replaying(world, "claude-usage-limit") | {"fallback": scripted(world)}
    world.configure(agents={"default": scripted(world), "dev": dev})
    world.plan({"T1": "", "T2": "T1"})
    run = world.run()
    assert starts(world) == 1
    assert "Objetivo de T1" in world.calls("T1", "develop")[0].prompt
    assert "T2: claude is at its usage limit, so its fallback, command, does develop." in run.notes


def test_a_lost_login_is_found_out_once(world):
    world.configure(max_parallel=1, agents={"default": replaying(world, "claude-not-logged-in")})
    world.plan({f"T{n}": "" for n in range(1, 11)})
    assert [checkpoint["kind"] for checkpoint in world.run("--yes", expect=3).checkpoints] == ["C007"]
    assert starts(world) == 1
    assert_nothing_spent(world)


def test_a_cap_on_runs_holds_across_parallel_agents_and_asks_once(world):
    world.configure(caps={"epic": {"runs": 5}})
    world.plan({f"T{n}": "" for n in range(1, 5)})
    run = world.run("--yes", expect=3)
    [checkpoint] = run.checkpoints
    assert checkpoint["problems"] == ["5 agent runs, of 5 agent runs (`caps.epic.runs`)"]
    assert (len(world.calls()), run.cost["usd"]) == (5, None)
    world.dera("answer", checkpoint["id"], "go", expect=0)
    [checkpoint] = world.run(expect=3).checkpoints
    assert len(world.calls()) == 10

    world.configure()
    world.dera("answer", checkpoint["id"], "retry", expect=0)
    world.run()
    assert len(world.calls()) == 12
    assert_nothing_spent(world)


def test_a_cap_on_time_stops_the_agent_at_work_and_keeps_its_edits(world):
    world.configure(caps={"task": {"hours": 3 / 3600}})
    world.plan({"T1": ""})
    world.script({"develop": ["echo '# half' > a.py; sleep 987", "true"]})
    [checkpoint] = world.run(expect=3).checkpoints
    assert (checkpoint["kind"], checkpoint["task"]) == ("cap", "T1")
    world.configure()
    world.dera("answer", "T1", "retry", expect=0)
    assert world.git("show", f"{world.run().branch}:a.py") == "# half"
    assert_nothing_spent(world)


def test_the_real_claude_is_stopped_at_a_cap_in_dollars_however_many_run(world, program):
    for name in ("claude", "node"):
        world.install(program(name))
    world.configure(agents={"default": "claude"}, caps={"epic": {"usd": 0.1}}, max_parallel=2)
    world.plan({"T1": "", "T2": ""})
    with ModelServer(lambda turn: ("shell", f"echo {len(turn.results)} >> forever.txt")) as server:
        server.connect(world, "claude")
        run = world.run("--yes", expect=3)
    assert "caps.epic.usd" in json.dumps(run.checkpoints)
    one_response = run.cost["usd"] / len(server.turns)
    assert 0.1 <= run.cost["usd"] <= 0.1 + 2 * (one_response + 0.01)
    assert_nothing_spent(world)
