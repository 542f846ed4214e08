"""Exit 2, with the place and the remedy, before anything starts."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.world import PLAN


@pytest.fixture
def world(world):
    """With no runtime root yet."""
    world.database = None
    return world


def refused(world, *args, plan=PLAN):
    error = world.dera("run", plan, *args, expect=2).stderr
    assert not world.root.exists()
    assert "Traceback" not in error
    assert len(error.strip().splitlines()) >= 2, "a remedy follows the problem"
    return error


@pytest.mark.parametrize(
    ("graph", "said"),
    [
        ({"T1": "T2", "T2": "T1"}, "task_plan.md:10: These tasks depend on each other in a cycle: T1 -> T2 -> T1."),
        ({"T1": "", "T2": "T9"}, "task_plan.md:11: Task T2 depends on T9, which is not in the plan."),
        ({"T1": "", "**T1**": ""}, "task_plan.md:11: The id T1 is repeated; it is first used on line 10."),
    ],
)
def test_a_broken_graph(world, graph, said):
    world.plan(graph)
    assert said in refused(world)


def test_missing_files(world):
    world.plan({"T1": "", "T2": ""})
    assert "nope.md: There is no such plan." in refused(world, plan="nope.md")
    assert "no task table" in refused(world, plan="README.md")
    (world.repo / "docs/feature/v1/tasks/T2.md").unlink()
    assert "task_plan.md:11: Task T2 has no task file." in refused(world)


def test_no_commit_and_no_repository(world):
    world.plan({"T1": ""}, commit=False)
    assert "no commit yet" in refused(world)
    shutil.rmtree(world.repo / ".git")
    assert "not in a git repository" in refused(world)


def test_no_agent(world):
    world.plan({"T1": ""})
    assert "no agent named nobody" in refused(world, "--agent", "nobody")
    assert "no remote" in refused(world, "--push")
    world.env["PATH"] = str(world.bin)
    world.configure(agents=None)
    assert "No agent CLI was found" in refused(world)
    world.configure(agents={"default": {"adapter": "codex"}})
    assert "`codex` was not found" in refused(world)


def test_another_applications_database_is_left_alone(world):
    theirs = world.folder / "shop.sqlite3"
    with closing(sqlite3.connect(theirs)) as database:
        database.execute("create table orders (id)")
    before = theirs.read_bytes()
    world.env["DATABASE_URL"] = f"sqlite:///{theirs}"
    assert "another application's database" in world.dera("status", expect=2).stderr
    assert theirs.read_bytes() == before
    with (world.root / ".env").open("a") as settings:
        settings.write("DATABASE_URL=\n")
    assert "Nothing has been run" in world.dera("status", expect=0).stdout


def test_a_number_that_names_a_task_and_another_checkpoint_is_refused(world):
    world.write({"tasks.json": '{"tasks": [{"id": 2, "title": "Código"}, {"id": 1, "title": "B"}]}'})
    world.configure(max_parallel=1)
    world.commit()
    world.script({"develop": ["exit 1"]})
    world.env |= {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    world.dera("run", "tasks.json", expect=3)
    assert "could mean any of: c1" in world.dera("answer", "2", "skip", expect=2).stderr
    world.dera("answer", "c2", "skip", expect=0)
    assert world.rows("select key from sdd_task where status = 'skipped'") == [("1",)]


def test_everyday_slips_are_named_in_one_line(world):
    for command, said in [
        (["restore", "README.md"], "README.md: This is no whole backup of Dera's."),
        (["backup", "nowhere/backup.tgz"], "nowhere: There is no such folder."),
        (["config", "copy_files", ".env"], "project-config.yaml: copy_files: this takes a list, written in the file"),
    ]:
        problem, _remedy = world.dera(*command, expect=2).stderr.splitlines()
        assert said in problem
