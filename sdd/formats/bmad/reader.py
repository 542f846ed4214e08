import re
from collections.abc import Iterator
from pathlib import Path

from sdd.errors import BadInput
from sdd.formats import agents, status
from sdd.formats.bmad import layout, order
from sdd.formats.bmad.layout import CRITERIA, LISTED, SPRINT, TASKS, title_of
from sdd.formats.markdown import Document
from sdd.plan import MAX_TASKS, Mark, Plan, PlanTask
from sdd.text import fold, natural, read_text

NAME = "bmad"
NO_STORY = re.compile(r"^validation-|\.(bak|old|backup)\.md$", re.IGNORECASE)
ABOUT_A_STORY = re.compile(r"report|hand-?off|review|summary", re.IGNORECASE)
BULLET = re.compile(r"^\s*(\d+[.)]|[-*+])\s+(\[.?\]\s)?")
IN_REVIEW = r"(ready for |in )?review"


def stories_in(folder: Path) -> dict[Path, Document]:
    files = [file for file in sorted(folder.glob("*.md")) if re.search(r"\d", file.name) and file.is_file()]
    if len(files) > MAX_TASKS:
        raise BadInput(f"This folder has more than {MAX_TASKS:,} stories.", "Split it into smaller ones.", folder)
    documents = {file: Document.at(file) for file in files if not NO_STORY.search(file.name)}
    return {
        file: document
        for file, document in documents.items()
        if title_of(document) and (document.section(CRITERIA) or not ABOUT_A_STORY.search(file.name))
    }


def read_folder(stories: dict[Path, Document]) -> Plan:
    plan = read(stories)
    plan.is_folder = True
    others = (file.name for file in sorted(plan.path.parent.glob("*.md")) if file not in stories)
    if skipped := [name for name in others if re.search(r"\d", name) and not NO_STORY.search(name)]:
        plan.notes.append(f"These files are not taken for stories, and will not run: {', '.join(skipped[:20])}.")
    return plan


def read(stories: dict[Path, Document]) -> Plan:
    titles = {file: title for file, document in stories.items() if (title := title_of(document))}
    files = sorted(titles, key=lambda file: natural(titles[file][1]))
    folder, ids = files[0].parent, {titles[file][1]: file for file in reversed(files)}
    plan = Plan(NAME, files[0], folder.resolve().name if files[1:] else titles[files[0]][0], [], files=list(files))
    plan.has_stories = True
    for file in files:
        if ids[titles[file][1]] != file:
            problem = f"Story {titles[file][1]} is also in {ids[titles[file][1]].name}."
            raise BadInput(problem, "Give each story an id of its own, or move one file away.", file, 1)
        plan.tasks.append(task := _task(file, titles[file], stories[file]))
        for model in _values(stories[file], "model")[:1]:
            agents.set_model(plan, task, model, str(file))
    if (sprint := folder / SPRINT).is_file():
        plan.files.append(sprint)
        _note_sprint(plan, sprint, whole=len(files) > 1)
    order.arrange(plan, {name: (file, stories[file]) for name, file in reversed(ids.items())}, _index(plan))
    return plan


def _task(file: Path, title: re.Match[str], document: Document) -> PlanTask:
    words = status.words_of(layout.status_of(document))
    tasks = document.text(document.section(TASKS))
    return PlanTask(
        id=title[1],
        title=title[2] or title[1],
        line=1,
        mark=status.mark_of(words),
        source=file.name,
        objective=document.text(document.section(r"(user )?story$|historia") or document.section(r"descri")),
        description=f"{tasks}\n\nThe story's own file has the notes for this work. Read it first.".strip(),
        criteria=list(_criteria(document)) or [title[2] or title[1]],
        mentions=_names(document, "executor") or _names(document, "(?:sub)?agente?") or _names(document, "assigned to"),
        gate=_names(document, "quality gate"),
        gate_tools=_values(document, "quality gate tools"),
        may_be_empty=bool(re.fullmatch(IN_REVIEW, fold(words))),  # Its code may be there already.
    )


def _values(document: Document, key: str) -> list[str]:
    """Of a field, or of a key in a YAML block, above the criteria. They may be listed on its line or below it."""
    pattern = rf"(?im)^{key.replace(' ', '_')}:(.*(?:\n[ \t]*- .*)*)"
    lines = layout.head(document)
    block, field = re.search(pattern, "".join(document.lines[: lines.stop])), document.field(key, lines)
    if block:
        said = block[1]
    elif field:
        said = field.text
    else:
        return []
    said = re.sub(r" #.*|\([^()]*\)", "", said)
    parts = (part.strip(" \t\r[]\"'`*-") for part in re.split(r"[,+\n]", said))
    return [part for part in parts if not agents.says_nothing(part)]


def _names(document: Document, key: str) -> list[str]:
    values = _values(document, key)
    return re.findall(r"@([\w-]+)", " ".join(values)) or values


def _index(plan: Plan) -> tuple[Path, Document] | None:
    folder, tasks = plan.path.parent, {task.id: task for task in plan.tasks}
    file = next((file for file in folder.iterdir() if file.name in layout.INDEXES and file.is_file()), None)
    if file is None:
        return None
    index, differing = Document.at(file), []
    for name, table, row in layout.index_rows(index, layout.Names(tasks)):
        if cell := table.cell(row, r"status$"):
            if plan.files[-1] != file:
                plan.files.append(file)
            if (status.mark_of(status.words_of(cell)) == Mark.DONE) != (tasks[name].mark == Mark.DONE):
                differing.append(name)
    if differing:
        plan.notes.append(
            f"{file}: it differs on whether these are done, but their own files count: {', '.join(differing[:20])}."
        )
    return file, index


def _criteria(document: Document) -> Iterator[str]:
    """Its numbered ones, or else its outermost list items, or else the whole section."""
    section = document.section(CRITERIA)
    text, items = document.text(section), document.items_in(section)
    before, *numbered = re.split(r"(?m)^\W{0,8}(?=AC[ #-]?\d+\b)", text)
    if numbered and not any(map(BULLET.match, before.splitlines())):
        yield from (" ".join(part.replace("```", " ").replace("**", "").split()) for part in numbered)
    elif section and items:
        starts = [item.index for item in items if item.depth == items[0].depth]
        for start, end in zip(starts, [*starts[1:], section.lines.stop], strict=True):
            lines = (BULLET.sub("- ", line) for line in document.lines[start:end] if not line.startswith("#"))
            yield " ".join("".join(lines).split()).removeprefix("- ")
    elif text:
        yield text


def _note_sprint(plan: Plan, sprint: Path, *, whole: bool) -> None:
    tasks, unwritten = {task.id.replace(".", "-"): task for task in plan.tasks}, []
    for row in LISTED.finditer(read_text(sprint)):
        done = status.mark_of(row["status"]) == Mark.DONE
        if (task := tasks.get(row["id"])) and done != (task.mark == Mark.DONE):
            plan.notes.append(f"{sprint}: {task.id} is `{row['status']}` here, but its own file's status counts.")
        elif not task and not done:
            unwritten.append(row["name"])
    if unwritten and whole:
        plan.notes.append(
            f"{sprint}: {len(unwritten)} stories have no file yet and will not run, from {unwritten[0]} on."
        )
