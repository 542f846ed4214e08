"""Kill any process: the run goes on, edits survive, each task lands once, and nothing is left running."""

import signal
import subprocess

import psutil
import pytest

from tests.support.world import PLAN, alive, child, family, stop, until

pytestmark = pytest.mark.unlearned

STUBBORN = "setsid sh -c 'trap \"\" TERM INT HUP; sleep 987' >/dev/null 2>&1 &"
HANG = f'echo "# first half" > half.py; {STUBBORN} touch "$SHARED/hanging"; sleep 987'


def hang(world, **settings):
    world.configure(**settings)
    world.plan({"T1": "", "T2": "T1"})
    world.script({"T1 develop": [HANG, 'echo "# second half" >> half.py']})
    running = world.background("run", PLAN)
    until((world.shared / "hanging").exists)
    return running


def assert_finished_once(world):
    run = world.run()
    assert world.git("show", f"{run.branch}:half.py") == "# first half\n# second half"
    assert world.git("log", "--format=%s", f"main..{run.branch}").splitlines() == ["T2: Tarefa T2", "T1: Tarefa T1"]
    assert world.rows("select corrections, errors from sdd_task") == [(0, 0), (0, 0)]
    assert "You were interrupted" in world.calls("T1", "develop")[1].prompt


@pytest.mark.parametrize("confined", [True, False], ids=["confined", "unconfined"])
def test_a_killed_worker_takes_its_agents_with_it_and_is_replaced(world, confined):
    bystander = world.start(["sleep", "987"], world.env)
    running = hang(world, sandbox={"enabled": confined, "writable": [str(world.shared)]})
    worker = child(running, "dera.worker")
    agents = worker.children(recursive=True)
    worker.kill()
    assert running.wait(120) == 0
    assert bystander.poll() is None
    assert alive(agents) == []
    assert_finished_once(world)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=lambda how: how.name)
def test_a_stopped_launcher_leaves_no_process_and_the_same_command_goes_on(world, how):
    stop(hang(world), how)
    assert_finished_once(world)


def test_each_limit_has_its_own_name_and_ends_the_whole_tree(world):
    world.configure(limits={"silence_seconds": 2, "agent_seconds": 4, "output_mb": 1})
    world.plan({"T1": "", "T2": "", "T3": ""})
    world.script(
        {"T1 develop": [HANG], "T2 develop": ["while echo busy; do sleep .2; done"], "T3 develop": ["yes " + "x" * 999]}
    )
    running = world.background("run", PLAN)
    until((world.shared / "hanging").exists)
    agents = child(running, "dera.worker").children(recursive=True)
    assert running.wait(90) == 3
    until(lambda: not alive(agents), 30)  # A sidecar among them ends a moment after its worker.
    failures = world.rows("select task_id, failure from orchestration_attempt where phase = 'develop' order by 1")
    assert failures == [(1, "silent")] * 2 + [(2, "timeout")] * 2 + [(3, "too_much_output")] * 2


def test_a_deleted_worktree_is_made_again_with_the_work(world):
    world.plan({"T1": ""})
    world.script({"qa": ["exit 1"]})
    world.run(expect=3)
    subprocess.run(["rm", "-rf", *world.root.glob("projects/*/trees/*[0-9]")], check=True)
    world.script()
    world.dera("answer", "T1", "retry", expect=0)
    assert "work_T1.py" in world.files(world.run().branch)
    assert len(world.calls("T1", "develop")) == 1


def test_a_run_takes_over_when_the_server_that_it_joined_stops(world):
    server = world.serve()
    running = hang(world)
    assert psutil.Process(running.pid).children() == []
    server.send_signal(signal.SIGINT)
    assert server.wait(30) == 0
    assert running.wait(60) == 0
    assert_finished_once(world)


def test_the_run_that_owns_the_stack_does_not_cut_off_one_that_joined(world):
    world.write({"tasks.json": '{"tasks": [{"id": "guest"}]}'})
    world.plan({"T1": ""})
    world.script({"develop": ['until [ -e "$SHARED/go-$TASK" ]; do sleep .1; done; echo "#" > a.py']})
    owner = world.background("run", PLAN)
    until(world.calls)
    guest = world.background("run", "tasks.json")
    until(lambda: world.calls("guest"))
    (world.shared / "go-T1").touch()
    until(lambda: "stays up" in owner.output())
    (world.shared / "go-guest").touch()
    assert (owner.wait(60), guest.wait(60)) == (0, 0)
    assert world.roles("guest") == ["develop", "qa", "review"]


def test_abort_stops_the_agent_and_saves_its_edits(world):
    running = hang(world)
    everyone = family(running)
    world.dera("abort", expect=0)
    assert running.wait(30) == 1
    until(lambda: not alive(everyone), 30)
    clone = world.root / "projects/1/repo.git"
    assert world.git("--git-dir", clone, "show", "refs/dera/tasks/1/1:half.py") == "# first half"


def test_a_worktree_that_git_cannot_save_is_kept_aside_and_spoils_no_other_attempt(world):
    world.plan({"T1": ""})
    world.script({"develop": ["echo kept > a.py; mkdir .GIT; touch .GIT/x", "echo '#' > a.py"]})
    assert "The worktree is kept in" in world.run().stderr
    assert [file.read_text() for file in world.root.glob("projects/1/aside-*/*/a.py")] == ["kept\n"]
