"""Running a plan again after editing it."""

import subprocess

import pytest

from tests.support.plans import STORY
from tests.support.world import PLAN, until

pytestmark = pytest.mark.unlearned

REJECTED = {"verdict": "rejected", "summary": "No."}
ASKS = "## 3. Descrição Detalhada\nNow in euros.\n"


def executed(world):
    return [(call.task, call.role) for call in world.calls() if call.role in {"develop", "fix"}]


def test_an_edit_keeps_what_landed_and_redoes_only_what_is_stale(world):
    world.configure(max_parallel=1)
    world.plan({"T1": "", "T2": "T1", "T3": "T2", "T4": "T3"})
    world.script({"T3 qa": [REJECTED] * 4 + [{}], "T2 develop": ["echo '#' >> two.py"]})
    waiting, before = world.run(expect=3), len(executed(world))

    (world.repo / PLAN).with_name("tasks").joinpath("T4.md").unlink()
    world.plan({"T1": "", "T2": "T1", "T3": "T2", "T5": "T3"}, extra={"T2": ASKS, "T3": ASKS}, completion=["Mais um"])
    told = world.dera("run", PLAN, expect=0)
    assert "added T5; changed T2, T3; removed T4; changed the completion criteria" in told.stdout + told.stderr

    run = world.run()
    assert executed(world)[before:] == [("T2", "develop"), ("T3", "fix"), ("T5", "develop")]
    assert all("Now in euros." in world.calls(key, role)[-1].prompt for key, role in executed(world)[before:-1])
    assert (run.branch, run.completion[0]["proven"]) == (waiting.branch, True)
    assert {key: task["status"] for key, task in run.tasks.items()} == {
        **dict.fromkeys(["T1", "T2-v1", "T2", "T3", "T5"], "done"),
        "T4": "cancelled",
    }
    world.git("merge", "--ff-only", run.branch)
    assert ((world.repo / PLAN).read_text().count("| Concluído |"), (world.repo / "work_T3.py").exists()) == (4, True)
    assert not (world.repo / PLAN).with_name("tasks").joinpath("T4.md").exists()


@pytest.mark.long
def test_a_step_that_shifts_the_numbers_repeats_nothing(world):
    def write(*steps):
        world.write({"tasks.md": "## 1. Work\n" + "".join(f"- [ ] {step}\n" for step in steps)})

    write("Add apples", "Add pears")
    world.commit()
    world.run(plan="tasks.md")
    write("Add plums", "Add apples", "Add pears")
    run = world.run(plan="tasks.md")
    assert [each["text"] for each in world.calls(role="qa")[-1].criteria] == ["Step 1.1 is done: Add plums"]
    assert (
        world.git("show", f"{run.branch}:tasks.md") == "## 1. Work\n- [x] Add plums\n- [x] Add apples\n- [x] Add pears"
    )
    assert (sorted(run.tasks), world.run(plan="tasks.md").head, len(executed(world))) == (
        ["1.1", "1.2", "1.3"],
        run.head,
        2,
    )

    write("Add plums", "Add green apples", "Add pears")
    run = world.run(plan="tasks.md")
    assert [each["text"] for each in world.calls(role="qa")[-1].criteria] == ["Step 1.2 is done: Add green apples"]
    assert (world.git("show", f"{run.branch}:tasks.md").count("[x]"), len(executed(world))) == (3, 3)


def test_an_executor_at_work_is_interrupted_and_keeps_its_edits(world):
    world.write({"tasks.md": "- [ ] T001 Add apples\n"})
    world.commit()
    world.script({"T001 develop": ["echo '#' > half.py; touch \"$SHARED/begun\"; sleep 100"]})
    first = world.background("run", "tasks.md")
    until((world.shared / "begun").exists)
    world.write({"tasks.md": "- [ ] T001 Add apples\n- [ ] T002 Add pears\n"})
    run = world.run(plan="tasks.md")
    assert (first.wait(60), "half.py" in world.files(run.branch)) == (0, True)
    assert world.git("show", f"{run.branch}:tasks.md").count("[x]") == 2


def test_after_a_merge_an_edit_is_a_new_run_and_after_an_abort_it_is_refused(world):
    world.write({"tasks.md": "- [ ] T001 Add apples\n"})
    world.commit()
    first = world.run(plan="tasks.md")
    world.git("merge", first.branch)
    world.write({"tasks.md": "- [x] T001 Add apples\n- [ ] T002 Add pears\n- [ ] T003 Ask the team\n", "mine.py": "#"})
    world.commit()
    second = world.run(plan="tasks.md", expect=3)
    assert (second.branch != first.branch, "mine.py" in world.files(second.head)) == (True, True)
    world.dera("abort", expect=0)
    world.write({"tasks.md": "- [ ] T004 Add plums\n"})
    assert "--fresh" in world.dera("run", "tasks.md", expect=2).stderr


def test_an_edit_that_changes_no_task_is_taken_and_the_merge_command_works_beside_other_work(world):
    world.write({"tasks.md": "- [ ] T001 Add apples\n", "spec.md": "Red."})
    world.commit()
    world.run(plan="tasks.md")
    world.write({"tasks.md": "# Fruit\n- [ ] T001 Add apples\n", "spec.md": "Green.", "mine.py": "#"})
    world.commit()
    run = world.run(plan="tasks.md")
    assert "with no task changed and nothing done again: spec.md, tasks.md" in run.stderr
    assert (world.git("show", f"{run.branch}:spec.md"), len(world.calls())) == ("Green.", 3)
    for setting in ("user.name", "user.email"):
        world.git("config", setting, "user")
    subprocess.run(run.merge, shell=True, cwd=world.repo, env=world.env, check=True)
    assert (world.repo / "tasks.md").read_text() == "# Fruit\n- [x] T001 Add apples\n"
    assert {"mine.py", "work_T001.py"} <= set(world.files("HEAD"))


@pytest.mark.long
def test_one_story_alone_is_no_edit_of_its_folder(world):
    world.write({f"stories/{n}.md": STORY.format(id=n, status="Status: Draft") for n in ("1.1", "1.2")})
    world.commit()
    world.script({"1.2 develop": ["exit 1"]})
    assert "dera run stories\n" in world.dera("run", "stories", expect=3).stdout
    world.run(plan="stories/1.1.md")
    assert world.run(plan="stories", expect=3).tasks["1.2"]["status"] == "waiting"
