"""Where things stand in a story and in its epic's index."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from sdd.formats.checklist import steps
from sdd.formats.markdown import Document, Span, Table, plain
from sdd.text import fold

SPRINT, INDEXES = "sprint-status.yaml", ["INDEX.md", "index.md", "Index.md"]
ID = r"(?:[A-Za-z][A-Za-z\d]{0,11}[-.]){0,4}[A-Za-z]{0,4}\d{1,9}[A-Za-z]?(?:[.-]\d{1,9}[A-Za-z]?){0,4}"
TITLE = re.compile(
    rf"\W*(?:(?i:(?:user )?story|hist[oó]\u0301?ria)[ :#]+|(?=\d+\.\d+:|(?i:story)-))({ID})(?!\w)[\s:–—.-]*(.*)"
)
LISTED = re.compile(
    r"(?:^|(?<=\r))[ \t]+[\"']?(?P<name>(?P<id>\d+-\d+[a-z]?)-[\w-]*)[\"']?:[ \t]*[\"']?(?P<status>[\w-]+)",
    re.MULTILINE,
)
TASKS, CRITERIA = r"tasks|tarefas", r"acceptance criteria|criterios de aceit"
NEEDS = r"blocked by|depends( on)?|dependenc(y|ies|ias?)|pre ?requisit[eo]s?|bloquead[ao] por|depende de"


class Names:
    """Finds stories in a text, where `1.2` may be spelled `1-2` or `story-1.2`."""

    def __init__(self, ids: Iterable[str]) -> None:
        self.ids = {self._key(name): name for name in ids}

    def written(self, text: str) -> list[str]:
        """All that looks like an id, as the stories spell it if it is one of theirs."""
        found = re.findall(rf"(?<![\w.^~@-]){ID}", text)
        return list(dict.fromkeys(self.ids.get(self._key(name), name) for name in found))

    def known(self, text: str) -> list[str]:
        return [name for name in self.written(text) if self._key(name) in self.ids]

    @staticmethod
    def _key(name: str) -> str:
        return name.casefold().removeprefix("story-").replace("-", ".")


def title_of(document: Document) -> re.Match[str] | None:
    titles = (TITLE.match(section.title) for section in document.sections[:2] if section.level == 1)
    return next(filter(None, titles), None)


def head(document: Document) -> range:
    """What stands above the story's criteria."""
    section = document.section(CRITERIA) or document.section(TASKS)
    return range(section.lines.start if section else len(document.lines))


def status_of(document: Document) -> Span | None:
    section = document.section(r"status$")
    lines = [index for index in section.lines if fold(document.lines[index])] if section else []
    ticked = [index for index in lines if re.search(r"\[[xX]\]", document.lines[index])]
    if lines and steps.BOX.match(document.lines[lines[0]]):  # A checklist of states, of which the last ticked counts.
        index = ticked[-1] if ticked else lines[0]
        start = document.lines[index].index("]") + 1
        return Span(document.lines[index][start:].rstrip(), index, start)
    if lines:
        named = document.field(r"(current )?status", range(lines[0], lines[0] + 1))
        return named or Span(document.lines[lines[0]].rstrip(), lines[0], 0)
    return document.field(r"status", head(document))


def index_rows(index: Document, names: Names) -> Iterator[tuple[str, Table, list[Span]]]:
    """The rows that are about one story each."""
    for table in index.tables:
        for row in table.rows:
            cells = filter(None, map(partial(table.cell, row), [r"(story )?id$", r"story$|historia$"]))
            if len(named := names.known(plain(next(cells, row[0]).text))) == 1:
                yield named[0], table, row
