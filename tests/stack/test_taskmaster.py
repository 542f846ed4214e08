"""Taskmaster plans to their end: one of ours, and with `--plans` every public one in that folder."""

import json

import pytest

pytestmark = pytest.mark.unlearned

PLAN = ".taskmaster/tasks/tasks.json"
OURS = {
    "tasks": [
        {"id": n, "title": f"Step {n}", "status": "pending", "dependencies": [n // 2][: n - 1]} for n in range(1, 8)
    ]
}


def pytest_generate_tests(metafunc):
    public = metafunc.config.getoption("plans")
    plans = (
        {file.parent.name: file.read_text() for file in sorted(public.glob("taskmaster/*/tasks.json"))}
        if public
        else {}
    )
    plans["ours"] = json.dumps(OURS, indent=2)
    tags = [
        (name, tag)
        for name, text in plans.items()
        for tag in (["master"] if "tasks" in json.loads(text) else json.loads(text))
    ]
    metafunc.parametrize(
        ("text", "tag"), [(plans[name], tag) for name, tag in tags], ids=["-".join(each) for each in tags]
    )


def test_a_plan_runs_to_its_end(world, text, tag):
    world.write({PLAN: text})
    world.commit()
    before = json.loads(world.dera("plan", PLAN, "--tag", tag, "--json", expect=0).stdout)["tasks"]
    run = world.run("--tag", tag, plan=PLAN)

    todo = {task["id"]: task["depends_on"] for task in before if not task["done"]}
    assert sorted(call.task for call in world.calls(role="develop")) == sorted(todo)
    for key, dependencies in todo.items():
        assert all(world.calls(key)[0].start > world.calls(other)[-1].end for other in dependencies if other in todo)
    assert {task["status"] for task in run.tasks.values()} == {"done"}
    changed = [
        line[1:].strip(" ,")
        for line in world.git("diff", "-U0", "main", run.branch, "--", PLAN).splitlines()
        if line.startswith("+ ")
    ]
    assert set(changed) <= {'"status": "done"'}
    world.git("merge", run.branch)
    assert all(task["done"] for task in json.loads(world.dera("plan", PLAN, "--tag", tag, "--json").stdout)["tasks"])
