"""Which of the lines that a change adds can destroy data."""

import re
from collections.abc import Iterator, Sequence

from sdd.text import fold

SQL = (
    r"\b(DROP\s+(TABLE|DATABASE|SCHEMA|COLUMN)\s|ALTER\s+TABLE\s.*\sDROP\s+(?!CONSTRAINT|INDEX|DEFAULT|NOT\b|FOREIGN|PRIMARY)"
    r"|TRUNCATE\s+(TABLE\s|[\w.\"`]+\s*;)|DELETE\s+FROM\s+[\w.\"`]+\s*(;|[\"']\s*\)))"
)
ANYWHERE = re.compile(
    rf"{SQL}|[\"'`]\s*(?i:{SQL})|\b(drop_all|dropDatabase|flush(all|db))\(|\.objects\.all\(\)\.delete\("
    r"|\brm\s+-(rf|fr)\s+[\"']?((/|~/?|\$\{?HOME\}?/?|\.\./?)\*?([\"'\s]|$)|\$\{?\w+\}?\"?/\*|/(home|srv|data|var/lib/(?!apt)))"
    r"|\bgit\s+push\b.*\s(--force|-f)\b"
)
IN_MIGRATIONS = re.compile(
    rf"(?i:{SQL})|\b(DeleteModel|RemoveField|drop_(table|column)|remove_column|drop(Table|Column))\b"
)
MIGRATION = re.compile(r"migrat|alembic|\.sql$", re.IGNORECASE)
COMMENT = re.compile(r"\s*(#|//|--\s|/?\*)")
FILLER = {"cascade", "restrict", "exists", "if", "delete", "all", "objects", "rf", "force", "f"}
UNDOING = re.compile(r"\bdown(grade)?\b\s*[(:]|\bdef\s+down\b|\bdown\s*=|\+\w+ down", re.IGNORECASE)


def lines_in(path: str, lines: list[str], allowed: Sequence[str] = ()) -> Iterator[str]:
    """The way back of a migration drops what its way forward made, and destroys nothing by being written."""
    if re.search(r"(^|[/._-])down\.sql$", path):
        return
    migration = MIGRATION.search(path)
    for line in lines:
        if migration and UNDOING.search(line):
            return
        destroys = not COMMENT.match(line) and (ANYWHERE.search(line) or (migration and IN_MIGRATIONS.search(line)))
        if destroys and not any(_names(action, line) for action in allowed):
            yield line.strip()


def _names(action: str, line: str) -> bool:
    """Whether an action that was allowed is about what this line destroys, which is the last thing that it names."""
    said, statement = fold(action), fold(line)
    things = [word for word in re.findall(r"\w+", line) if word.lower() not in FILLER]
    whole_table = re.search(r"drop ?table", statement) and re.search(r"\b(colu|field|campo)", said)
    # A call that goes on in the next line names nothing yet.
    return line.rstrip().endswith("(") or bool(things and f" {fold(things[-1])} " in f" {said} " and not whole_table)
