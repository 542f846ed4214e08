"""What the test guard reads from reports and diffs."""

import json
import time
import tomllib

import pytest

from orchestration.checks import reports, runners
from sdd import cases, repairs, suite, weakening
from sdd.cases import Case

GO = 'package a\n\nfunc TestSum(t *testing.T) {\n\tif Sum() != 3 {\n\t\tt.Fatal("sum")\n\t}\n}\n'
JEST = "it('sums', () => {\n  expect(sum(1, 2)).toBe(3);\n});\n"
JAVA = "class SumTest {\n  @Test\n  void sums() {\n    assertEquals(3, sum());\n  }\n}\n"
RUST = "fn sum() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn sums() {\n        assert!(sum() == 3);\n    }\n}\n"
PYTHON = "def test_sum():\n    assert sum(1, 2) == 3\n"


def weakened(path, old, new):
    old, new = suite.part(path, old), suite.part(path, new)
    assert suite.holds_tests(path, old)
    diff = weakening.Diff({path: old}, {path: new})
    return [*diff.lost_lines(path), *diff.new_skips(path)]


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
        ("a_test.go", GO, "package", "//go:build never\n\npackage"),
        ("a.test.js", JEST, "it(", "xit("),
        ("a.test.js", JEST, JEST, f"/*\n{JEST}*/\n"),
        ("a.test.js", f"describe('sum', () => {{\n{JEST}}});\n", "describe(", "describe.skip("),
        ("a.test.js", f"describe('sum', () => {{\n{JEST}}});\n", "describe(", "xdescribe("),
        ("a.test.js", JEST, "  expect", "  this.skip();\n  expect"),
        ("src/lib.rs", RUST.replace("\n", "\r\n"), "== 3", "> 0"),
        ("src/lib.rs", RUST.replace("mod", "#[allow(unused)]\npub(crate) mod"), "== 3", "> 0"),
        ("src/lib.rs", "#[test]\nfn sums() {\n    assert!(sum() == 3);\n}\n", "== 3", "> 0"),
        ("src/sum/tests.rs", "#[test]\nfn sums() { assert!(sum() == 3) }\n", "== 3", "> 0"),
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
        ("a.test.js", JEST, JEST.replace("  expect", "  list({ skip: 10, todo: first });\n  expect")),
        ("a.test.js", JEST.replace("it(", "it.skip("), JEST.replace("it(", "it.skip(").replace("'", '"')),
        ("test_a.py", PYTHON, "from unittest import SkipTest\n" + PYTHON),
        ("test_a.py", PYTHON, PYTHON.replace("sum(1, 2) == 3", "(\n        sum(1, 2) == 3\n    )")),
        ("test_a.py", "@skipIf(WIN, 'no')\n" + PYTHON, '@skipIf(\n    WIN, "no"\n)\n' + PYTHON),
        ("a.test.js", JEST, JEST + "it.todo('divides');\n"),
        ("SumTest.java", JAVA, JAVA[:-2] + "  @Disabled\n  @Test\n  void divides() {}\n}\n"),
        ("src/lib.rs", "fn f() {\n    assert!(true);\n}\n" + RUST, RUST),
        ("test_a.py", PYTHON, PYTHON.replace("\n", "\r\n") + "@pytest.mark.xfail\ndef test_new():\n    assert 0\n"),
    ],
)
def test_adding_and_reformatting_weaken_nothing(path, old, new):
    assert weakened(path, old, new) == []


@pytest.mark.parametrize(
    ("path", "lost"), [("tests/unit/test_b.py", False), ("tests/old_a.py", True), ("tests/test_a.py.bak", True)]
)
def test_a_test_may_move_but_not_out_of_the_runners_sight(path, lost):
    assert any(weakening.Diff({"tests/test_a.py": PYTHON}, {path: PYTHON}).lost_lines("tests/test_a.py")) is lost


def test_large_and_binary_files_are_read_in_linear_time():
    started = time.process_time()
    for text in ("\n" * 100_000, "/*\n" * 30_000, "\0\n it('x'" * 100_000):
        assert not suite.holds_tests("tests/data", text)
    old = {f"test_{n}.py": "".join(PYTHON.replace("3", f"{n}.{m}") for m in range(50)) for n in range(200)}
    diff = weakening.Diff(old | {"tests/data": "/*\n" * 30_000}, {f"moved/{p}": text for p, text in old.items()})
    assert [line for path in old for line in diff.lost_lines(path)] == []
    assert time.process_time() - started < 3


def test_only_the_suites_part_of_a_manifest_is_put_back():
    old = "[project]\ndependencies = []\n\n[tool.pytest.ini_options]\ntestpaths = [\n'tests',\n]\n"
    old += "\n[[tool.uv.index]]\nexplicit = false\n[tool.ruff]\nfix = false"
    new = old.replace("[]", "['x']").replace("'tests'", "'few'").replace("false", "true")
    assert tomllib.loads(suite.restored("pyproject.toml", old, new)) == tomllib.loads(new.replace("few", "tests"))
    assert suite.part("pyproject.toml", old) == suite.part("pyproject.toml", old.replace("[]", "['x']"))

    old, new = ({"scripts": {"test": "npm run unit", "unit": unit}} for unit in ("mocha", "true"))
    assert json.loads(suite.restored("package.json", json.dumps(old), json.dumps(new))) == old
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
        (".github/workflows/ci.yml", "runs-on: ubuntu-latest", "runs-on: ubuntu-24.04", False),
        (".github/workflows/ci.yml", "continue-on-error: true", "continue-on-error: true\n" * 2, True),
        (".github/workflows/ci.yml", "- run: pytest\n" * 2, "- run: pytest", True),
        ("jest.config.js", "ignore: ['a', 'b'],", 'ignore: [\n  "a",\n  "b",\n],', False),
        ("pom.xml", "<a/>", "<a/>\n<exclude>**/SumTest.java</exclude>", True),
        ("pom.xml", "<skipTests>true</skipTests>", "<artifactId>testng</artifactId>\n<exclude>a.txt</exclude>", False),
        ("build.gradle", "test {\n}", "test {\n  ignoreFailures = true\n}", True),
        ("jest.config.js", "a: 1", "a: 1,\nverbose: true", False),
    ],
)
def test_settings_that_check_less(path, old, new, doubted):
    assert bool(list(weakening.narrowed(path, suite.part(path, old), suite.part(path, new)))) is doubted


def test_parameters_may_change_their_names_but_not_their_number():
    before = [Case("t.py", "t", f"test_it[{n}]", "passed") for n in ("0x1", "0x2")]
    after = [Case("t.py", "t", f"test_it[{n}]", "passed") for n in ("0x3", "0x4")]
    assert list(cases.lost(before, after)) == []
    assert list(cases.lost(before, before[:1])) == [(before[1], False)]
    assert list(cases.lost([Case("t.py", "", "t", "failed", whole=True)], after)) == []


def test_a_test_may_join_a_group_or_become_one():
    before = [Case("", "", "sums", "passed")]
    assert list(cases.lost(before, [Case("", "", "maths > sums", "passed")])) == []
    assert list(cases.lost(before, [Case("", "sums", "of none", "passed")])) == []
    assert list(cases.lost(before, [Case("", "sums", "of none", "skipped")])) == [(before[0], False)]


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
