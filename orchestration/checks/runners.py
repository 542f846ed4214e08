"""What test runners say beyond their exit status."""

import re
from typing import NamedTuple

from sdd import suite
from sdd.cases import Case, Fate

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
    "maven": (r"No tests to run\.|Tests are skipped\.|Tests run: \d", r"Tests run: [1-9]"),
    "gradle": (r"^> Task \S*:test\b", r"^> Task \S*:test(?! NO-SOURCE| SKIPPED)\b"),
}
ALONE = re.compile(r"[^;&|\n`$]*")
RUNNER = re.compile(r"\b(pytest|vitest|unittest|manage\.py test)\b|\bnode .*--test\b")
PACKAGE_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun)(?: run)? (test[\w:-]*)")
LOW_COVERAGE = re.compile(
    r"Required test coverage .* not reached|Coverage failure: |does not meet .*threshold|threshold for .* not met"
)
UNNAMED_FAULT = re.compile(
    rf"stopping after \d+ failure|{LOW_COVERAGE.pattern}|Unhandled Error|unexpected successes=|--bail|--failfast"
)


class Tally(NamedTuple):
    passed: int
    failed: list[str]


def tally(cases: list[Case] | None, output: str) -> Tally | None:
    """From the report; or from the output of unittest, which writes none."""
    if cases is not None:
        failed = {str(case) for case in cases if case.fate == Fate.FAILED}
        return Tally(sum(case.fate == Fate.PASSED for case in cases), sorted(failed))
    endings = re.findall(r"^Ran (\d+) tests? in .*\s+^FAILED \((.*)\)$", output, re.MULTILINE)
    named = re.findall(r"^={70}\n(?:FAIL|ERROR): (.*)$", output, re.MULTILINE)
    counts = {name: int(number) for name, number in re.findall(r"(\w[\w ]*)=(\d+)", endings[0][1])} if endings else {}
    if len(endings) != 1 or len(named) != counts.get("failures", 0) + counts.get("errors", 0):
        return None
    return Tally(max(int(endings[0][0]) - sum(counts.values()), 0), sorted(set(named)))


def ran_no_test(output: str, counted: Tally | None) -> bool:
    """True if a runner that Dera recognises ran, and no runner ran a test."""
    seen = [bool(re.search(ran, output, re.M)) for there, ran in SIGNS.values() if re.search(there, output, re.M)]
    if counted:
        seen.append(bool(counted.passed or counted.failed))
    return bool(seen) and not any(seen)


def lacks_only_coverage(output: str) -> bool:
    """Of a run that has failed, and whose report, if it has one, names no failure."""
    return bool(LOW_COVERAGE.search(output)) and not re.search(
        r"^Test.*\d failed|^FAIL(?! Req)| failing$", output, re.M
    )


def names_every_failure(command: str, status: int, output: str, package: str = "", *, reports: bool = False) -> bool:
    """Whether the failed tests are the whole reason for this status, and nothing was left unrun because of them.

    `package` is the text of package.json. With `reports`, the user has said that this command is a test runner.
    """
    if script := PACKAGE_SCRIPT.fullmatch(command):
        if suite.test_script(package, f"post{script[1]}"):  # A failure has left that unrun.
            return False
        command = suite.test_script(package, script[1])
    is_runner = ALONE.fullmatch(command) and (reports or RUNNER.search(command))
    return status == 1 and bool(is_runner) and not UNNAMED_FAULT.search(f"{command}\n{output}")
