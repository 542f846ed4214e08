"""BMAD and AIOS: a file for each story, and perhaps a `sprint-status.yaml`."""

import re
from collections.abc import Iterator
from pathlib import Path

from sdd.errors import BadInput
from sdd.formats import status
from sdd.formats.checklist import steps, writer
from sdd.formats.checklist.order import natural
from sdd.formats.markdown import Document, Span, plain
from sdd.plan import MAX_TASKS, Mark, Plan, PlanTask, Progress, Reader
from sdd.text import fold, read_text

NAME = "bmad"
SPRINT = "sprint-status.yaml"
ID = r"(?:[A-Za-z]{1,10}-){0,2}\d+[A-Za-z]?(?:[.-]\d+[A-Za-z]?){0,4}"
TITLE = re.compile(rf"\W*(?:(?i:(?:user )?story|hist[oó]ria)[ :]+|(?=\d+\.\d+:))({ID})(?!\w)[\s:–—.-]*(.*)")
LISTED = re.compile(r"^[ \t]+(?P<name>(?P<id>\d+-\d+[a-z]?)-[\w-]*):[ \t]*[\"']?(?P<status>[\w-]+)", re.MULTILINE)
NO_STORY = re.compile(r"^validation-|\.(bak|old|backup)\.md$", re.IGNORECASE)
ABOUT_A_STORY = re.compile(r"report|hand-?off|review|summary", re.IGNORECASE)
TASKS, CRITERIA = r"tasks|tarefas", r"acceptance criteria|criterios de aceit"
NONE = r"$|(none|nenhuma?|n a|no depend\w*)\b"
BULLET = re.compile(r"^\s*(\d+[.)]|[-*+])\s+(\[.?\]\s)?")
IN_REVIEW = r"(ready for |in )?review"


def title_of(document: Document) -> re.Match[str] | None:
    return next(
        filter(None, (TITLE.match(section.title) for section in document.sections[:2] if section.level == 1)), None
    )


def stories_in(folder: Path) -> dict[Path, Document]:
    files = [file for file in sorted(folder.glob("*.md")) if re.search(r"\d", file.name) and file.is_file()]
    if len(files) > MAX_TASKS:
        raise BadInput(f"This folder has more than {MAX_TASKS:,} stories.", "Split it into smaller ones.", folder)
    documents = {file: Document(read_text(file)) for file in files if not NO_STORY.search(file.name)}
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
    last_open: list[str] = []
    for file in files:
        if ids[titles[file][1]] != file:
            problem = f"Story {titles[file][1]} is also in {ids[titles[file][1]].name}."
            raise BadInput(problem, "Give each story an id of its own, or move one file away.", file, 1)
        task, document = _task(file, titles[file], stories[file]), stories[file]
        needs = document.field(r"blocked by|depends on|dependenc(y|ies)|prerequisites?", _head(document))
        said = plain(needs.text) if needs else "?"
        named = [name for name in dict.fromkeys(re.findall(rf"(?<![\w.-]){ID}", said)) if name != task.id]
        named *= not (fold(said) and re.match(NONE, fold(said)))
        task.depends_on = [name for name in named if name in ids]
        if not task.depends_on and not (needs and re.match(NONE, fold(said))):  # Then the number is the order.
            task.depends_on = list(dict.fromkeys([*last_open, *(earlier.id for earlier in plan.tasks[-1:])]))
        if task.mark == Mark.OPEN:
            last_open = [task.id]
            if others := [name for name in named if name not in ids and re.search(r"[A-Za-z]-|\.", name)]:
                plan.notes.append(f"{file}: {task.id} names {', '.join(others)}, which Dera cannot wait for.")
        task.stated_at = dict.fromkeys(task.depends_on, (file, needs.line if needs else 1))
        plan.tasks.append(task)
    if (sprint := folder / SPRINT).is_file():
        plan.files.append(sprint)
        _note_sprint(plan, sprint, whole=len(files) > 1)
    return plan


def write(read: Reader, progress: Progress) -> dict[str, str]:
    files, names = {}, {name.replace(".", "-") for name in progress.done}
    for source in filter(None, map(progress.sources.get, progress.done)):
        document = Document(read(source) or "")
        if said := _status(document):
            status.put(document, said, "done" if status.words_of(said).islower() else "Done")
        if section := document.section(TASKS):
            writer.tick(document, (index for index in section.lines if index not in document.literal))
        files[source] = str(document)
    if (text := read(SPRINT)) is not None:
        files[SPRINT] = LISTED.sub(
            lambda row: row[0].removesuffix(row["status"]) + "done" if row["id"] in names else row[0], text
        )
    return files


def _task(file: Path, title: re.Match[str], document: Document) -> PlanTask:
    words = status.words_of(_status(document))
    tasks = document.text(document.section(TASKS))
    return PlanTask(
        id=title[1],
        title=title[2] or title[1],
        line=1,
        mark=status.mark_of(words),
        source=file.name,
        objective=document.text(document.section(r"(user )?story$|historia")),
        description=f"{tasks}\n\nThe story's own file has the notes for this work. Read it first.".strip(),
        criteria=list(_criteria(document)) or [title[2] or title[1]],
        mentions=_names(document, "executor"),
        gate=_names(document, "quality gate"),
        gate_tools=_names(document, "quality gate tools"),
        may_be_empty=bool(re.fullmatch(IN_REVIEW, fold(words))),  # Its code may be there already.
    )


def _names(document: Document, key: str) -> list[str]:
    """From the YAML block, where the value may be a list, or else from a field above the criteria."""
    pattern = rf"(?im)^[ \t]*{key.replace(' ', '_')}:(.*(?:\n[ \t]+-.*)*)"
    block, field = re.search(pattern, "".join(document.lines)), document.field(key, _head(document))
    said = re.sub(r"#.*|\([^()]*\)", "", block[1] if block else field.text if field else "")
    return re.findall(r"@([\w-]+)", said) or re.findall(r"[^\W_](?:[\w-]*[^\W_])?", said)


def _head(document: Document) -> range:
    """What stands above the story's criteria."""
    section = document.section(CRITERIA) or document.section(TASKS)
    return range(section.lines.start if section else len(document.lines))


def _status(document: Document) -> Span | None:
    section = document.section(r"status$")
    lines = [index for index in section.lines if fold(document.lines[index])] if section else []
    ticked = [index for index in lines if re.search(r"\[[xX]\]", document.lines[index])]
    if lines and steps.BOX.match(document.lines[lines[0]]):  # A checklist of states, of which the last ticked counts.
        index = (ticked or lines)[-1 if ticked else 0]
        start = document.lines[index].index("]") + 1
        return Span(document.lines[index][start:].rstrip(), index, start)
    if lines:
        named = document.field(r"(current )?status", range(lines[0], lines[0] + 1))
        return named or Span(document.lines[lines[0]].rstrip(), lines[0], 0)
    return document.field(r"status", _head(document))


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
