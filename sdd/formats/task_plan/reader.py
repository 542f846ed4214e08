import os
import re
from pathlib import Path
from urllib.parse import unquote

from sdd.errors import BadInput
from sdd.formats.agents import AGENT, MODEL, name_in, set_model
from sdd.formats.markdown import LINK, Document, Section, Span, Table, plain
from sdd.formats.task_plan import layout
from sdd.formats.task_plan.dependencies import Ids
from sdd.plan import Mark, Plan, PlanTask
from sdd.text import fold

NAME = "sdd"
COMPANIONS = {"SPEC_TECH": (r"spec tech|tech spec", ["spec_tech.md", "tech_spec.md"]), "PRD": (r"prd", ["prd.md"])}
MARKS = {
    Mark.DONE: layout.DONE,
    Mark.CANCELLED: r"cancelad[oa]|cancell?ed|descartad[oa]",
    Mark.DEFERRED: r"adiad[oa]|deferred",
}
MENTION = re.compile(r"(?<![\w.])@([A-Za-z][\w-]*)(?![\w(/-]|\.\w)")


def read(path: Path) -> Plan:
    document = Document.at(path)
    rows = list(layout.task_rows(document))
    if not rows:
        remedy = "An SDD plan lists its tasks in a table with the columns ID, Nome, Dependências and Status."
        raise BadInput("This file has no task table.", remedy, path)
    for _, _, task_id in rows:
        if not task_id.text:
            raise BadInput("This row of the task table has no id.", "Give it one, or remove it.", path, task_id.line)
    fields = layout.identification(document)
    feature = document.field(r"feature( projeto)?|projeto|project", fields)
    heading = document.sections[0].title if document.sections else path.parent.name
    plan = Plan(NAME, path, plain(feature.text) if feature else heading, [], files=[path])
    ids = Ids([task_id.text for _, _, task_id in rows])
    plan.tasks = [_task(plan, ids, *row) for row in rows]
    if len(rows) > 1 and not rows[0][0].has(layout.DEPENDENCIES) and not any(task.depends_on for task in plan.tasks):
        plan.notes.append(f"{path}: no column or field states dependencies, so every task may start at once.")
    plan.files += [path.parent / name for name in layout.STATE_FILES if (path.parent / name).is_file()]
    plan.completion = [i.text for i in document.items_in(document.section(layout.COMPLETION)) if i.box is False]
    _find_companions(plan, document, fields)
    _trace_user_stories(plan, document, ids)
    for stray in sorted(set((path.parent / "tasks").glob("*.md")) - set(plan.files)):
        plan.notes.append(f"{stray}: not in the plan's task table, so it will not run.")
    return plan


def _task(plan: Plan, ids: Ids, table: Table, row: list[Span], task_id: Span) -> PlanTask:
    name, status = table.cell(row, layout.NAME), table.cell(row, layout.STATUS)
    task = PlanTask(task_id.text, plain(name.text) if name else task_id.text, task_id.line)
    if len(row) > len(table.header):
        problem = f"The row of {task.id} has {len(row)} cells, but the table has {len(table.header)} columns."
        raise BadInput(problem, r"Write a | inside a cell as \|.", plan.path, task.line)
    file = _task_file(plan.path, task, table.cell(row, r"arquivo|file"))
    task.source = Path(os.path.relpath(file, plan.path.parent)).as_posix()
    plan.files.append(file)
    document = Document.at(file)
    if not str(document).strip():
        raise BadInput(f"The file of task {task.id} is empty.", "Say in it what the task is to do.", file)
    fields = layout.identification(document)

    own_status = document.field(layout.STATUS, fields)
    task.mark = _mark(status or own_status)
    if status and own_status and (task.mark == Mark.DONE) != (_mark(own_status) == Mark.DONE):
        plan.notes.append(f"{file}:{own_status.line}: the status of {task.id} differs from the table's, which counts.")

    stated = [(plan.path, table.cell(row, layout.DEPENDENCIES)), (file, document.field(layout.DEPENDENCIES, fields))]
    for where, span in stated:
        if span is None:
            continue
        found = ids.dependencies(_with_sublist(document, span) if where == file else span.text, task.id)
        if found is None:
            problem = f"The dependencies of {task.id} name no task: {plain(span.text)!r}."
            raise BadInput(problem, "List task ids, or write Nenhuma; a remark goes in brackets.", where, span.line)
        for dependency in found:
            task.stated_at.setdefault(dependency, (where, span.line))
    for item in document.items_in(document.section(rf"({layout.DEPENDENCIES})$")):
        if layout.task_id(item.text) in ids.ids:  # Only an item that begins with an id states one; the rest is prose.
            for dependency in ids.dependencies(re.split(r":| - | — ", item.text)[0], task.id) or []:
                task.stated_at.setdefault(dependency, (file, item.index + 1))
    task.depends_on = list(task.stated_at)

    agents = [document.field(AGENT, fields), table.cell(row, rf"({AGENT})$")]
    task.agent = next((name_in(agent.text) for agent in agents if agent and fold(agent.text)), "")
    for where, model in [(plan.path, table.cell(row, rf"({MODEL})$")), (file, document.field(MODEL, fields))]:
        if model:
            set_model(plan, task, model.text, f"{where}:{model.line}")
    task.mentions = list(dict.fromkeys(MENTION.findall(" ".join(cell.text for cell in row) + " " + str(document))))
    if stories := document.field(r"user stor.*", fields):
        task.user_stories = _story_ids(stories.text)
    _read_brief(task, document, file)
    return task


def _read_brief(task: PlanTask, document: Document, file: Path) -> None:
    objective = document.section(r"objetivo|objective|goal")
    description = document.section(r"descricao|(detailed )?description")
    task.objective, task.description = document.text(objective), document.text(description)
    if not objective and not description:
        task.description = str(document).strip()
    elif notes := document.section(r"not[ae]s|observac"):
        task.description += f"\n\n{document.text(notes)}"
    task.tests = document.text(document.section(r"test(e|es|s)\b"))
    task.checklist = [item.text for item in document.items_in(document.section(layout.CHECKLIST))]
    task.criteria = _criteria(document, document.section(r"(criterios? de )?aceit|(technical )?acceptance"))

    impacted = document.section(r"arquivos|(impacted |affected )?files")
    references = document.section(r".*referenc", impacted.lines) if impacted else None
    for index, text in _entries(document, impacted):
        if references and index in references.lines:
            task.references += _paths(text)
            continue
        for path in _paths(text):
            if ".." in Path(path).parts or path.startswith("~"):
                problem = f"The path {path} leads outside the repository."
                raise BadInput(problem, "Name files from the repository's root.", file, index + 1)
            task.files.append(path.lstrip("/"))


def _criteria(document: Document, section: Section | None) -> list[str]:
    items = document.items_in(section)
    criteria: list[str] = []
    for item in items:
        if item.depth > items[0].depth and item.box is None:
            criteria[-1] += f" {item.text}"
        else:
            criteria.append(item.text)
    criteria += [" - ".join(c.text for c in row if c.text) for t in document.tables_in(section) for row in t.rows]
    if not criteria and (prose := document.text(section)):
        return [prose]
    return criteria


def _entries(document: Document, section: Section | None) -> list[tuple[int, str]]:
    entries = [(item.index, item.text) for item in document.items_in(section)]
    for table in document.tables_in(section):
        cells = [table.cell(row, r"arquivo|file|caminho|path") or row[0] for row in table.rows]
        entries += [(cell.index, cell.text) for cell in cells]
    return sorted(entries)


def _paths(text: str) -> list[str]:
    """The paths that an entry begins with; what follows them is its description."""
    text = LINK.sub(r"\1", text).replace("**`", "`").replace("`**", "`")
    if quoted := re.match(r"(?:`[^`]+`(?:[\s,;]|\be\b|\band\b)*)+", text):
        found = re.findall(r"`([^`]+)`", quoted[0])
    else:
        found = re.findall(r"`([^`]*[./][^`]*)`", text)[:1] or [word.rstrip(":,;") for word in plain(text).split()[:1]]
    paths = [path.strip().replace("\\", "/").removeprefix("./") for path in found]
    return [path for path in paths if not re.fullmatch(r"nenhuma?|none|n a|nao|", fold(path))]


def _with_sublist(document: Document, span: Span) -> str:
    """A field's value, which may be the list that is nested under it."""
    own = next((item for item in document.items if item.index == span.index), None)
    parts = [span.text]
    for item in document.items:
        if own and not span.text and item.index > span.index:
            if item.depth <= own.depth:
                break
            parts.append(item.text)
    return ", ".join(parts)


def _task_file(plan_path: Path, task: PlanTask, cell: Span | None) -> Path:
    folder = plan_path.parent
    said = cell.text if cell else ""
    named = unquote(link[2]) if (link := LINK.search(said)) else plain(said)
    expected = folder / "tasks" / f"{task.id}.md"
    for file in [folder / named, folder / "tasks" / Path(named).name, expected]:
        if file.suffix == ".md" and file.is_file():
            if not file.resolve().is_relative_to(folder.resolve()):
                problem = f"The file of {task.id} is outside the plan's folder."
                raise BadInput(problem, f"Move it to {expected}.", plan_path, task.line)
            return file
    alike = [f for f in (folder / "tasks").glob("*.md") if re.match(rf"{re.escape(task.id)}([-_ ]|$)", f.stem, re.I)]
    if len(alike) == 1 and not alike[0].is_symlink():
        return alike[0]
    remedy = f"Create {expected}, or remove the row."
    raise BadInput(f"Task {task.id} has no task file.", remedy, plan_path, task.line)


def _mark(status: Span | None) -> Mark:
    words = fold(status.text) if status else ""
    if status and re.search(r"\b(parcial|partial|exceto|except|falta)|(?<!100)%", f"{words} {status.text}"):
        return Mark.OPEN
    if status and not words and "✅" in status.text:
        return Mark.DONE
    return next((mark for mark, pattern in MARKS.items() if re.match(rf"(x )?({pattern})\b", words)), Mark.OPEN)


def _find_companions(plan: Plan, document: Document, fields: range) -> None:
    folder = plan.path.parent
    # Paths are written from the repository's root, or from the plan. Nothing above that root is looked at.
    above = [folder.resolve(), *folder.resolve().parents]
    root = next((parent for parent in above if (parent / ".git").exists()), above[0])
    for label, (key, usual) in COMPANIONS.items():
        span = document.field(key, fields)
        said = span.text if span else ""
        named = [unquote(link[2])] if (link := LINK.search(said)) else _paths(said)[:1]
        candidates = [base / name.lstrip("/") for name in named for base in (root, folder)]
        candidates += [folder / name for name in [*(Path(name).name for name in named), *usual]]
        found = next((c for c in candidates if c.is_file() and c.resolve().is_relative_to(root)), None)
        if found and found.suffix.lower() in {".md", ".markdown", ".txt"}:
            plan.documents[label] = found
        elif span and named:
            plan.notes.append(f"{plan.path}:{span.line}: {label} {named[0]} was not found; agents work without it.")


def _trace_user_stories(plan: Plan, document: Document, ids: Ids) -> None:
    tasks = {task.id: task for task in plan.tasks}
    for table in document.tables_in(document.section(r"rastreabilidade|traceability|user stories")):
        for row in table.rows:
            cell = table.cell(row, r"tasks?|tarefas?") or row[-1]
            covering = [name for name in ids.find(cell.text) if name in tasks]
            for story in _story_ids(row[0].text)[:1]:
                plan.user_stories[story] = covering
                if not covering:
                    plan.notes.append(f"{plan.path}:{cell.line}: no task covers {story}.")
                for name in covering:
                    tasks[name].user_stories = list(dict.fromkeys([*tasks[name].user_stories, story]))


def _story_ids(text: str) -> list[str]:
    return [story.upper() for story in re.findall(r"\b[A-Za-z]+-?\d+\b", text)]
