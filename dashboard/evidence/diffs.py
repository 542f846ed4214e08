"""A diff as rows of HTML, with syntax colours and the changed words marked."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from html import escape
from itertools import accumulate, groupby, pairwise
from pathlib import Path, PurePosixPath
from typing import Any

from django.core.paginator import Paginator
from django.utils.safestring import SafeString
from pygments.lexer import Lexer
from pygments.lexers import TextLexer, get_lexer_for_filename
from pygments.token import Comment, Keyword, Name, Number, String, is_token_subtype
from pygments.util import ClassNotFound

from orchestration.git.clone import Clone
from orchestration.git.run import GitError

PAGE_ROWS = 800
LONGEST_COLOURED = 400
LONGEST_SHOWN = 5000
HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
COLOURS = [
    (Comment, "c"),
    (String, "s"),
    (Keyword, "k"),
    (Number, "n"),
    (Name.Function, "f"),
    (Name.Class, "f"),
    (Name.Tag, "k"),
]

Ranges = list[tuple[int, int]]


@dataclass(frozen=True)
class Line:
    path: str
    kind: str  # same, add, del, or note for what git says about the file
    text: str
    old: int | None = None
    new: int | None = None


def page(clone: Clone, base: str, commit: str, number: str | None) -> dict[str, Any]:
    """One page of the diff, and its rows by file."""
    try:
        clone.need(commit)
        lines = _read(clone.folder, base, commit) if commit else []
    except (GitError, OSError) as error:
        lines = [Line("", "note", str(error))]
    shown = Paginator(lines, PAGE_ROWS).get_page(number)
    files = [(path, render(list(rows))) for path, rows in groupby(shown.object_list, lambda line: line.path)]
    return {"diff_page": shown, "files": files}


@lru_cache(maxsize=4)
def _read(folder: Path, base: str, commit: str) -> list[Line]:
    return list(parse(Clone(folder).diff(base, commit)))


def parse(diff: str) -> Iterator[Line]:
    for section in re.split(r"^diff --git ", diff, flags=re.MULTILINE)[1:]:
        first, *lines = section.removesuffix("\n").split("\n")
        body = next((n for n, line in enumerate(lines) if line.startswith("@@")), len(lines))
        renamed = next((line.removeprefix("rename to ") for line in lines[:body] if line.startswith("rename to ")), "")
        path = _unquote(renamed) if renamed else _unquote(first[len(first) // 2 + 1 :]).removeprefix("b/")
        yield from (
            Line(path, "note", line) for line in lines[:body] if not line.startswith(("index", "---", "+++", "simil"))
        )
        old = new = 0
        for line in lines[body:]:
            kind = {"+": "add", "-": "del", " ": "same"}.get(line[:1], "note")
            if hunk := HUNK.match(line):
                old, new = int(hunk[1]), int(hunk[2])
            in_old, in_new = kind in {"del", "same"}, kind in {"add", "same"}
            text = line if kind == "note" else line[1:].removesuffix("\r")
            yield Line(path, kind, text, old if in_old else None, new if in_new else None)
            old, new = old + in_old, new + in_new


def _unquote(name: str) -> str:
    return codecs.escape_decode(name[1:-1].encode())[0].decode(errors="replace") if name.startswith('"') else name


def render(lines: list[Line]) -> list[tuple[Line, SafeString]]:
    colours: dict[int, list[str]] = {}
    for _, hunk in groupby(range(len(lines)), lambda n: lines[n].kind == "note"):
        short = [n for n in hunk if len(lines[n].text) <= LONGEST_COLOURED]
        for changed in ("del", "add"):  # Each side is read whole, so that strings and comments span lines.
            side = [n for n in short if lines[n].kind in {changed, "same"}]
            colours |= zip(side, _colours(lines[0].path, [lines[n].text for n in side]), strict=False)
    marks: dict[int, Ranges] = {}
    runs = [(kind, list(run)) for kind, run in groupby(range(len(lines)), lambda n: lines[n].kind)]
    for (kind, removed), (following, added) in pairwise(runs):
        if (kind, following) == ("del", "add"):
            for old, new in zip(removed, added, strict=False):
                marks[old], marks[new] = _changed_words(lines[old].text, lines[new].text)
    return [(line, _html(line.text, colours.get(n, []), marks.get(n, []))) for n, line in enumerate(lines)]


def _colours(path: str, texts: list[str]) -> list[list[str]]:
    """A colour for each character of each line."""
    if not texts:
        return []
    source, flat = "\n".join(texts) + "\n", []
    for _, token, text in _lexer(PurePosixPath(path).name).get_tokens_unprocessed(source):
        flat += [next((colour for parent, colour in COLOURS if is_token_subtype(token, parent)), "")] * len(text)
    return [flat[start : end - 1] for start, end in pairwise(accumulate((len(text) + 1 for text in texts), initial=0))]


@lru_cache(maxsize=256)
def _lexer(name: str) -> Lexer:
    try:
        lexer: Lexer = get_lexer_for_filename(name)
    except ClassNotFound:
        lexer = TextLexer()
    return lexer


def _changed_words(old: str, new: str) -> tuple[Ranges, Ranges]:
    if max(len(old), len(new)) > LONGEST_COLOURED:
        return [], []
    before, after = (re.findall(r"\w+|\s+|.", text) for text in (old, new))
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    if matcher.ratio() < 0.4:  # Another line, not an edit of this one.
        return [], []
    at_old, at_new = (list(accumulate(map(len, words), initial=0)) for words in (before, after))
    edits = [edit for edit in matcher.get_opcodes() if edit[0] != "equal"]
    return [(at_old[a], at_old[b]) for _, a, b, _, _ in edits], [(at_new[a], at_new[b]) for _, _, _, a, b in edits]


def _html(text: str, colours: list[str], marks: Ranges) -> SafeString:
    if len(text) > LONGEST_SHOWN:
        return SafeString(f"{escape(text[:LONGEST_SHOWN])}<mark>… +{len(text) - LONGEST_SHOWN}</mark>")
    marked = {position for start, end in marks for position in range(start, end)}
    colours = colours + [""] * (len(text) - len(colours))
    parts, at = [], 0
    for (colour, mark), run in groupby((colours[n], n in marked) for n in range(len(text))):
        size = len(list(run))
        piece, at = escape(text[at : at + size]), at + size
        piece = f'<span class="t-{colour}">{piece}</span>' if colour else piece
        parts.append(f"<mark>{piece}</mark>" if mark else piece)
    return SafeString("".join(parts))
