"""Scrubbing a stream that arrives in pieces."""

import re
from collections.abc import Iterable

from kb import secrets

CONTEXT = 300  # characters of the last piece, since a name may stand there and its value here
KEY_BEGINS = re.compile(secrets.KEY_BEGINS)
KEY_LINE = re.compile(r"[\s\d>|+-]*([A-Za-z0-9+/=]*|[\w-]+: \S+)\s*")


class Redactor:
    """Takes whole lines. What it has found once, and each value in `known`, goes wherever it stands."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.known, self.before, self.in_key = set(known), "", False

    def __call__(self, text: str, *, guess: bool = True) -> str:
        if self.in_key or "PRIVATE KEY" in text:
            text = "\n".join(map(self._key_line, text.split("\n")))
        found = secrets.found_in(f"{self.before}\n{text}", guess=guess)
        self.before = text[-CONTEXT:]
        text = secrets.masked(text, self.known | found)
        self.known |= {value for value in found if len(value) >= 12 and len(self.known) < 200}
        return text

    def _key_line(self, line: str) -> str:
        if self.in_key and KEY_LINE.fullmatch(line):
            return secrets.MASK
        self.in_key = bool(KEY_BEGINS.search(line)) and "-----END" not in line
        return line
