"""The parts of a repository that make up its test suite."""

import json
import re
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from sdd.gates import is_test

DEFINITION = re.compile(
    r"""^[ \t]*((async\s+)?def\s+test|func\s+(Test|Fuzz|Example)|(public\s+)?function\s+test|@(Parameterized)?Test\b"""
    r"""|(await\s+)?(t\.)?[xf]?(it|test|specify)(\.\w+)*\s*(\(|["'`])|#\[(\w+::)?test\b|\[(Test|Fact|Theory)\b|@test\s)""",
    re.MULTILINE,
)

SUPPORT = re.compile(r"(^|/)(tests?|__tests__|__snapshots__|__mocks__|testdata)/|^spec/.*\.(rb|[jt]s)$")
CONFIG = """
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml .coveragerc noxfile.py sitecustomize.py
    vitest.*.* jest.*.* .mocharc.* .rspec phpunit.xml*
""".split()  # noqa: SIM905
CI = [".github/workflows/*", ".gitlab-ci.yml", ".circleci/*", "Jenkinsfile", "azure-pipelines.yml", ".travis.yml"]
# Of these files only a part is the suite's. The rest, such as a new dependency, goes with the code.
SECTIONS = re.compile(r"^\[(tool[.:])?(pytest|coverage)\b.*\n(?:(?!\[\[?\w[\w.:\"'{}, -]*\]).*\n)*", re.MULTILINE)
PARTS = {
    "pyproject.toml": SECTIONS,
    "setup.cfg": SECTIONS,
    "tox.ini": SECTIONS,
    "Makefile": re.compile(r"^(test|check)[\w-]*\s*:(?!=).*\n(?:\t.*\n)*", re.MULTILINE),
    "*.rs": re.compile(
        r"^#\[(cfg\(test\)|(\w+::)?test)\]\s*(#\[.*\]\s*)*(pub\S* )?(mod \w+|(async )?fn .*) \{\r?\n(?s:.*?)^\}\r?\n",
        re.MULTILINE,
    ),
}
RUST_TESTS = re.compile(r"(^|[/_])tests?\.rs$")
# A build's settings cannot be put back in part, so they are only read, for the lines that turn tests off.
BUILDS = {"pom.xml", "build.gradle", "build.gradle.kts", "Cargo.toml"}
TURNED_OFF = re.compile(
    r"<(skipTests|maven\.test\.skip|(maven\.test\.failure\.|testFailure)ignore)>\s*true|<excludedGroups>"
    r"|\bexclude[>( ].{0,200}(?-i:Test|IT\b)|\bexclude(Tests|Tags)|ignoreFailures\W*true|\btest\.enabled\W*false"
    r"|^(autotests|doctest|test) *= *false",
    re.IGNORECASE,
)
PACKAGE = "package.json"
PACKAGE_KEYS = ["jest", "vitest", "mocha", "ava", "nyc", "c8"]
STARTS_A_RUNNER = re.compile(r"\b(jest|vitest|mocha|ava|jasmine)(\s|$)|--test\b")


def is_config(path: str) -> bool:
    name = PurePosixPath(path).name
    return name == PACKAGE or (name in PARTS) or any(fnmatchcase(name, pattern) for pattern in CONFIG)


def is_ci(path: str) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in CI)


def is_build(path: str) -> bool:
    return PurePosixPath(path).name in BUILDS


def is_manifest(path: str) -> bool:
    """It holds the test command, among much else that a task may be named it for."""
    return PurePosixPath(path).name in {PACKAGE, "Makefile"}


def may_belong(path: str) -> bool:
    """By its name alone."""
    return is_test(path) or path.endswith(".rs") or belongs(path, "")


def holds_tests(path: str, text: str) -> bool:
    return not is_config(path) and not is_ci(path) and "\0" not in text and bool(DEFINITION.search(text))


def computes_names(text: str) -> bool:
    """Whether a test here is named by a template, a table or a variable."""
    return bool(re.search(r"\b(it|test)(\.each\b|\((`[^`\n]*\$\{|\w|(['\"])[^'\"\n]*\4 *\+))", text))


def belongs(path: str, text: str) -> bool:
    """A source file whose name merely sounds like a test's does not."""
    return is_config(path) or is_ci(path) or is_build(path) or bool(SUPPORT.search(path)) or holds_tests(path, text)


def part(path: str, text: str) -> str:
    """What in this file is the suite's."""
    if PurePosixPath(path).name == PACKAGE:
        scripts, settings = _package_part(_package(text))
        return "".join(f"{key}: {json.dumps(value, indent=0)}\n" for key, value in sorted((scripts | settings).items()))
    if is_build(path):
        return "".join(f"{line}\n" for line in text.splitlines() if TURNED_OFF.search(line))
    pattern = _pattern(path)
    return "".join(found[0].rstrip() + "\n" for found in pattern.finditer(f"{text}\n")) if pattern else text


def restored(path: str, old: str, new: str) -> str | None:
    """`new` with the suite's part of `old`. None if the whole file is the suite's."""
    if PurePosixPath(path).name == PACKAGE:
        package, (scripts, settings) = _package(new), _package_part(_package(old))
        kept = {key: value for key, value in package.items() if key not in PACKAGE_KEYS}
        others = {k: v for k, v in package.get("scripts", {}).items() if k not in _package_part(package)[0]}
        return json.dumps(kept | settings | {"scripts": others | scripts}, indent=2) + "\n"
    pattern = _pattern(path)
    return pattern.sub("", f"{new}\n") + part(path, old) if pattern else None


def is_inline(path: str) -> bool:
    """Whether it is a source file with its tests inside."""
    return path.endswith(".rs") and bool(_pattern(path))


def test_script(text: str, name: str) -> str:
    """The script of this name in a package.json."""
    return str(_package(text).get("scripts", {}).get(name, ""))


def _pattern(path: str) -> re.Pattern[str] | None:
    name = PurePosixPath(path).name
    whole = name.endswith(".rs") and (SUPPORT.search(path) or RUST_TESTS.search(path))
    return None if whole else next((pattern for glob, pattern in PARTS.items() if fnmatchcase(name, glob)), None)


def _package(text: str) -> dict:
    try:
        package = dict(json.loads(text.removeprefix("\ufeff")))
        return package | {"scripts": dict(package.get("scripts", {}))}
    except (ValueError, TypeError):
        return {}


def _package_part(package: dict) -> tuple[dict, dict]:
    scripts = {
        name: text
        for name, text in package.get("scripts", {}).items()
        if re.match(r"(pre|post)?test", name) or STARTS_A_RUNNER.search(str(text))
    }
    return scripts, {key: package[key] for key in PACKAGE_KEYS if key in package}
