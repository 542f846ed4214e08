"""The parts of a repository that make up its test suite, and what a diff shows to have been taken out of them."""

import json
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from sdd.gates import is_test

DEFINITION = re.compile(
    r"""^\s*((async\s+)?def\s+test|func\s+(Test|Fuzz|Example)|(public\s+)?function\s+test|@(Parameterized)?Test\b"""
    r"""|(await\s+)?(t\.)?[xf]?(it|test|specify)(\.\w+)*\s*(\(|["'`])|#\[(\w+::)?test\b|\[(Test|Fact|Theory)\b|@test\s)""",
    re.MULTILINE,
)
OWNER = re.compile(rf"{DEFINITION.pattern}|^\s*(class\s|[xf]?describe\b|(pub\s+)?(async\s+)?fn\s)|\bvoid\s+\w+\(")
ASSERTION = re.compile(
    r"\b(assert|refute)|\b(expect|should|require\.\w+|raises|verify|fail|t\.(Error|Fatal|Fail)\w*)\b"
)
SKIP = re.compile(
    r"\b(mark\.(skip|xfail)|importorskip|collect_ignore|pytest\.(skip|xfail)\(|skipTest|SkipTest|expectedFailure)"
    r"|@(unittest\.)?skip|\b(it|test|describe|suite|t)\.(skip|todo|fails)|\b(skip|todo):\s*(?!false)|\bx(it|describe)\b"
    r"|\bt\.Skip|@(Disabled|Ignore)\b|#\[ignore|__test__\s*=\s*False|^\s*(skip|pending)\s*($|[\"'])"
)
ONLY = re.compile(r"\b(it|test|describe|suite)\.only\b|^\s*f(it|describe)\(")
NARROWING = re.compile(
    r"ignore|exclude|deselect|skip|norecurse|modifyitems|-[km] .?not |\|\|\s*(true|:|exit 0)|passWithNoTests"
    r"|continue-on-error:\s*true|allow_failure:\s*true|if:\s*(\$\{\{\s*)?false",
    re.IGNORECASE,
)
RUNS_CHECKS = re.compile(r"test|check|lint|verify|\b(tox|nox|mypy|jest|mocha|rspec)\b|cov(erage)?.fail", re.IGNORECASE)
IMPORT = re.compile(r"((import|from|use)\s|(const|let|var)\s.*require\()[^;]*;?")
COMMENT = re.compile(r"\s*(#(?!\[)|//|/?\*)")

SUPPORT = re.compile(r"(^|/)(tests?|__tests__|__snapshots__|__mocks__|testdata)/|^spec/.*\.(rb|[jt]s)$")
CONFIG = """
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml .coveragerc noxfile.py sitecustomize.py
    vitest.*.* jest.*.* .mocharc.* .rspec phpunit.xml*
""".split()  # noqa: SIM905
CI = [".github/workflows/*", ".gitlab-ci.yml", ".circleci/*", "Jenkinsfile", "azure-pipelines.yml", ".travis.yml"]
# Of these files only a part is the suite's. The rest, such as a new dependency, goes with the code.
SECTIONS = re.compile(r"^\[(tool[.:])?(pytest|coverage)\b.*\n(?:(?!\[[\w.:\"-]+\]).*\n)*", re.MULTILINE)
PARTS = {
    "pyproject.toml": SECTIONS,
    "setup.cfg": SECTIONS,
    "tox.ini": SECTIONS,
    "Makefile": re.compile(r"^(test|check)[\w-]*\s*:(?!=).*\n(?:\t.*\n)*", re.MULTILINE),
    "*.rs": re.compile(r"^#\[cfg\(test\)\]\s*mod \w+ \{(?s:.*?)^\}\n", re.MULTILINE),
}
PACKAGE = "package.json"
PACKAGE_KEYS = ["jest", "vitest", "mocha", "ava", "nyc", "c8"]


def is_config(path: str) -> bool:
    name = PurePosixPath(path).name
    return name == PACKAGE or (name in PARTS) or any(fnmatchcase(name, pattern) for pattern in CONFIG)


def is_ci(path: str) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in CI)


def may_belong(path: str) -> bool:
    """By its name alone."""
    return is_test(path) or is_config(path) or is_ci(path) or path.endswith(".rs") or bool(SUPPORT.search(path))


def holds_tests(path: str, text: str) -> bool:
    return not is_config(path) and not is_ci(path) and bool(DEFINITION.search(text))


def belongs(path: str, text: str) -> bool:
    """A source file whose name merely sounds like a test's does not."""
    return is_config(path) or is_ci(path) or bool(SUPPORT.search(path)) or holds_tests(path, text)


def part(path: str, text: str) -> str:
    """What in this file is the suite's."""
    if PurePosixPath(path).name == PACKAGE:
        scripts, settings = _package_part(_package(text))
        return "".join(f"{key}: {json.dumps(value, indent=0)}\n" for key, value in sorted((scripts | settings).items()))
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


def test_script(text: str, name: str) -> str:
    """The script of this name in a package.json."""
    return str(_package(text).get("scripts", {}).get(name, ""))


def lost_lines(path: str, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    """The tests and assertions of this file that the changed files no longer hold, however they are laid out."""
    before, after = ("".join(_squash(line) for text in side.values() for line in _code(text)) for side in (old, new))
    kept = set(_code(new.get(path, "")))
    for line in dict.fromkeys(_code(old[path])):
        if DEFINITION.match(line) or (ASSERTION.search(line) and not IMPORT.fullmatch(line)):
            unchanged = line in kept and old[path].count(line) <= new[path].count(line)
            if not unchanged and after.count(_squash(line)) < before.count(_squash(line)):
                yield line


def new_skips(old: str, new: str) -> Iterator[str]:
    """The lines that keep a test of `old` from running. A new test may be as skipped as it likes."""
    before, after = list(_skips(_code(old))), list(_skips(_code(new)))
    known = {"", *_code(old)}
    return (line for line, owner in dict.fromkeys(after) if (line, owner) not in before and owner in known)


def narrowed(path: str, old: str, new: str) -> Iterator[str]:
    """How a test runner's or CI's settings may have come to check less."""
    before, after = _code(old), _code(new)
    for line in before:
        mattered = RUNS_CHECKS.search(line) and not re.match(r"(- )?(name|uses):", line) if is_ci(path) else line
        if mattered and not any(_squash(line) in _squash(other) for other in after):
            yield f"- {line}"
    yield from (f"+ {line}" for line in after if line not in before and NARROWING.search(line))


def _skips(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Each with the line that begins the test that it is about, or with none if it is about the whole file."""
    for number, line in enumerate(lines):
        if ONLY.search(line) or (line.startswith("pytestmark") and SKIP.search(line)):
            yield line, ""
        elif SKIP.search(line):
            above = line.startswith(("@", "#["))
            near = [each for each in lines[number + 1 :] if each[0] not in "@#"] if above else lines[number::-1]
            yield line, next(filter(OWNER.search, near), "")


def _code(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip() and not COMMENT.match(line)]


def _squash(line: str) -> str:
    return re.sub(r"""[\s"'`,;]""", "", line)


def _pattern(path: str) -> re.Pattern[str] | None:
    name = PurePosixPath(path).name
    whole = name.endswith(".rs") and SUPPORT.search(path)
    return None if whole else next((pattern for glob, pattern in PARTS.items() if fnmatchcase(name, glob)), None)


def _package(text: str) -> dict:
    try:
        package = dict(json.loads(text.removeprefix("\ufeff")))
        return package | {"scripts": dict(package.get("scripts", {}))}
    except (ValueError, TypeError):
        return {}


def _package_part(package: dict) -> tuple[dict, dict]:
    scripts = {name: text for name, text in package.get("scripts", {}).items() if re.match(r"(pre|post)?test", name)}
    return scripts, {key: package[key] for key in PACKAGE_KEYS if key in package}
