"""The ids in a dependency cell such as `T2 e T3`, `T1–T4` or `Nenhuma (mexe no mesmo arquivo que T1)`."""

import re

from sdd.formats.markdown import plain
from sdd.text import fold, natural

NONE = r"(nenhuma?|none|n a|sem depend\w*|no depend\w*|nao (ha|tem|possui|se aplica)|independente?)\b|(no|nao|na)$"
THROUGH = r"\s*(?:[-–—]|\.\.+|…)\s*|\s+(?:a|ao|at[eé]|to|through)\s+"


class Ids:
    def __init__(self, ids: list[str]) -> None:
        self.ids = ids
        self.spelling = {self._key(name): name for name in reversed(ids)} | {name: name for name in ids}
        # Anything shaped like one of the plan's ids is taken for one, so that a mistyped id is reported.
        shapes = {re.sub(r"\d+[a-z]?", r"\\d+[a-z]?", re.escape(name)) for name in ids}
        one = "|".join(sorted(shapes, key=len, reverse=True))
        edge = r"(?!\w|\.\d)"
        self.pattern = re.compile(rf"(?<!\w)({one}){edge}(?:(?:{THROUGH})({one}){edge})?", re.IGNORECASE)

    def find(self, text: str) -> list[str]:
        found = []
        for match in self.pattern.finditer(plain(text)):
            first, last = (self.spelling.get(n) or self.spelling.get(self._key(n), n) for n in match.groups(""))
            if first in self.spelling and last in self.spelling:
                low, high = sorted([natural(first), natural(last)])
                found += sorted((name for name in self.ids if low <= natural(name) <= high), key=natural)
            else:
                found += [name for name in (first, last) if name]
        return list(dict.fromkeys(found))

    def dependencies(self, text: str, own: str) -> list[str] | None:
        """None when the text says something but names no task."""
        stated = re.sub(r"\([^()]*\)|\s#.*|<!--.*?-->", " ", plain(text))
        if not fold(stated) and plain(text).startswith("("):
            stated = ", ".join(self.find(text))
        words = fold(stated)
        if not words or re.match(NONE, words):
            return []
        strangers = [word for word in re.findall(r"\b[A-Za-z]+-?\d+\b", stated) if not self.pattern.search(word)]
        if found := self.find(stated) + [word for word in strangers if word in re.split(r"[\s,;]+", stated)]:
            return found
        if re.fullmatch(r"(todas|all)( as| the)?( (tasks|tarefas))?( (anteriores|previous|above))?( tasks)?", words):
            return self.ids[: self.ids.index(own)]
        return None

    @staticmethod
    def _key(name: str) -> str:
        return re.sub(r"(?<!\d)0+(?=\d)", "", name.casefold())
