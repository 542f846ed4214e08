import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Every command imports this file, and not all of them need pydantic.
    from pydantic import ValidationError


class BadInput(Exception):
    """Input or set-up that only the user can mend. The message says where it is and what to do."""

    def __init__(self, problem: str, remedy: str, file: Path | str | None = None, line: int | None = None) -> None:
        super().__init__(problem)
        self.problem, self.remedy, self.file, self.line = problem, remedy, file, line

    def __str__(self) -> str:
        where = ":".join(str(part) for part in (self.file, self.line) if part)
        problem = f"{where}: {self.problem}" if where else self.problem
        return f"{problem}\n{self.remedy}".rstrip()


def did_you_mean(typed: str, known: Iterable[str], otherwise: str) -> str:
    near = difflib.get_close_matches(typed, known)
    return f"Did you mean `{near[0]}`?" if near else otherwise


def field_faults(error: "ValidationError") -> list[str]:
    return [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()]
