"""What test runners say beyond their exit status."""

import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

ANSI = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# For each runner: a line that shows it was the one running, and a line that shows it ran a test.
SIGNS = {
    "pytest": (
        r"^=* ?(no tests ran|\d+ (passed|failed|skipped|deselected|errors?|warnings?|tests? collected))\b.* in [\d.]+s",
        r"^=* ?(.*, )?[1-9]\d* (passed|failed|xfailed|errors?)\b.* in [\d.]+s",
    ),
    "unittest": (r"^Ran \d+ tests? in ", r"^Ran ([1-9]\d*) tests? in .*\s+(?!\s|OK \(skipped=\1\))"),
    "node": (r"^(#|ℹ) pass \d+", r"^(#|ℹ) (pass|fail) [1-9]"),
    "jest": (r"^No tests found|^Tests: +\d", r"^Tests: .*[1-9]\d* (passed|failed)"),
    "vitest": (r"^No test files found|^ +Tests  ", r"^ +Tests .*[1-9]\d* (passed|failed)"),
    "mocha": (r"^ +\d+ passing", r"^ +[1-9]\d* (passing|failing)"),
    "go": (r"\[no test files\]|\[no tests to run\]", r"^(ok|FAIL)\s+\S+\s(?!.*\[no tests to run\])"),
    "cargo": (r"^test result: ", r"^test result: .* [1-9]\d* (passed|failed)"),
    "maven": (r"No tests to run\.|Tests run: \d", r"Tests run: [1-9]"),
    "gradle": (r"^> Task \S*:test\b", r"^> Task \S*:test(?! NO-SOURCE| SKIPPED)\b"),
}
PYTEST_ALONE = re.compile(r"[^;&|\n`$]*\bpytest\b[^;&|\n`$]*")
MAX_REPORT = 100_000_000


class Report(NamedTuple):
    passed: int
    failed: list[str]


def report_options(report: Path) -> dict[str, str]:
    """Has pytest, wherever in a command it runs, name each test that failed."""
    return {"PYTEST_ADDOPTS": f'--junitxml="{report}"'}


def read_report(file: Path) -> Report | None:
    if file.is_symlink() or not file.is_file() or file.stat().st_size > MAX_REPORT:
        return None
    try:
        cases = [(case, {child.tag for child in case}) for case in ElementTree.parse(file).iter("testcase")]
    except ElementTree.ParseError:
        return None
    failed = {f"{case.get('classname')}::{case.get('name')}" for case, tags in cases if tags & {"failure", "error"}}
    return Report(sum(not tags & {"failure", "error", "skipped"} for _, tags in cases), sorted(failed))


def ran_no_test(output: str, report: Report | None) -> bool:
    """True if a runner that Dera recognises ran, and no runner ran a test."""
    seen = [bool(re.search(ran, output, re.M)) for there, ran in SIGNS.values() if re.search(there, output, re.M)]
    if report:
        seen.append(bool(report.passed or report.failed))
    return bool(seen) and not any(seen)


def names_every_failure(command: str, status: int, output: str) -> bool:
    """Whether the failed tests are the whole reason for this status, and no test was left unrun because of them."""
    stopped = re.search(r"stopping after \d+ failure|Required test coverage .* not reached", output)
    return status == 1 and bool(PYTEST_ALONE.fullmatch(command)) and not stopped
