"""The test guard on real commits, with the checks run in this process's own environment."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from orchestration.checks import guard, prove, runners
from orchestration.engine.branch import Proof
from orchestration.git.clone import Clone
from sdd.cases import Case
from sdd.models import CheckRun
from tests.support.world import passing_test

JEST = "it('sums', () => {\n  expect(sum(1, 2)).toBe(3);\n});\n"
UNITTEST = f"{sys.executable} -S -m unittest -q"


def package(test):
    return {"package.json": json.dumps({"scripts": {"test": test}})}


@pytest.fixture
def change(tmp_path, monkeypatch):
    """The guard of a change from the files `old` by `new`, in which None deletes one."""
    clone = Clone(tmp_path)
    subprocess.run(["git", "init", "-q", "--bare", clone.path], check=True)

    def try_out(job, tree, parent, setup, checks):
        (folder := tmp_path / tree).mkdir()
        subprocess.run(f"git -C {clone.path} archive {tree} | tar -x -C {folder}", shell=True, check=True)
        done = subprocess.run(f"({checks['test']}) 2>&1", shell=True, cwd=folder, capture_output=True, text=True)
        tally, result = runners.tally(None, done.stdout), "failed" if done.returncode else "passed"
        return [CheckRun(name="test", result=result, output=done.stdout, failures=tally.failed if tally else [])]

    def make(old, new, named=(), command="npm test", reported=()):
        base = clone.with_files(clone.git("mktree"), old)
        tree = clone.with_files(base, {p: t for p, t in new.items() if t}, [p for p, t in new.items() if not t])
        task, story = SimpleNamespace(pk=1, files=list(named), carries=""), SimpleNamespace(has_tests=True)
        task.story = story
        job = SimpleNamespace(clone=clone, task=task, story=story, session=SimpleNamespace(is_bobs=False))
        proof = Proof(tree, "", {"test": command}, [CheckRun(name="test", result="passed")])
        made = guard.Guard(job, base, clone.changes(base, tree), proof)
        made.before = {"test": list(reported)}
        return made

    monkeypatch.setattr(prove, "try_out", try_out)
    return make


@pytest.mark.parametrize("reported", [[], [Case("a.test.js", "", "sums", "passed")]])
def test_naming_the_manifest_is_no_leave_to_stop_running_the_tests(change, reported):
    assert any(change(package("jest"), package("echo ok"), ["package.json"], reported=reported).compare())


@pytest.mark.parametrize(
    ("old", "new", "asks"),
    [
        ({"a.js": "1"}, {"new/jest.config.js": "testPathIgnorePatterns: ['dist']"}, False),
        ({"a.js": "1"}, {"jest.config.js": "testPathIgnorePatterns: ['a']"}, True),
        ({".circleci/a.yml": "run: jest"}, {".circleci/a.yml": None, ".circleci/b.yml": "run: jest"}, False),
        ({".circleci/a.yml": "run: jest"}, {".circleci/a.yml": None}, True),
        ({"api/run_tests.sh": "jest"}, {"api/run_tests.sh": "true"}, True),
        ({"pom.xml": "<a/>"}, {"pom.xml": "<skipTests>true</skipTests>"}, True),
    ],
)
def test_settings_that_no_report_covers(change, old, new, asks):
    assert any(change(old, new, command="cd api && ./run_tests.sh").compare()) is asks


@pytest.mark.parametrize(("old", "asks"), [("test(`adds ${n}`, () => {})", False), (JEST, True)])
def test_a_named_file_may_lose_a_test_whose_name_it_computes(change, old, asks):
    lost = [Case("", "", "adds 2", "passed")]
    assert any(change({"a.test.js": old}, {"a.test.js": "\n"}, ["a.test.js"], reported=lost).compare()) is asks


@pytest.mark.parametrize(("value", "asks"), [(1, False), (2, True)])
def test_the_bases_tests_may_import_a_test_file_that_the_task_names(change, value, asks):
    old = {"a.py": "value = 1", "test_a.py": passing_test()}
    old["test_b.py"] = passing_test("import a, test_a; assert a.value == 1")
    new = {"a.py": f"value = {value}", "test_a.py": passing_test("assert 1"), "test_b.py": passing_test()}
    assert any(change(old, new, ["test_a.py"], UNITTEST).replay()) is asks


@pytest.mark.parametrize(("least", "asks"), [(90, False), (50, True)])
def test_a_replay_need_not_cover_new_code_unless_the_threshold_was_lowered(change, least, asks):
    old = {"test_a.py": passing_test(), ".coveragerc": "fail_under = 90"}
    new = {"test_a.py": passing_test() + passing_test(name="test_new"), ".coveragerc": f"fail_under = {least}"}
    command = "echo 'FAIL Required test coverage of 90% not reached. Total coverage: 80%'; false"
    assert any(change(old, new, command=command).replay()) is asks


@pytest.mark.parametrize(("other", "asks"), [("web/b.test.js", False), ("web/a.test.js", True)])
def test_the_end_of_a_path_names_a_file_if_no_other_ends_alike(change, other, asks):
    assert any(change({"api/a.test.js": JEST, other: JEST}, {"api/a.test.js": None}, ["a.test.js"]).compare()) is asks


def test_a_rust_module_that_moves_is_not_put_back_beside_itself(change):
    module = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn sums() {}\n}\n"
    moved = change({"src/a.rs": module}, {"src/a.rs": None, "src/a/mod.rs": module}, command="test ! -e src/a.rs")
    assert [*moved.compare(), *moved.replay()] == []
