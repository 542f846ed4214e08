"""Whether the repair of a conflict kept what both sides had added."""

import re
from collections import Counter


def dropped(base: str, side: str, other: str, result: str) -> list[str]:
    """The lines that `side` added and `result` lacks. One that was reworded to take in both sides keeps its words."""
    known = {line.strip() for text in (base, result) for line in text.splitlines()}
    missing = [line for line in map(str.strip, side.splitlines()) if line and line not in known]
    if result.split() == other.split():
        return missing
    before, added, after = (Counter(_words(text)) for text in (base, side, result))
    return [line for line in missing if any(added[word] > before[word] >= after[word] for word in _words(line))]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)
