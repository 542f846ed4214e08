"""The rules of the gates: which verdicts pass, and which changes need none."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import product
from pathlib import PurePosixPath

from sdd.text import fold
from sdd.verdicts import SERIOUS, Judgement

MAX_CORRECTIONS = 3
MAX_REPAIRS = 3
MAX_ERRORS = 2
MAX_ROUNDS = 3  # in which one phase of a story may send it back

PROSE = {".md", ".markdown", ".rst", ".adoc"}
IN_DOCS = {".txt", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf"}
USUAL_TEXTS = re.compile(r"(readme|changelog|changes|authors|notice|contributing|license|copying)(\.txt)?")
ABOUT_PROSE = re.compile(r"\b(docs?|document\w*|readme|changelog|manual|guide|guia|tutorial|typos?|adr)\b")
# Prose that a program or an agent acts on.
INSTRUCTIONS = re.compile(
    r"(claude|agents|gemini|skill|copilot-instructions)\b.*|(requirements|constraints|cmakelists).*"
)
CODE_FOLDERS = {
    "agents",
    "commands",
    "fixtures",
    "prompts",
    "rules",
    "skills",
    "templates",
    "test",
    "testdata",
    "tests",
}


def passes(gate: str, judgement: Judgement) -> bool:
    """Whether a verdict lets the work through. Its details count for more than its first word."""
    # QA may approve beside a high finding, as a note. In tech review a high finding always needs a correction.
    blocking = {"critical"} if gate == "qa" else SERIOUS
    # A completion criterion that cannot be proven from the repository stays open, and holds nothing up.
    unmet = {"failed"} if gate == "quality_gate" else {"failed", "partial"}
    return (
        judgement.verdict != "rejected"
        and not any(finding.severity in blocking for finding in judgement.findings)
        and not any(criterion.status in unmet for criterion in judgement.criteria)
    )


def is_over_trifles(judgement: Judgement, must_cover: list[str]) -> bool:
    """A rejection whose only grounds are findings of the lowest severity."""
    return (
        judgement.verdict == "rejected"
        and {finding.severity for finding in judgement.findings} == {"low"}
        and all(criterion.status == "met" for criterion in judgement.criteria)
        and set(must_cover) <= {criterion.id for criterion in judgement.criteria}
        and not judgement.failed_tests
    )


def is_code(path: str) -> bool:
    file = PurePosixPath(path.lower())
    folders = file.parts[:-1]
    if INSTRUCTIONS.fullmatch(file.name) or any(part.startswith(".") or part in CODE_FOLDERS for part in folders):
        return True
    in_docs = bool({"doc", "docs"} & set(folders))
    return not (file.suffix in PROSE or USUAL_TEXTS.fullmatch(file.name) or (in_docs and file.suffix in IN_DOCS))


def needs_gates(changed: list[str], declared: list[str], asked: str) -> bool:
    """The diff decides. But a task that was to write code cannot escape review by leaving a note instead."""
    named = any(PurePosixPath(path).name.lower() in asked.lower() for path in changed)
    about_prose = bool(declared or named or ABOUT_PROSE.search(fold(asked)))
    return not changed or not about_prose or any(is_code(path) for path in [*changed, *declared])


def is_test(path: str) -> bool:
    return bool(re.search(r"(^|[/_.-])(tests?|specs?|conftest)([/_.-]|$)|[a-z]Tests?\.\w+$", path)) and (
        PurePosixPath(path).suffix not in PROSE
    )


def covers(declared: str, path: str) -> bool:
    """Whether a path that a task declares, which may be a folder or a pattern, takes in `path`."""
    return f"{path}/".startswith(declared.rstrip("/") + "/") or ("*" in declared and fnmatchcase(path, declared))


def overlap(ones: Iterable[str], others: Iterable[str]) -> bool:
    return any(covers(a, b) or covers(b, a) for a, b in product(ones, others))
