import subprocess
import sys

import pytest

from orchestration.checks import runners
from orchestration.checks.detect import Tree, detect
from orchestration.checks.install import BUILDS
from tests.support.world import passing_test

VENV_PYTEST = {"test": ".venv/bin/python -m pytest -q"}


@pytest.mark.parametrize(
    ("files", "setup", "checks"),
    [
        ({"main.py": "", "package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\""}}'}, "", {}),
        ({"tests/test_a.py": "", "uv.lock": ""}, "uv sync --locked && uv pip install pytest", VENV_PYTEST),
        (
            {"a_test.py": "", "pyproject.toml": "[build-system]\n[project.optional-dependencies]\ntest = []\ngpu = []"},
            "uv venv --clear && uv pip install pytest '--editable=.[test]'",
            VENV_PYTEST,
        ),
        (
            {"manage.py": "", "shop/tests.py": "", "requirements.txt": ""},
            "uv venv --clear && uv pip install pytest --requirement=requirements.txt",
            {"test": ".venv/bin/python manage.py test"},
        ),
        ({"package.json": '{"scripts": {"test": "vitest"}}', "package-lock.json": ""}, "npm ci", {"test": "npm test"}),
        (
            {"go.mod": "", "a_test.go": "", "Cargo.toml": ""},
            "",
            {"test-go": "go test ./...", "test-rust": "cargo test"},
        ),
        ({"pom.xml": ""}, "", {"test": "mvn -B test"}),
        ({"Makefile": "all:\ncheck: all\n"}, "", {"test": "make check"}),
    ],
)
def test_detection(files, setup, checks):
    assert detect(Tree(set(files), lambda name: files.get(name, ""), lambda _: True)) == (setup, checks)


SKIPPED = passing_test("self.skipTest('later')")


@pytest.mark.parametrize("runner", ["pytest", "unittest"])
@pytest.mark.parametrize(
    ("text", "none"),
    [("", True), (SKIPPED, True), (passing_test(), False), (passing_test("1 / 0"), False)],
    ids=range(4),
)
def test_a_real_python_runner_that_ran_no_test_is_recognised(tmp_path, runner, text, none):
    (tmp_path / "test_a.py").write_text(text)
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run([sys.executable, "-m", runner], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert runners.ran_no_test(done.stdout + done.stderr, None) is none


@pytest.mark.parametrize(("test", "none"), [("", True), ("test.skip", True), ("test", False)])
def test_nodes_runner_that_ran_no_test_is_recognised(tmp_path, program, test, none):
    if test:
        (tmp_path / "a.test.mjs").write_text(f"import test from 'node:test'; {test}('a', () => {{}})")
    done = subprocess.run([program("node"), "--test"], cwd=tmp_path, capture_output=True, text=True)
    assert runners.ran_no_test(done.stdout, None) is none


@pytest.mark.parametrize(
    ("output", "none"),
    [
        ("All checks passed!", False),
        ("?   \tx/cmd\t[no test files]", True),
        ("?   \tx/cmd\t[no test files]\nok  \tx/lib\t0.01s", False),
        ("ok  \tx/lib\t0.01s [no tests to run]", True),
        ("test result: ok. 0 passed; 0 failed; 0 ignored", True),
        ("test result: ok. 10 passed; 0 failed\ntest result: ok. 0 passed; 0 failed", False),
        ("No tests found, exiting with code 0", True),
        ("Tests:       1 skipped, 4 passed, 5 total", False),
        ("No test files found, exiting with code 0", True),
        ("  0 passing (1ms)", True),
    ],
)
def test_other_runners(output, none):
    assert runners.ran_no_test(output, None) is none


@pytest.mark.parametrize(
    ("command", "status", "output"),
    [("pytest && mypy", 1, ""), ("make test", 1, ""), ("pytest", 2, ""), ("pytest -x", 1, "stopping after 1 failures")],
)
def test_old_failures_excuse_nothing_that_they_might_hide(command, status, output):
    assert not runners.names_every_failure(command, status, output)


@pytest.mark.parametrize(
    ("setup", "builds"),
    [
        ("uv sync", False),
        ("pip install -e . && pip install -e '.[dev]' build-tools", False),
        ("uv pip install pytest '--editable=.[test]'", False),
        ("npm ci && npm run build", True),
        ("pip install .", True),
        ("pip install -q '.[dev]'", True),
        ("make", True),
    ],
)
def test_a_setup_that_builds_is_told_from_one_that_installs(setup, builds):
    assert bool(BUILDS.search(setup)) is builds
