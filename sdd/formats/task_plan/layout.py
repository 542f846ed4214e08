"""Where things stand in an SDD plan. Patterns match folded text, in Portuguese or English."""

import re
from collections.abc import Iterator

from sdd.formats.markdown import Document, Span, Table, plain

STATE_FILES = ["sdd_state.yaml", "_run/sdd_state.yaml"]

ID = r"(task |tarefa )?id\b"
NAME = r"nome|name|titulo|title|(task|tarefa)( name| title)?$|descri"
STATUS = r"status|situacao|estado"
DEPENDENCIES = (
    r"depend(?!ent|ant)[a-z]*( de| on)?|deps|pre ?requisit[a-z]*|predecess[a-z]*"
    r"|blocked by|bloquead[ao] por|requires|requer|after|apos|depois de"
)
COMPLETION = r"criterios? de conclusao|completion criteria|definition of done"
CHECKLIST = r"check ?list|final checklist"
DONE = r"concluid[oa]|done|complet[oa]|completed?|finalizad[oa]|feit[oa]|implementad[oa]|implemented"


def identification(document: Document) -> range:
    """The lines that hold a file's own fields: that section, or else what stands above the first one."""
    if section := document.section(r"identifica|metadad|metadata"):
        return section.lines
    first = document.section(r"")
    return range(first.lines.start if first and len(document.sections) > 1 else len(document.lines))


def task_rows(document: Document) -> Iterator[tuple[Table, list[Span], Span]]:
    """Each task's table, row and id. Tables of risks and user stories also hold task ids, and are passed over."""
    listing = document.section(r"lista de (tasks|tarefas)|task list|(tasks|tarefas)$")
    tables = [table for table in document.tables if table.has(ID) and table.has(NAME)]
    listed = [table for table in tables if listing and table.index in listing.lines]
    likely = sorted(listed or tables, key=lambda table: (not table.has(DEPENDENCIES), not table.has(STATUS)))
    for table in tables:
        # There may be a table for each phase, and they may differ in their columns.
        if table.header == likely[0].header or (table.has(STATUS) and (table in listed or table.has(DEPENDENCIES))):
            for row in table.rows:
                cell = table.cell(row, ID) or Span("", row[0].index, 0)
                if sum(bool(span.text) for span in row) > 1 or re.fullmatch(r"\S*\d\S*", plain(cell.text)):
                    yield table, row, Span(task_id(cell.text), cell.index, cell.start)


def task_id(cell: str) -> str:
    found = re.search(r"[^\W_]+(?:[-_.][^\W_]+)*", plain(cell))
    return found[0] if found else ""
