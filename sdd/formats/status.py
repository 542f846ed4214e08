"""A status that is written in words, such as `✅ **Done** (since May)`."""

import re
from collections.abc import Iterable

from sdd.formats.markdown import Document, Span
from sdd.plan import Mark
from sdd.text import fold

# The status itself, without the emphasis or emoji before it and the remark after it.
WORDS = re.compile(r"[^\W\d_](?:[^\W_]|[\u0300-\u036f]|[ _-](?=[^\W_]))*(?P<reason> \(Dera: [^()]*\))?")
MARKS = {
    Mark.DONE: r"done|complete|completed|concluid[oa]|finished|finalizad[oa]",
    Mark.CANCELLED: r"cancell?ed|cancelad[oa]|superseded|obsolete|won ?t do|skipped",
    Mark.DEFERRED: r"deferred|postponed|adiad[oa]",
}
REMARK = r" (\d|(on|in|by|as|at|and|with|for|to|until|since|em|qa|merged|approved)\b).*"


def words_of(span: Span | None) -> str:
    found = WORDS.search(span.text) if span else None
    return found[0] if found else ""


def mark_of(words: str) -> Mark:
    return next(
        (mark for mark, pattern in MARKS.items() if re.fullmatch(rf"({pattern})({REMARK})?", fold(words))), Mark.OPEN
    )


def usual_done(spans: Iterable[Span | None]) -> str:
    return next((words.split()[0] for words in map(words_of, spans) if mark_of(words) == Mark.DONE), "Done")


def put(document: Document, span: Span, new: str) -> None:
    old = WORDS.search(span.text)
    if not span.text and document.lines[span.index][: span.start].endswith((":", "*")):
        new = f" {new}"
    document.replace(Span(old[0], span.index, span.start + old.start()) if old else span, new)
