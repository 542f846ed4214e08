"""A Markdown file as sections, fields, tables and list items, each tied to its line so that it can be edited."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

from sdd.errors import BadInput
from sdd.text import fold, read_text

MAX_LINES = 100_000
PARSER = MarkdownIt("commonmark").disable(["inline", "lheading"])
LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
FIELD = re.compile(r"\s*+(?:[-*+>]\s++)?(?P<key>[^:|\n]{1,60}):[*_]*[^\S\r\n]*(?P<value>(?:.*\S)?)")
BOX = re.compile(r"\[([ xX]?)\]\s*")
RULE = re.compile(r"[\s|:]*-[-\s|:]*")
PIPE = re.compile(r"(?<!\\)\|")
LINK = re.compile(r"\[([^\[\]]*)\]\(<?([^()<>]*)>?\)")


@dataclass(frozen=True)
class Span:
    """A stretch of one line. `index` counts from 0."""

    text: str
    index: int
    start: int

    @property
    def line(self) -> int:
        return self.index + 1


@dataclass(frozen=True)
class Item:
    text: str
    index: int
    box: bool | None  # ticked, open, or no checkbox
    depth: int


@dataclass
class Table:
    header: list[str]  # folded
    index: int
    rows: list[list[Span]] = field(default_factory=list)

    def column(self, pattern: str) -> int | None:
        return next((n for n, name in enumerate(self.header) if re.match(pattern, name)), None)

    def has(self, pattern: str) -> bool:
        return self.column(pattern) is not None

    def cell(self, row: list[Span], pattern: str) -> Span | None:
        column = self.column(pattern)
        return row[column] if column is not None and column < len(row) else None


@dataclass(frozen=True)
class Section:
    title: str
    name: str  # the title folded, without its number
    level: int
    lines: range  # below the heading, subsections included


def plain(text: str) -> str:
    """Text without the emphasis, code marks and links that people put in cells."""
    return " ".join(re.sub(r"\*\*|__(?=[^_]+__$)|`", "", LINK.sub(r"\1", text)).replace("\\|", "|").split())


class Document:
    def __init__(self, text: str) -> None:
        self.bom = "\ufeff" if text.startswith("\ufeff") else ""
        text = text.removeprefix(self.bom)
        self.unclosed: int | None = None  # the line of a code fence that takes in the rest of the file
        self.lines: list[str] = LINE.findall(text)
        self.all = range(len(self.lines))
        self.items: list[Item] = []
        self.literal: set[int] = set()  # lines inside code fences and comments
        headings = []
        tokens = PARSER.parse(text.replace("\xa0", " "))
        for position, token in enumerate(tokens):
            if token.map is None:
                continue
            if token.type == "fence" or (token.type == "html_block" and token.content.lstrip().startswith("<!--")):
                self.literal.update(range(*token.map))
                if token.markup and token.map[1] >= len(self.lines) and token.markup not in self.lines[-1]:
                    self.unclosed = token.map[0] + 1
            elif token.type == "heading_open":
                headings.append((token.map[0], int(token.tag[1]), tokens[position + 1].content))
            elif token.type == "inline" and tokens[position - 2].type == "list_item_open":
                box = BOX.match(token.content)
                content = " ".join(token.content[box.end() if box else 0 :].split())
                self.items.append(Item(content, token.map[0], bool(box[1].strip()) if box else None, token.level))
        self.sections = list(self._sections(headings))
        self.tables = list(self._tables())

    @classmethod
    def at(cls, path: Path) -> "Document":
        if (text := read_text(path)).count("\n") > MAX_LINES:
            raise BadInput(f"This file has more than {MAX_LINES:,} lines.", "Split it into smaller ones.", path)
        return cls(text)

    def __str__(self) -> str:
        return self.bom + "".join(self.lines)

    def section(self, pattern: str, within: range | None = None) -> Section | None:
        """The first section whose name matches. A title that spans the whole file is not a section."""
        sections = self.sections[1:] if self._titled else self.sections
        return next(
            (s for s in sections if re.match(pattern, s.name) and s.lines.start - 1 in (within or self.all)), None
        )

    def text(self, section: Section | None) -> str:
        lines = [self.lines[index].rstrip() for index in section.lines] if section else []
        return "\n".join(lines).strip().removesuffix("---").strip()

    def field(self, pattern: str, within: range) -> Span | None:
        """The value of the first `Key: value` line, or two-column table row, whose key matches."""
        for index in within:
            if index in self.literal:
                continue
            if (found := FIELD.match(self.lines[index])) and re.fullmatch(pattern, fold(found["key"])):
                return Span(found["value"], index, found.start("value"))
            cells = self._cells(index) if self.lines[index].count("|") < 50 else []
            if len(cells) == 2 and re.fullmatch(pattern, fold(cells[0].text)):
                return cells[1]
        return None

    def items_in(self, section: Section | None) -> list[Item]:
        return [item for item in self.items if section and item.index in section.lines]

    def tables_in(self, section: Section | None) -> list[Table]:
        return [table for table in self.tables if section and table.index in section.lines]

    def replace(self, span: Span, text: str) -> None:
        line = self.lines[span.index]
        self.lines[span.index] = line[: span.start] + text + line[span.start + len(span.text) :]

    def tick(self, item: Item) -> None:
        if item.box is False:
            self.lines[item.index] = re.sub(r"\[ ?\]", "[x]", self.lines[item.index], count=1)

    def untick(self, item: Item) -> None:
        self.lines[item.index] = re.sub(r"\[[xX]\]", "[ ]", self.lines[item.index], count=1)

    @property
    def _titled(self) -> bool:
        return len(self.sections) > 1 and self.sections[0].lines.stop == len(self.lines)

    def _sections(self, headings: list[tuple[int, int, str]]) -> Iterator[Section]:
        for position, (index, level, title) in enumerate(headings):
            later = (headings[n] for n in range(position + 1, len(headings)))
            end = next((start for start, depth, _ in later if depth <= level), len(self.lines))
            yield Section(plain(title), re.sub(r"^[\d ]+", "", fold(title)), level, range(index + 1, end))

    def _tables(self) -> Iterator[Table]:
        # A renderer ends a table at a blank line or a caption. Its author meant the like rows below too.
        table, interrupted = None, False
        for index, line in enumerate(self.lines):
            cells = [] if index in self.literal else self._cells(index)
            below = self.lines[index + 1] if index + 1 < len(self.lines) else ""
            if cells and "|" in below and RULE.fullmatch(below) and not RULE.fullmatch(line):
                table, interrupted = Table([fold(cell.text) for cell in cells], index), False
                yield table
            elif cells and table and (not interrupted or len(cells) == len(table.header)):
                if any(fold(cell.text) for cell in cells):
                    table.rows.append(cells)
            elif line.strip() and index not in self.literal:
                interrupted = True

    def _cells(self, index: int) -> list[Span]:
        line = self.lines[index].rstrip()
        edges = [-1, *(pipe.start() for pipe in PIPE.finditer(line)), len(line)]
        if len(edges) == 2:
            return []
        cells = []
        for left, right in pairwise(edges):
            raw = line[left + 1 : right]
            if raw.strip() or (left >= 0 and right < len(line)):
                indent = len(raw) - len(raw.lstrip()) if raw.strip() else min(len(raw), 1)
                cells.append(Span(raw.strip(), index, left + 1 + indent))
        return cells
