from pathlib import Path


class BadInput(Exception):
    """Input or set-up that only the user can mend. The message says where it is and what to do."""

    def __init__(self, problem: str, remedy: str, file: Path | str | None = None, line: int | None = None) -> None:
        self.problem, self.remedy, self.file, self.line = problem, remedy, file, line
        where = f"{file}:{line}: " if file and line else f"{file}: " if file else ""
        super().__init__(f"{where}{problem}\n{remedy}")
