"""Files of JSON lines that users hand over. All of one is checked before any of it is used."""

import json
from pathlib import Path
from typing import Any

from kb.entries import LONGEST, Fact
from kb.models import TYPES
from sdd.errors import BadInput, did_you_mean
from sdd.text import printable, read_text

MAX_BYTES = 200_000_000
FORM = 'Each line is one object, such as {"text": "..."}. Nothing was stored.'


def lines(path: Path) -> list[tuple[int, dict[str, Any]]]:
    found = []
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
        if line := line.strip().removeprefix("\ufeff"):  # Files that were joined bring their marks along.
            try:
                record = json.loads(line)
            except (ValueError, RecursionError) as error:
                raise BadInput(f"This line is not JSON: {getattr(error, 'msg', error)}.", FORM, path, number) from None
            if not isinstance(record, dict) or not isinstance(record.get("text"), str):
                raise BadInput('This line has no "text" that is a string.', FORM, path, number)
            found.append((number, record))
    return found


def facts(path: Path) -> list[Fact]:
    return [fact(record, path, number) for number, record in lines(path)]


def fact(record: dict[str, Any], where: Path | str, number: int) -> Fact:
    text, ref = record["text"], record.get("ref")
    if not text.replace("\0", "").strip() or len(text) > LONGEST:
        raise BadInput(
            f'Its "text" has to have from 1 to {LONGEST:,} characters.', "Nothing was stored.", where, number
        )
    if not isinstance(ref, str | int | None) or len(str(ref)) > 500:
        raise BadInput('Its "ref" has to be a string of up to 500 characters.', "Nothing was stored.", where, number)
    kind = type_of(str(record.get("type") or "note"), where, number)
    return Fact(text, kind, "" if ref is None else str(ref), name=f"line {number}")


def type_of(typed: str, where: Path | str = "", number: int = 0) -> str:
    if (kind := printable(typed).strip().lower().replace("_", "-").replace(" ", "-")) not in TYPES:
        remedy = did_you_mean(kind, TYPES, f"The types are {', '.join(TYPES)}.")
        if where:
            remedy += " Nothing was stored."
        raise BadInput(f"There is no type `{kind[:40]}`.", remedy, where, number)
    return kind
