"""Text as the terms that keyword search matches, alike for English, Portuguese and code."""

import re
import threading
import unicodedata
import zlib
from functools import lru_cache

import Stemmer

from sdd.text import fold

ENGLISH = frozenset(
    """
    a about after again all also am an and any are as at be because been before being between both but by can could
    did do does doing down during each few for from had has have having he her here hers him his how i if in into is
    it its just me more most my no nor not of off on once only or other our out over own s same she should so some
    such t than that the their them then there these they this those through to too under until up very was we were
    what when where which while who whom why will with would you your
    """.split()  # noqa: SIM905
)
PORTUGUESE = frozenset(
    """
    a ao aos aquela aquele as ate com como da das de dela dele deles depois do dos e ela elas ele eles em entre era
    essa essas esse esses esta estao estas este estes eu foi foram ha isso isto ja lhe mais mas me mesmo meu minha
    muito na nao nas nem no nos num numa o onde os ou para pela pelas pelo pelos por porque quais qual quando quanta
    quantas quanto quantos que quem sao se sem ser sera seu seus so sua suas tambem tem um uma voce
    """.split()  # noqa: SIM905
)
WORD = re.compile(r"\b[CcFf](?:#|\+\+)|[^\W_]+")
HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")  # Chinese, Japanese and Korean
STEM_ENGLISH, STEM_PORTUGUESE = (Stemmer.Stemmer(language).stemWord for language in ("english", "portuguese"))
# The stemmer knows these plurals by their accents alone, which people often leave out.
SINGULAR = {"oes": "ao", "aes": "ao", "ais": "al", "eis": "el", "ois": "ol", "ens": "em"}
_stemming = threading.Lock()


def words(text: str) -> list[tuple[int, ...]]:
    """For each word that carries meaning, its terms, as numbers."""
    return [terms for word in WORD.findall(unicodedata.normalize("NFKC", text)) for terms in _analyse(word)]


def shared(text: str, other: str) -> float:
    """The share of the words of `text` that `other` has too."""
    own = set(words(text))
    return len(own & set(words(other))) / (len(own) or 1)


def is_portuguese(text: str) -> bool:
    said = fold(text).split()
    portuguese, english = sum(word in PORTUGUESE for word in said), sum(word in ENGLISH for word in said)
    if re.search("[ãõçáéíóúâêô]", unicodedata.normalize("NFC", text.lower())):
        portuguese += 1
    return portuguese > english


@lru_cache(maxsize=50_000)
def _analyse(word: str) -> tuple[tuple[int, ...], ...]:
    if not word.isalnum():  # C# or C++
        return ((_number(f"0{word.lower()}"), _number(f"1{word.lower()}")),)
    if UNSPACED.search(word):
        return tuple((_number(word[at : at + 2]),) for at in range(max(len(word) - 1, 1)))
    parts = HUMP.split(word)
    found = []
    for part in dict.fromkeys([*parts, word]):  # `PostgreSQL` is also found as `postgresql`.
        if (plain := fold(part)) not in ENGLISH and plain not in PORTUGUESE:
            with _stemming:
                stems = STEM_ENGLISH(plain), STEM_PORTUGUESE(plain[:-3] + SINGULAR.get(plain[-3:], plain[-3:]))
            found.append(tuple(_number(f"{kind}{stem}") for kind, stem in enumerate(stems)))
    return tuple(found)


def _number(term: str) -> int:
    return zlib.crc32(term.encode())
