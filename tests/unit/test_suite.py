"""What the test guard reads from reports and diffs."""

import json
import tomllib

import pytest

from orchestration.checks import reports, runners
from sdd import cases, repairs, suite
from sdd.cases import Case

GO = 'package a\n\nfunc TestSum(t *testing.T) {\n\tif Sum() != 3 {\n\t\tt.Fatal("sum")\n\t}\n}\n'
JEST = "it('sums', () => {\n  expect(sum(1, 2)).toBe(3);\n});\n"
JAVA = "class SumTest {\n  @Test\n  void sums() {\n    assertEquals(3, sum());\n  }\n}\n"
RUST = "fn sum() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn sums() {\n        assert!(sum() == 3);\n    }\n}\n"
PYTHON = "def test_sum():\n    assert sum(1, 2) == 3\n"


def weakened(path, old, new):
    old, new = suite.part(path, old), suite.part(path, new)
    assert suite.holds_tests(path, old)
    return [*suite.lost_lines(path, {path: old}, {path: new}), *suite.new_skips(old, new)]


@pytest.mark.parametrize(
    ("path", "old", "before", "after"),
    [
        ("a_test.go", GO, "\tif", '\tt.Skip("later")\n\tif'),
        ("a_test.go", GO, "TestSum", "offSum"),
        ("a.test.js", JEST, "it(", "it.skip("),
        ("a.test.js", JEST, "toBe(3)", "toBeDefined()"),
        ("a.test.js", JEST, "});\n", "});\nit.only('other', () => {});\n"),
        ("a.test.js", JEST, "  expect", "  // expect"),
        ("SumTest.java", JAVA, "@Test", "@Disabled\n  @Test"),
        ("src/lib.rs", RUST, "#[test]", "#[test]\n    #[ignore]"),
        ("src/lib.rs", RUST, "== 3", "> 0"),
        ("test_a.py", PYTHON, "def", "pytestmark = pytest.mark.skip\ndef"),
    ],
)
def test_a_diff_shows_a_test_that_was_weakened(path, old, before, after):
    assert weakened(path, old, old.replace(before, after))


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a_test.go", GO, GO + 'func TestSlow(t *testing.T) {\n\tt.Skip("slow")\n}\n'),
        ("a.test.js", JEST, JEST.replace("'", '"').replace("sum(1, 2)", "\n    sum(1, 2),\n  ").replace(";", "")),
        ("a.test.js", JEST, JEST + "it.todo('divides');\n"),
        ("SumTest.java", JAVA, JAVA[:-2] + "  @Disabled\n  @Test\n  void divides() {}\n}\n"),
        ("src/lib.rs", "fn f() {\n    assert!(true);\n}\n" + RUST, RUST),
        ("test_a.py", PYTHON, PYTHON.replace("\n", "\r\n") + "@pytest.mark.xfail\ndef test_new():\n    assert 0\n"),
    ],
)
def test_adding_and_reformatting_weaken_nothing(path, old, new):
    assert weakened(path, old, new) == []


def test_only_the_suites_part_of_a_manifest_is_put_back():
    old = "[project]\ndependencies = []\n\n[tool.pytest.ini_options]\ntestpaths = [\n'tests',\n]\n"
    old += "\n[tool.ruff]\nfix = false"
    new = old.replace("[]", "['x']").replace("'tests'", "'few'").replace("false", "true")
    assert tomllib.loads(suite.restored("pyproject.toml", old, new)) == tomllib.loads(new.replace("few", "tests"))
    assert suite.part("pyproject.toml", old) == suite.part("pyproject.toml", old.replace("[]", "['x']"))

    old, new = {"scripts": {"test": "jest"}}, {"scripts": {"test": "true", "dev": "x"}, "jest": {}, "dependencies": {}}
    restored = json.loads(suite.restored("package.json", json.dumps(old), json.dumps(new)))
    assert restored == {"scripts": {"test": "jest", "dev": "x"}, "dependencies": {}}


@pytest.mark.parametrize(
    ("path", "old", "new", "doubted"),
    [
        (".github/workflows/ci.yml", "- run: npm test", "- run: npm test || true", True),
        (".github/workflows/ci.yml", "- run: npm test", "- run: echo", True),
        (".github/workflows/ci.yml", "- uses: actions/checkout@v4", "- uses: actions/checkout@v5\n- run: lint", False),
        (".github/workflows/ci.yml", "- run: pytest", "- run: pytest --cov", False),
        ("jest.config.js", "a: 1,", "a: 1,\ntestPathIgnorePatterns: ['x'],", True),
        ("jest.config.js", "a: 1", "a: 1,\nverbose: true", False),
    ],
)
def test_settings_that_check_less(path, old, new, doubted):
    assert bool(list(suite.narrowed(path, old, new))) is doubted


def test_parameters_may_change_their_names_but_not_their_number():
    before = [Case("t.py", "t", f"test_it[{n}]", "passed") for n in ("0x1", "0x2")]
    after = [Case("t.py", "t", f"test_it[{n}]", "passed") for n in ("0x3", "0x4")]
    assert list(cases.lost(before, after)) == []
    assert list(cases.lost(before, before[:1])) == [(before[1], False)]
    assert list(cases.lost([Case("t.py", "", "t", "failed", whole=True)], after)) == []


def test_a_report_is_not_read_through_a_link_nor_when_broken(tmp_path):
    (tmp_path / "tree").mkdir()
    (tmp_path / "outside.xml").write_text("<testsuite><testcase name='a'/></testsuite>")
    (tmp_path / "tree/link.xml").symlink_to("../outside.xml")
    (tmp_path / "tree/cut.xml").write_text("<testsuite><testc")
    assert reports.read(reports.find(tmp_path / "tree", "*.xml"), tmp_path) is None


@pytest.mark.parametrize(
    ("script", "named"), [("vitest run", True), ("vitest run && eslint .", False), ("sh x", False)]
)
def test_old_failures_are_excused_only_behind_a_script_that_is_the_runner_alone(script, named):
    assert runners.names_every_failure("npm test", 1, "", json.dumps({"scripts": {"test": script}})) is named


@pytest.mark.parametrize(
    ("result", "lost"),
    [("x = [a, b, c]", []), ("x = [\n  a,\n  c,\n  b,\n]", []), ("x = [a, c]", ["x = [a, b]"]), ("", ["x = [a, b]"])],
)
def test_a_repair_may_reword_a_line_and_not_drop_it(result, lost):
    assert repairs.dropped("x = [a]", "x = [a, b]", "x = [a, c]", result) == lost
