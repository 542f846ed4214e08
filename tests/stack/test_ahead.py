"""Look-ahead, the merge queue and warm worktrees: quicker, with every promise kept."""

import pytest

from tests.support.world import UNITTEST, passing_test, write

pytestmark = pytest.mark.unlearned

REJECT = {"verdict": "rejected"}


def until_called(task, role):
    return f'until [ -e "$SHARED/call-{task}-{role}-0.json" ]; do sleep .05; done'


def order(world, branch):
    return world.git("log", "--reverse", "--format=%(trailers:key=Dera-Task,valueonly)", f"main..{branch}").split()


def test_dependants_start_under_review_and_are_carried_onto_the_fix(world):
    world.plan({"T1": "", "T2": "T1", "T3": "T2", "T4": "T3"}, files={"T1": ["lib.py"], "T2": ["lib.py"]})
    lib = "first = 1\n\n\n\nlast = 1\n"
    world.script(
        {
            "T1 develop": [write("lib.py", lib) + "; touch draft.py"],
            "T1 qa": [REJECT | {"run": until_called("T3", "review")}, {}],
            "T1 fix": ["rm draft.py; sed -i 's/first = 1/first = 2/' lib.py"],
            "T2 develop": ["sed -i 's/last = 1/last = 3/' lib.py"],
            "T3 develop": [write("test_lib.py", passing_test("import lib; assert lib.first == 1"))],
            "T3 repair": ["sed -i 's/== 1/== 2/' test_lib.py"],
        }
    )
    run = world.run("--look-ahead", "2")
    assert order(world, run.branch) == ["T1", "T2", "T3", "T4"]
    assert world.git("show", f"{run.branch}:lib.py") == "first = 2\n\n\n\nlast = 3"
    assert "draft.py" not in world.files(run.branch), "nothing of the refused version lands through a dependant"
    assert world.roles("T2") == ["develop", "qa", "review"]
    assert world.roles("T3") == ["develop", "qa", "review", "repair", "qa", "review"]
    assert world.calls("T4")[0].start > world.calls("T1", "fix")[0].start, "it is three levels away"
    assert [task["corrections"] for task in run.tasks.values()] == [1, 0, 0, 0]
    assert (run.look_ahead["at_risk"]["runs"], run.look_ahead["repairs"]["runs"]) == (0, 1)
    assert "began early" in world.dera("report").stdout
    world.assert_green(run.branch)


def test_work_on_a_blocked_task_is_parked_and_judged_again_if_that_is_left_out(world):
    world.configure(look_ahead=1)
    world.plan({"T1": "", "T2": "T1"})
    world.script({"T1 qa": [REJECT | {"run": until_called("T2", "review")}]})
    run = world.run(expect=3)
    assert ([task["status"] for task in run.tasks.values()], order(world, run.branch)) == (["blocked", "running"], [])
    assert run.look_ahead["at_risk"]["runs"] == 3
    assert "parked until T1" in world.dera("status").stdout

    world.dera("answer", "T1", "skip-alone", expect=0)
    run = world.run(expect=1)
    assert "Nothing can advance" not in run.stderr, "that was the last command's news"
    assert world.roles("T2") == ["develop", "qa", "review", "qa", "review"]
    assert [name for name in world.files(run.branch) if name.startswith("work_")] == ["work_T2.py"]


@pytest.mark.long
def test_dependencies_that_are_red_together_cost_their_dependant_nothing(world):
    world.configure(look_ahead=1, checks={"test": "[ ! -e work_T1.py -o ! -e work_T2.py -o -e peace ]"})
    world.plan({"T1": "", "T2": "", "T3": "T1, T2"})
    held = {"run": until_called("T3", "develop") + "; sleep 2"}
    world.script({"T1 qa": [held, {}], "T2 qa": [held, {}], "repair": ["touch peace"]})
    run = world.run()
    assert (world.roles("T3"), run.tasks["T3"]["corrections"]) == (["develop", "qa", "review"], 0)


def test_a_task_that_began_on_a_red_stack_is_repaired_and_not_corrected(world):
    world.configure(look_ahead=2, checks={"test": "for f in copy_*; do [ ! -e $f ] || cmp $f api || exit 1; done"})
    world.plan({"T1": "", "T2": "T1", "T3": "T2"})
    world.script(
        {
            "T1 develop": ["echo 1 > api"],
            "T1 qa": [REJECT | {"run": until_called("T2", "develop")}, {"run": until_called("T3", "develop")}],
            "T1 fix": [f"{until_called('T2', 'qa')}; echo 2 > api"],
            "T2 develop": [f"{until_called('T1', 'fix')}; cp api copy_T2"],
            "T2 qa": [{"run": until_called("T3", "develop")}],
            "T3 develop": ["cp copy_T2 copy_T3"],
            "repair": ["cp api copy_$TASK"],
        }
    )
    run = world.run()
    assert (world.roles("T3"), run.tasks["T3"]["corrections"]) == (["develop", "repair", "qa", "review"], 0)


def test_queued_changes_are_checked_side_by_side_and_only_the_one_at_fault_goes_back(world):
    note = f"mkdir {world.shared}/in-$$$PORT; ls {world.shared} | grep -c ^in- >> {world.shared}/crowd; sleep 1.5"
    clash = "[ ! -e work_T1.py -o ! -e work_T3.py -o -e peace ]"
    world.configure(max_parallel=6, max_checks=4, checks={"test": f"{note}; rmdir {world.shared}/in-$$$PORT; {clash}"})
    keys = [f"T{n}" for n in range(1, 7)]
    world.plan(dict.fromkeys(keys, ""))
    together = "; ".join(until_called(key, "review") for key in keys)
    world.script({"review": [{"run": f"{together}; echo 0 >> $SHARED/crowd"}], "repair": ["touch peace"]})
    run = world.run()
    assert [call.task in {"T1", "T3"} for call in world.calls(role="repair")] == [True]
    assert ({task["corrections"] for task in run.tasks.values()}, sorted(order(world, run.branch))) == ({0}, keys)
    crowd = (world.shared / "crowd").read_text().split()
    assert max(crowd) == "4", "as many as `max_checks`, and no more"
    assert max(crowd[crowd.index("0") :]) > "1"
    world.assert_green(run.branch, clash)


def test_worktrees_are_set_up_while_the_base_is_checked(world):
    ready = f'until [ "$(ls {world.shared} | grep -c ^ready-)" -ge 4 ]; do sleep .05; done'
    world.configure(
        max_parallel=3, setup=f"touch {world.shared}/ready-$$$PORT", checks={"test": f"{ready}; {UNITTEST}"}
    )
    world.plan({"T1": "", "T2": "T1", "T3": "T1"})
    world.script({"develop": ['ls "$SHARED" | grep -c "^ready-.*$PORT$" > work_$TASK.py']})
    branch = world.run().branch
    assert [world.git("show", f"{branch}:work_T{n}.py") for n in (1, 2, 3)] == ["1"] * 3
