"""What became of each test in a check, from the runner's JUnit XML."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from sdd.cases import Case, Fate

HOOK = Path(__file__).with_name("junit.cjs")
MAX_BYTES = 100_000_000
SCRIPT = re.compile(r"\S+\.[cm]?[jt]sx?")


def ask_for(folder: Path) -> dict[str, str]:
    """The variables that have pytest, Vitest and Node's runner report into `folder`, wherever in a command they run."""
    folder.mkdir()
    return {
        "PYTEST_ADDOPTS": f'--junitxml="{folder}/pytest.xml" -o junit_family=xunit1',  # the family that names files
        "NODE_OPTIONS": f'--require "{shutil.copy(HOOK, folder)}"',
    }


def find(folder: Path, pattern: str) -> list[Path]:
    """No link that a check has left leads out of `folder`."""
    found = sorted(folder.glob(pattern)) if pattern else []
    return [file for file in found if file.resolve().is_relative_to(folder) and file.is_file()]


def read(files: list[Path], worktree: Path) -> list[Case] | None:
    """None if there is no report."""
    roots = []
    for file in files:
        with suppress(ElementTree.ParseError, ValueError, LookupError, OSError):
            if file.stat().st_size <= MAX_BYTES:
                roots.append(ElementTree.parse(file).getroot())
    return [case for root in roots for case in _cases(root, [], f"{worktree}/")] if roots else None


def _cases(parent: ElementTree.Element, suites: list[str], prefix: str) -> Iterator[Case]:
    for element in parent:
        file, group, name = (element.get(key, "").replace(prefix, "") for key in ("file", "classname", "name"))
        if element.tag == "testsuite":
            yield from _cases(element, [*suites, name], prefix)
        elif element.tag == "testcase":
            tags = {child.tag for child in element}
            fate = Fate.SKIPPED if "skipped" in tags else Fate.FAILED if tags & {"failure", "error"} else Fate.PASSED
            whole = bool((file and not group) or (group in {name, "test"} and SCRIPT.fullmatch(name)))
            file = file or next((text for text in (group, name * whole) if SCRIPT.fullmatch(text)), "")
            # Node's runner gives every test the class `test`.
            yield Case(file, " > ".join(suites) if group == "test" else group, name, fate, whole)
