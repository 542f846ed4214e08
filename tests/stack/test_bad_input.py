"""Exit 2, with the place and the remedy, before anything starts."""

import shutil

import pytest

from tests.support.world import PLAN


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
