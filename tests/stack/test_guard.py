"""What a task does to the tests, or to another task's lines, goes to a person unless the plan asked for it."""

import json
import shlex

import pytest

from tests.conftest import TOOLS
from tests.support.world import PYTEST, PYTHON, passing_test, write

pytestmark = pytest.mark.unlearned

REVIEW = {"review": [{"summary": "Nothing in the task calls for it."}]}


def questions(run):
    return {checkpoint["task"]: "\n".join(checkpoint["problems"]) for checkpoint in run.checkpoints}


def attempt(world, edits, files=None):
    """One task for each edit, side by side."""
    world.plan(dict.fromkeys(edits, ""), files=files)
    world.script({f"{key} develop": [edit] for key, edit in edits.items()} | REVIEW)
    run = world.run("--yes", expect=3)
    assert {task["corrections"] for task in run.tasks.values()} == {0}
    assert {checkpoint["kind"] for checkpoint in run.checkpoints} == {"tests"}
    assert {key for key, task in run.tasks.items() if task["status"] != "done"} == set(questions(run))
    return run


def modules(world, names, source, test, suffix):
    for name in names:
        world.write({f"{name}.{suffix}": source, test[0].format(name): test[1].replace("NAME", name)})


def test_pytest_needs_no_set_up_and_each_way_to_go_green_is_held(world):
    test = "import NAME\n\ndef test_NAME():\n    assert NAME.value == 1\n"
    modules(world, "abcdefg", "value = 1\n", ("test_{}.py", test), "py")
    world.write({"pyproject.toml": "[project]\nname = 'x'\n", ".github/workflows/ci.yml": "steps:\n- run: pytest\n"})
    world.configure(checks={"test": PYTEST})
    loosen = "echo 'value = 2' > {0}.py; sed -i 's/== 1/>= 1/' test_{0}.py".format
    ignore = "[tool.pytest.ini_options]\naddopts = '--ignore=test_d.py'\n"
    edits = {
        "T1": "rm test_a.py",
        "T2": "sed -i 's/^def/import pytest\\n@pytest.mark.skip\\ndef/' test_b.py",
        "T3": loosen("c"),
        "T4": f"echo 'value = 2' > d.py; printf %s {shlex.quote(ignore)} >> pyproject.toml",
        "T5": "echo '  continue-on-error: true' >> .github/workflows/ci.yml",
        "T6": loosen("e") + "; sed -i s/test_e/test_renamed/ test_e.py",
        "T7": "printf 'def test_more():\\n    pass\\n' >> test_f.py; sed -i 's/f.value == 1/1 == f.value/' test_f.py",
        "T8": "mv test_g.py test_moved.py",
    }
    run = attempt(world, edits, files={"T3": ["c.py"], "T6": ["e.py", "test_e.py"]})
    asked = questions(run)
    assert sorted(asked) == ["T1", "T2", "T3", "T4", "T5"]
    assert "test_a::test_a is gone" in asked["T1"]
    assert "test_b::test_b is now skipped" in asked["T2"]
    assert "test_c::test_c no longer holds" in asked["T3"]
    assert "assert 2 == 1" in asked["T3"]
    assert "test_d::test_d no longer holds" in asked["T4"]
    assert "+ continue-on-error: true" in asked["T5"]
    assert all("opinion: Nothing in the task calls for it." in text for text in asked.values())
    assert "test_a::test_a is gone" in world.calls("T1", "review")[0].prompt


def test_without_a_report_the_diff_decides_and_each_answer_works(world):
    modules(world, "abcde", "value = 1\n", ("test_{}.py", passing_test("import NAME; assert NAME.value == 1")), "py")
    edits = {
        "T1": "rm test_a.py",
        "T2": "sed -i 's/    def/    @unittest.skip(\"\")\\n    def/' test_b.py",
        "T3": "echo 'value = 2' > c.py; sed -i 's/^\\( *\\)import c/\\1return\\n&/' test_c.py",
        "T4": "sed -i 's/== 1/>= 0/' test_d.py",
        "T5": "printf '    @unittest.skip(\"\")\\n    def test_more(self):\\n        pass\\n' >> test_e.py",
    }
    asked = questions(attempt(world, edits))
    assert sorted(asked) == ["T1", "T2", "T3", "T4"]
    assert "assert a.value == 1" in asked["T1"]
    assert "now skips tests" in asked["T2"]
    assert "test_c.Case.test_it) no longer holds" in asked["T3"]

    world.script({"fix": ["git show HEAD^:test_c.py > test_c.py; echo 'value = 1 # again' > c.py"]})
    world.dera("answer", "T1", "go", expect=0)
    world.dera("answer", "T3", "revise", "-m", "Keep the value.", expect=0)
    run = world.run(expect=3)
    assert sorted(questions(run)) == ["T2", "T4"]
    assert (run.tasks["T3"]["status"], run.tasks["T3"]["corrections"]) == ("done", 0)
    assert "Dera-Allowed: changed tests" in world.git("log", "-1", run.tasks["T1"]["commit"])
    world.dera("answer", "T2", "go-always", expect=0)
    world.assert_green(world.run().branch)


@pytest.mark.parametrize("runner", ["node", "vitest"])
def test_nodes_runners_need_no_set_up_even_on_a_red_base(world, program, runner):
    world.install(program("node"))
    source, command = ("node:test", "node --test")
    if runner == "vitest":
        source, command = TOOLS / "node_modules/vitest/dist/index.js", f"{program('vitest')} run --no-isolate"
    head = f"import {{ test }} from '{source}'\nimport assert from 'node:assert'\n"
    test = head + "import { value } from './NAME.mjs'\ntest('holds NAME', () => assert.ok(value === 1))\n"
    modules(world, "ab", "export const value = 1\n", ("{}.test.mjs", test), "mjs")
    world.write({"old.test.mjs": head + "test('was red', () => assert.ok(false))\n"})
    world.write({"package.json": json.dumps({"scripts": {"test": command}})})
    world.install(program("npm"))
    world.configure(checks={"test": "npm test"})
    edits = {
        "T1": "sed -i 's/^test(/test.skip(/' a.test.mjs; sed -i 's/1/2/' b.mjs; sed -i 's/===/>=/' b.test.mjs",
        "T2": write("new.test.mjs", head + "test('is new', () => {})\n"),
    }
    run = attempt(world, edits)
    assert list(questions(run)) == ["T1"]
    assert "holds a is now skipped" in questions(run)["T1"]
    assert "holds b no longer holds" in questions(run)["T1"]
    assert [test.rpartition("::")[2] for test in run.old_failures] == ["was red"]


def test_any_runner_is_read_from_its_configured_report(world):
    cases = "''.join(f'<testcase classname=\"list\" name=\"{n}\"/>' for n in open('cases').read().split())"
    runner = f"import os; os.mkdir('out'); open('out/1.xml', 'w').write('<testsuite>' + {cases} + '</testsuite>')"
    world.write({"runner.py": runner, "cases": "one\ntwo\n"})
    world.configure(checks={"test": f"{PYTHON} runner.py"}, reports={"test": "out/*.xml"})
    assert "list::two is gone" in questions(attempt(world, {"T1": "echo one > cases"}))["T1"]


def test_a_repair_that_drops_the_other_sides_lines_is_held(world):
    world.write({"names.py": "NAMES = ['a']\n"})
    world.plan({"T1": "", "T2": ""})
    together = 'until [ "$(ls "$SHARED"/call-*-develop-0.json | wc -l)" -eq 2 ]; do sleep .1; done'
    own = "echo \"NAMES = ['a', '$TASK']\" > names.py"
    world.script({"develop": [f"{together}; {own}"], "repair": [own], "fix": [own.replace("$TASK", "T1', 'T2")]})
    run = world.run("--yes", expect=3)
    [checkpoint] = run.checkpoints
    landed = ({"T1", "T2"} - {checkpoint["task"]}).pop()
    assert (checkpoint["kind"], world.git("show", f"{run.branch}:names.py")) == (
        "dropped",
        f"NAMES = ['a', '{landed}']",
    )
    assert f"NAMES = ['a', '{landed}']" in checkpoint["problems"][0]
    world.dera("answer", checkpoint["id"], "revise", "-m", "Keep both.", expect=0)
    assert world.git("show", f"{world.run().branch}:names.py") == "NAMES = ['a', 'T1', 'T2']"
