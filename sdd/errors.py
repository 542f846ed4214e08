from pathlib import Path


class BadInput(Exception):
    """Input or set-up that only the user can mend. The message says where it is and what to do."""

    def __init__(self, problem: str, remedy: str, file: Path | str | None = None, line: int | None = None) -> None:
        super().__init__(problem)
        self.problem, self.remedy, self.file, self.line = problem, remedy, file, line

    def __str__(self) -> str:
        where = ":".join(str(part) for part in (self.file, self.line) if part)
        return f"{where}{': ' * bool(where)}{self.problem}\n{self.remedy}".rstrip()
