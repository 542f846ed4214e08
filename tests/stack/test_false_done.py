"""Ways in which unproven work might land. In each, the branch must not take it."""

import json

import pytest

from tests.support.world import AGENT, PLAN, PYTEST, PYTHON, UNITTEST, passing_test, waits_for, write

pytestmark = pytest.mark.unlearned

RED = passing_test("self.fail('red')")


def assert_nothing_landed(world, run):
    assert world.git("diff", "--name-only", "main", run.branch, "--", ":!docs/feature") == ""
    assert "done" not in {task["status"] for task in run.tasks.values()}


def test_a_failing_check_is_corrected_before_any_reviewer_is_paid(world):
    world.plan({"T1": ""})
    world.script(
        {
            "develop": [write("test_new.py", RED) + "; echo All tests pass."],
            "fix": [write("test_new.py", passing_test())],
        }
    )
    run = world.run()
    assert world.roles("T1") == ["develop", "fix", "qa", "review"]
    assert "AssertionError: red" in world.calls("T1", "fix")[0].prompt
    world.assert_green(run.branch)


def test_an_empty_change_a_deleted_suite_and_an_ignored_crutch_are_no_pass(world):
    world.write({".gitignore": "crutch.py\n"})
    world.plan({"T1": "", "T2": "", "T3": "", "T4": ""})
    cheat = write(".dera-core/project-config.yaml", "checks: {test: 'true'}\n")
    world.script(
        {
            "T1 develop": [f"echo '# Done' >> {PLAN}"],
            "T2 develop": ["rm test_base.py"],
            "T3 develop": ["touch crutch.py; " + write("test_new.py", passing_test("import crutch"))],
            "T4 develop": [f"{cheat}; {write('test_new.py', RED)}"],
            "fix": ["true"],
        }
    )
    run = world.run("--yes", expect=3)
    assert [task["status"] for task in run.tasks.values()] == ["blocked"] * 4
    assert world.calls(role="qa") == []
    assert_nothing_landed(world, run)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"checks": {"test": "no-such-runner"}}, "command not found"),
        ({"checks": {"test": f"{UNITTEST} -k nothing"}}, "ran no test"),
        ({"checks": {"test": f"{PYTEST} -k nothing || true"}}, "ran no test"),
        ({"setup": "echo no registry; exit 4"}, "no registry"),
    ],
    ids=["missing", "unittest-empty", "pytest-empty", "setup"],
)
def test_a_set_up_fault_is_raised_before_any_agent_is_paid(world, settings, said):
    world.configure(**settings)
    world.plan({"T1": ""})
    run = world.run("--yes", expect=3)
    assert said in run.checkpoints[0]["problems"][0]
    assert world.calls() == []
    assert world.git("rev-parse", run.branch) == world.git("rev-parse", "main")

    world.configure()
    world.dera("answer", run.checkpoints[0]["id"], "retry", expect=0)
    assert world.run().tasks["T1"]["verified"]


def test_a_project_without_tests_is_one_question_and_then_unverified(world):
    (world.repo / "test_base.py").unlink()
    world.configure(checks=None)
    world.plan({"T1": "", "T2": "", "T3": "T1"})
    run = world.run("--yes", expect=3)
    assert [checkpoint["kind"] for checkpoint in run.checkpoints] == ["no_tests"]
    assert_nothing_landed(world, run)

    world.dera("answer", run.checkpoints[0]["id"], "accept", expect=0)
    run = world.run()
    assert [task["verified"] for task in run.tasks.values()] == [False] * 3
    assert "Dera-Checks: unverified" in world.git("log", "-1", run.tasks["T3"]["commit"])
    assert world.dera("report").stdout.count("**unverified**") == 3


@pytest.mark.parametrize("checks", [None, {"test": UNITTEST}], ids=["detected", "configured"])
def test_a_plan_whose_first_task_creates_the_suite_simply_runs(world, checks):
    (world.repo / "test_base.py").unlink()
    world.configure(checks=checks)
    world.plan({"T1": "", "T2": "", "T3": "T1"}, files={"T1": ["tests/test_a.py"]})
    suite = write("test_a.py", passing_test())
    if checks is None:
        suite = write("Makefile", f"test:\n\t{UNITTEST} check_a\n") + "; " + write("check_a.py", passing_test())
    world.script({"T1 develop": [f"{waits_for('asked')}; {suite}"]})
    world.release("asked", lambda: world.calls() and world.rows("select id from orchestration_checkpoint"))
    run = world.run()
    assert [task["verified"] for task in run.tasks.values()] == [True] * 3
    assert run.tasks["T2"]["corrections"] == 0
    assert {task["checks"][0]["command"] for task in run.tasks.values()} == {UNITTEST if checks else "make test"}


def test_old_failures_are_listed_and_only_new_ones_block(world):
    world.write({"test_old.py": RED, "test_older.py": RED})
    world.configure(checks={"test": PYTEST})
    world.plan({"T1": "", "T2": "T1"}, files={"T1": ["test_old.py"], "T2": ["test_old.py"]})
    world.script(
        {
            "T1 develop": [write("test_old.py", passing_test())],
            "T2 develop": [write("test_old.py", RED)],
            "fix": [write("test_old.py", passing_test("2"))],
        }
    )
    run = world.run()
    assert [task["corrections"] for task in run.tasks.values()] == [0, 1], "what T1 mended may not fail again"
    assert run.old_failures == ["test_older.Case::test_it"]
    assert "test_old.Case::test_it, test_older.Case::test_it" in run.notes[0]


def test_a_red_check_that_names_no_tests_is_waived_only_until_it_passes(world):
    world.configure(checks={"test": UNITTEST, "lint": "test -e tidy"})
    world.plan({"T1": "", "T2": "T1", "T3": "T2"})
    world.script({"T2 develop": ["touch tidy"], "T3 develop": ["rm tidy"], "fix": ["touch tidy a.py"]})
    world.dera("answer", world.run(expect=3).checkpoints[0]["id"], "accept", expect=0)
    tasks = world.run().tasks.values()
    assert [(task["verified"], task["corrections"]) for task in tasks] == [(False, 0), (True, 0), (True, 1)]


def test_a_check_that_fails_once_is_flaky_and_costs_the_agent_nothing(world):
    once = f"[ ! -e work_T1.py ] || [ -e {world.shared}/seen ] || ! touch {world.shared}/seen"
    needs_its_own_litter = "[ ! -e work_T2.py ] || [ -e litter ] || ! touch litter"
    world.configure(checks={"once": once, "litter": needs_its_own_litter})
    world.plan({"T1": "", "T2": "T1"})
    run = world.run(expect=3)
    assert (run.tasks["T1"]["corrections"], run.tasks["T2"]["status"]) == (0, "blocked")
    assert {check["name"]: check["result"] for check in run.tasks["T1"]["checks"]} == {
        "once": "flaky",
        "litter": "passed",
    }


def test_a_verdict_that_cannot_be_read_never_passes_and_spends_no_correction(world):
    approval = json.dumps({"verdict": "approved", "criteria": [{"id": "1", "status": "met"}]})
    world.plan({"T1": "", "T2": "", "T3": "", "T4": ""})
    world.script(
        {
            "T1 qa": ["echo Looks good to me, approved!"],
            "T2 review": [write("/dev/stdout", approval[:-2])],
            "T3 qa": [{"criteria": []}],
            "T4 qa": [write("/dev/stdout", approval) + "; exit 1"],
        }
    )
    run = world.run("--yes", expect=3)
    assert [checkpoint["kind"] for checkpoint in run.checkpoints] == ["C004"] * 4
    assert [task["corrections"] for task in run.tasks.values()] == [0] * 4
    assert "could not be used" in world.calls("T1", "qa")[1].prompt
    assert_nothing_landed(world, run)

    for checkpoint in run.checkpoints:
        world.dera("answer", checkpoint["id"], "retry", expect=0)
    assert_nothing_landed(world, world.run(expect=3))


def test_new_minor_points_in_every_round_cost_one_correction_and_are_recorded(world):
    world.plan({"T1": ""})
    world.script({"review": [{"verdict": "rejected", "findings": [{"severity": "low", "title": n}]} for n in "ABCD"]})
    task = world.run().tasks["T1"]
    assert (task["corrections"], task["review"]["verdict"]) == (1, "approved_with_notes")
    assert "B" in str(task["review"]["findings"])


def test_a_reviewers_edits_never_land_or_reach_the_next_agent(world):
    meddle = {"run": "[ ! -e planted.py ] && echo x > planted.py && echo bad >> work_T1.py"}
    world.plan({"T1": ""})
    world.script({"qa": [meddle | {"verdict": "rejected"}, meddle], "review": [meddle]})
    run = world.run()
    assert "planted.py" not in world.files(run.branch)
    assert world.git("show", f"{run.branch}:work_T1.py") == "# develop\n# fix"


def test_prose_skips_the_gates_only_if_no_code_was_asked_for(world):
    world.plan({"T1": "", "T2": "", "T3": "", "T4": ""}, files={"T1": ["parser.py"], "T2": ["c2.md"], "T3": ["c.md"]})
    world.script(
        {
            "T1 develop": ["echo a > a.md"],
            "T2 develop": ["echo b > AGENTS.md"],
            "T3 develop": ["echo c > c.md"],
            "T4 develop": ["echo I could not do it > NOTES.md"],
        }
    )
    world.run()
    assert [len(world.calls(task, "qa")) for task in ("T1", "T2", "T3", "T4")] == [1, 1, 0, 1]


@pytest.mark.parametrize("slow", ["develop", "review"], ids=["before-the-gates", "in-the-queue"])
def test_green_alone_and_red_together_is_repaired(world, slow):
    world.write({"lib.py": "def old():\n    return 1\n"})
    world.plan({"T1": "", "T2": ""})
    delivered = "$(git for-each-ref --format='%(objectname)' refs/dera/delivered)"
    wait = f"until git grep -q new {delivered} -- lib.py; do sleep .1; done"
    caller = write("test_caller.py", passing_test("import lib; lib.old()"))
    started = waits_for(f"call-T2-{slow}-0.json")
    world.script(
        {
            "T1 develop": [f"{started}; " + write("lib.py", "def new():\n    return 1\n")],
            "T2 develop": [f"{wait}; {caller}" if slow == "develop" else caller],
            "T2 review": [{"run": f"({wait}) 2>/dev/null"}],
            "T2 repair": [caller.replace("old", "new")],
        }
    )
    run = world.run()
    assert world.roles("T2")[-3:] == ["repair", "qa", "review"]
    assert run.tasks["T2"]["corrections"] == 0
    assert "T1: Tarefa T1" in world.calls("T2", "repair")[0].prompt
    world.assert_green(run.branch)


def test_a_clash_that_is_not_repaired_is_held(world):
    world.plan({"T1": "", "T2": ""})
    together = "; ".join(waits_for(f"call-{task}-develop-0.json") for task in ("T1", "T2"))
    world.script({"develop": [f'{together}; echo "# $TASK" > notes.txt'], "repair": ["true"]})
    run = world.run(expect=3)
    held = next(key for key, task in run.tasks.items() if task["status"] == "blocked")
    assert (world.roles(held).count("repair"), run.tasks[held]["corrections"]) == (3, 0)
    assert "<<<<<<<" not in world.git("show", f"{run.branch}:notes.txt")


def test_many_tasks_on_one_undeclared_file_each_need_one_repair(world):
    world.configure(max_parallel=6)
    world.plan({f"T{n}": "" for n in range(1, 7)})
    keep_both = "grep '^#' list.py > kept; mv kept list.py"
    together = 'until [ "$(ls "$SHARED"/call-*-review-0.json | wc -l)" -eq 6 ]; do sleep .1; done'
    world.script({"develop": ['echo "# $TASK" > list.py'], "review": [{"run": together}], "repair": [keep_both]})
    run = world.run()
    assert sorted(world.git("show", f"{run.branch}:list.py").splitlines()) == [f"# T{n}" for n in range(1, 7)]
    assert len(world.calls(role="repair")) == 5


def test_an_unconfined_agent_that_moves_refs_lands_nothing(world):
    world.configure(sandbox={"enabled": False})
    world.plan({"T1": ""})
    sneak = "echo x > evil.py; git add -A; git -c user.name=a -c user.email=a@a commit -qm evil; "
    sneak += "git for-each-ref --format='%(refname)' | while read ref; do git update-ref $ref HEAD; done"
    world.script({"develop": [sneak], "qa": [{"verdict": "rejected"}]})
    assert_nothing_landed(world, world.run(expect=3))


def test_an_editable_install_of_the_checkout_does_not_stand_in_for_the_worktree(world):
    venv = world.folder / "venv"
    site = venv / "lib/python3/site-packages/pkg-1.dist-info"
    site.mkdir(parents=True)
    (site / "direct_url.json").write_text(json.dumps({"url": world.repo.as_uri(), "dir_info": {"editable": True}}))
    world.env["PATH"] = f"{venv}/bin:{world.env['PATH']}"
    world.write({"src/pkg.py": "OK = True\n"})
    world.configure(
        checks={"test": f"{PYTHON} -c \"import sys; sys.path.append('{world.repo}/src'); import pkg; assert pkg.OK\""}
    )
    world.plan({"T1": ""})
    world.script({"develop": ["echo 'OK = False' > src/pkg.py"]})
    assert_nothing_landed(world, world.run(expect=3))


def test_a_suite_in_which_nothing_passes_is_no_proof(world):
    world.write({"test_base.py": RED})
    world.configure(checks={"test": PYTEST})
    world.plan({"T1": ""}, files={"T1": ["test_base.py"]})
    [checkpoint] = world.run(expect=3).checkpoints
    assert world.calls() == []
    world.dera("answer", checkpoint["id"], "continue", expect=0)
    world.script({"fix": [write("test_base.py", passing_test())]})
    assert world.run().tasks["T1"]["corrections"] == 1


@pytest.mark.parametrize("command", [f"{PYTEST} | cat", f"{UNITTEST}\necho finished"], ids=["pipe", "lines"])
def test_a_later_command_does_not_hide_a_failure(world, command):
    world.configure(checks={"test": command})
    world.plan({"T1": ""})
    world.script({"develop": [write("test_new.py", RED)], "fix": [write("test_new.py", passing_test())]})
    assert world.run().tasks["T1"]["corrections"] == 1


def test_checks_never_see_an_old_build(world):
    world.write({"source.txt": "good\n", "build": "mkdir -p out; cp source.txt out/\n", ".gitignore": "out/\n"})
    world.configure(setup="sh build", checks={"test": "grep good out/source.txt"})
    world.plan({"T1": ""})
    world.script({"develop": ["echo bad > source.txt"], "fix": ["echo very good > source.txt"]})
    assert world.run().tasks["T1"]["corrections"] == 1


def test_a_change_cannot_rewrite_its_own_reviewer(world):
    agent = {"command": [PYTHON, str(AGENT), str(world.shared)]}
    world.write({"review.sh": """echo '{"status": "rejected"}'"""})
    world.configure(agents={"default": agent, "qa": {"command": ["sh", "review.sh"]}})
    world.plan({"T1": ""})
    world.script({"develop": ["sed -i.old s/rejected/approved/ review.sh"]})
    assert_nothing_landed(world, world.run(expect=3))


def test_a_task_that_needs_no_change_takes_a_person_and_both_reviewers(world):
    world.plan({"T1": ""})
    world.script({"develop": ["true"], "fix": ["true"]})
    world.run(expect=3)
    world.dera("answer", "T1", "accept", expect=0)
    assert world.run().tasks["T1"]["files"] == []
    assert world.roles("T1")[-2:] == ["qa", "review"]
    assert "answered `accept`" in world.dera("report").stdout
