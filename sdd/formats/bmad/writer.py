from sdd.formats import status
from sdd.formats.bmad import layout
from sdd.formats.checklist import writer
from sdd.formats.markdown import Document, Span
from sdd.plan import Mark, Progress, Reader


def write(read: Reader, progress: Progress) -> dict[str, str]:
    files, names = {}, {name.replace(".", "-") for name in progress.done}
    for source in filter(None, map(progress.sources.get, progress.done)):
        document = Document(read(source) or "")
        _put_done(document, layout.status_of(document))
        if section := document.section(layout.TASKS):
            writer.tick(document, (index for index in section.lines if index not in document.literal))
        files[source] = str(document)
    if (text := read(layout.SPRINT)) is not None:
        files[layout.SPRINT] = layout.LISTED.sub(
            lambda row: row[0].removesuffix(row["status"]) + "done" if row["id"] in names else row[0], text
        )
    for name in layout.INDEXES:
        if (text := read(name)) is not None:
            index = Document(text)
            for _, table, row in layout.index_rows(index, layout.Names(progress.done)):
                _put_done(index, table.cell(row, r"status$"))
            files[name] = str(index)
    return files


def _put_done(document: Document, said: Span | None) -> None:
    if said and status.mark_of(words := status.words_of(said)) != Mark.DONE:
        status.put(document, said, "done" if words.islower() else "Done")
