"""Plans of Spec Kit, Kiro, OpenSpec and BMAD, to their branches."""

import json
import re

import pytest

from tests.support.plans import PLANS

pytestmark = pytest.mark.unlearned

FOLDER = "specs/001-shelf"
MARKS = r"\[[ xX-]\]|[Dd]one|ready-for-dev|Draft|In Progress|Complete"


@pytest.mark.parametrize("name", PLANS)
def test_a_plan_runs_to_a_branch_on_which_only_its_marks_differ(world, name):
    world.write({f"{FOLDER}/{file}": text for file, text in PLANS[name].items()} | {f"{FOLDER}/design.md": "Plain."})
    world.commit()
    before = json.loads(world.dera("plan", FOLDER, "--json", expect=0).stdout)
    run = world.run(plan=FOLDER)

    assert len(world.calls()) == before["agent_runs"]
    assert sorted(run.tasks) == sorted(task["id"] for task in before["tasks"])
    assert [key for key, task in run.tasks.items() if task["status"] != "done"] == ["T005a"] * (name == "speckit")
    for unit in before["units"]:
        earlier = [call.end for other in unit["depends_on"] for call in world.calls(other)]
        assert world.calls(unit["id"])[0].start > max(earlier, default=0)
    assert (f"{FOLDER}/design.md" in world.calls()[0].prompt) == (name in {"kiro", "openspec"})
    for file, text in PLANS[name].items():
        assert re.sub(MARKS, "", world.git("show", f"{run.branch}:{FOLDER}/{file}")) == re.sub(MARKS, "", text.strip())
    world.git("merge", run.branch)
    after = json.loads(world.dera("plan", FOLDER, "--json").stdout)["tasks"]
    assert [task["id"] for task in after if not task["done"]] == ["T005a"] * (name == "speckit")
    assert (world.run(plan=FOLDER).branch, len(world.calls())) == (run.branch, before["agent_runs"])


def test_a_step_for_a_person_waits_and_a_unit_that_wrote_only_prose_is_reviewed(world):
    steps = ["Add a flag", "Say so in docs/flag.md", "Manually test it on a phone", "Add a hint", "Get legal approval"]
    world.write({"tasks.md": "## 1. Docs and code\n" + "".join(f"- [ ] 1.{n} {s}\n" for n, s in enumerate(steps, 1))})
    world.commit()
    world.script({"1.1-1.2 develop": ["mkdir docs; echo Flag. > docs/flag.md"]})
    [asked] = world.run(plan="tasks.md", expect=3).checkpoints
    assert (asked["kind"], "on a phone" in asked["reason"]) == ("by_hand", True)
    assert [call.role for call in world.calls()] == ["develop", "qa", "review"]
    world.dera("answer", "c1", "accept", expect=0)
    run = world.run("--yes", plan="tasks.md", expect=3)
    assert (world.calls("1.3"), world.git("show", f"{run.branch}:tasks.md").count("[x]")) == ([], 4)
    world.dera("answer", "c2", "retry", expect=0)
    assert (world.run(plan="tasks.md").status, world.roles("1.5")) == ("done", ["develop", "qa", "review"])


def test_an_agent_that_the_plan_names_is_used_in_any_letter_case_or_said_to_be_missing(world):
    tasks = [{"id": n, "title": f"Part {n}", "assignee": name} for n, name in enumerate(["Scribe", "Ghost"], 1)]
    world.write({"tasks.json": json.dumps({"tasks": tasks}), ".claude/agents/scribe.md": "Write in verse."})
    world.commit()
    run = world.run(plan="tasks.json")
    assert ["in verse" in world.calls(key, "develop")[0].prompt for key in "12"] == [True, False]
    assert [note for note in run.notes if "gives tasks to" in note] == [
        "The plan gives tasks to Ghost. No such executor is defined, so the usual one does them."
    ]
