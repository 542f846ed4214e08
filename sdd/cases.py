"""Single tests, as a runner reports them, and what two runs of a suite differ in."""

import re
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple


class Fate(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Case(NamedTuple):
    file: str  # where the runner says
    group: str
    name: str
    fate: str
    whole: bool = False  # It stands for a file that holds no test, or could not be loaded.

    def __str__(self) -> str:
        return f"{self.group}::{self.name}".removeprefix("::")

    @property
    def function(self) -> str:
        """Without its parameters, which may differ from run to run."""
        return re.sub(r"\[.*\]$", "", self.name, flags=re.DOTALL)

    @property
    def own_name(self) -> str:
        """Without the groups that Vitest puts before it."""
        return self.function.rpartition(" > ")[2]

    def is_in(self, path: str, text: str) -> bool:
        if self.file:
            return f"/{path}".endswith(f"/{self.file}") or self.file.endswith(f"/{path}")
        parts = re.split(r"::|/| > ", re.sub(r"(?<=\w)\(.*\)$", "", self.function))
        return any(re.search(rf"(?<!\w){re.escape(part)}(?!\w)", text) for part in (parts[0], parts[-1]) if part)


def lost(before: list[Case], after: list[Case]) -> Iterator[tuple[Case, bool]]:
    """Each test that ran before and does not now, and whether it is skipped. One that has only moved still runs."""
    old, new = ([c for c in cases if c.fate != Fate.SKIPPED and not c.whole] for cases in (before, after))
    # Node's runner reports a test that has gained subtests as their group.
    opened = {c.group for c in new} - {c.group for c in old}
    old = [c for c in old if f"{c.group} > {c.name}".removeprefix(" > ") not in opened]
    here, anywhere = Counter((c.group, c.function) for c in old), Counter(c.own_name for c in old)
    here.subtract((c.group, c.function) for c in new)
    anywhere.subtract(c.own_name for c in new)
    skipped = {(c.group, c.function) for c in after if c.fate == Fate.SKIPPED}
    running = set(map(str, new))
    for case in sorted(old, key=lambda case: str(case) in running):
        place = case.group, case.function
        if here[place] > 0 and (anywhere[case.own_name] > 0 or place in skipped):
            here[place] -= 1
            yield case, place in skipped
