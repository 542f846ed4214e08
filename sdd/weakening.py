"""What a diff shows to have been taken out of a test suite. Layout, quotes and line ends count for nothing."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from sdd.gates import is_test
from sdd.suite import DEFINITION, is_build, is_ci

GROUP = r"[xf]?(describe|context|suite)\b"
OWNER = re.compile(rf"{DEFINITION.pattern}|^(class\s|{GROUP}|(pub\s+)?(async\s+)?fn\s)|\bvoid\s+\w+\(")
ASSERTION = re.compile(
    r"\b(assert|refute)|\b(expect|should|require\.\w+|raises|verify|fail|t\.(Error|Fatal|Fail)\w*)\b"
)
SKIP = re.compile(
    r"\b(mark\.(skip|xfail)|importorskip|collect_ignore|pytest\.(skip|xfail)\(|skipTest|SkipTest|expectedFailure)"
    r"|@(unittest\.)?skip|\b(it|test|describe|context|suite|t|this)(\.concurrent)?\.(skip|todo|fails|failing)"
    r"|\b(skip|todo):\s*(true\b|[\"'`])|\bx(it|test|describe|context)\b"
    r"|\bt\.Skip|@(Disabled|Ignore)\b|#\[ignore|__test__\s*=\s*False|^(skip|pending)\s*($|[\"'])"
)
SKIP_MARK = re.compile(r"^x|\.(skip|todo|fails|failing)\b")  # on the line that begins a test or a group
WHOLE_FILE = re.compile(r"\b(it|test|describe|context|suite)\.only\b|^f(it|describe)\(|^//go:build ")
NARROWING = re.compile(
    r"ignore|exclude|deselect|skip|norecurse|modifyitems|-[km] .?not |\|\|\s*(true|:|exit 0)|passWithNoTests"
    r"|continue-on-error:\s*true|allow_failure:\s*true|if:\s*(\$\{\{\s*)?false",
    re.IGNORECASE,
)
RUNS_CHECKS = re.compile(
    r"(?<!\bla)test|check(?!out)|lint|verify|\b(tox|nox|mypy|jest|mocha|rspec)\b|cov(erage)?.fail", re.IGNORECASE
)
LABEL = re.compile(r"(- )?(name|uses):")
IMPORT = re.compile(r"((import|from|use)\s|(const|let|var)\s[^;]{0,500}?require\()[^;]*;?")
COMMENT = re.compile(r"\s*(#(?!\[)|//(?!go:build )|/?\*)")
BLOCK_COMMENT = re.compile(r"^[ \t]*/\*(?:(?!/\*).)*?\*/", re.MULTILINE | re.DOTALL)
LAYOUT = str.maketrans("", "", " \t\"'`,;()")
SCRIPTS = {".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"}


class Lines:
    def __init__(self, lines: Iterable[str]) -> None:
        squashed = list(map(_squash, lines))
        self.whole, self.text = Counter(squashed), "".join(squashed)

    def has_more(self, line: str, other: "Lines") -> bool:
        """Of this line, than `other` has on a line of its own, spread over several, or within a longer one."""
        line = _squash(line)
        return self.whole[line] > other.whole[line] and self.text.count(line) > other.text.count(line)


class Diff:
    """Of all the suite's files that have changed, by path, since a line may move from one to another."""

    def __init__(self, old: Mapping[str, str], new: Mapping[str, str]) -> None:
        self.old, self.new = ({path: _code(text) for path, text in side.items()} for side in (old, new))
        files = [PurePosixPath(path) for path, lines in self.old.items() if any(map(DEFINITION.match, lines))]
        suffixes, by_name = SCRIPTS | {file.suffix for file in files}, all(is_test(file.name) for file in files)
        for file in map(PurePosixPath, new.keys() - old.keys()):
            if file.suffix not in suffixes or (by_name and not is_test(file.name) and file.suffix != ".rs"):
                # No runner will find tests under this name.
                self.new[str(file)] = [line for line in self.new[str(file)] if not DEFINITION.match(line)]
        self.before, self.after = (Lines(x for lines in side.values() for x in lines) for side in (self.old, self.new))

    def lost_lines(self, path: str) -> Iterator[str]:
        """The tests and assertions of this file that none of the files holds now."""
        old, new = Lines(self.old[path]), Lines(self.new.get(path, []))
        for line in dict.fromkeys(self.old[path]):
            matters = DEFINITION.match(line) or (ASSERTION.search(line) and not IMPORT.fullmatch(line))
            if matters and old.has_more(line, new) and self.before.has_more(line, self.after):
                yield line

    def new_skips(self, path: str) -> Iterator[str]:
        """The lines that keep a test of the old file from running. A new test may be as skipped as it likes."""
        before = [(_squash(line), owner) for line, owner in _skips(self.old[path])]
        known = {"", *map(_unmarked, self.old[path])}
        for line, owner in dict.fromkeys(_skips(self.new.get(path, []))):
            now = _squash(line)
            stood = any(its == owner and (was.startswith(now) or now.startswith(was)) for was, its in before)
            if owner in known and not stood:
                yield line


def narrowed(path: str, old: str, new: str) -> Iterator[str]:
    """How the settings of a test runner, a build or CI may have come to check less."""
    before, after = ([line for line in _code(text) if not (is_ci(path) and LABEL.match(line))] for text in (old, new))
    had, has = Lines(before), Lines(after)
    if not is_build(path):
        for line in dict.fromkeys(before):
            if (RUNS_CHECKS.search(line) or not is_ci(path)) and had.has_more(line, has):
                yield f"- {line}"
    for line in dict.fromkeys(after):
        if (NARROWING.search(line) or is_build(path)) and has.has_more(line, had):
            yield f"+ {line}"


def _skips(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Each with the line that begins the test that it is about, or with none if it is about the whole file."""
    for number, line in enumerate(lines):
        if WHOLE_FILE.search(line) or (line.startswith("pytestmark") and SKIP.search(line)):
            yield line, ""
        elif SKIP.search(line) and not IMPORT.fullmatch(line):
            above = line.startswith(("@", "#["))
            near = (each for each in lines[number + 1 :] if each[0] not in "@#") if above else lines[number::-1]
            yield line, _unmarked(next(filter(OWNER.search, near), ""))


def _code(text: str) -> list[str]:
    lines = [] if "\0" in text else BLOCK_COMMENT.sub("", text).splitlines()
    return [line.strip() for line in lines if line.strip() and not COMMENT.match(line)]


def _unmarked(line: str) -> str:
    return _squash(SKIP_MARK.sub("", line))


def _squash(line: str) -> str:
    return line.translate(LAYOUT)
