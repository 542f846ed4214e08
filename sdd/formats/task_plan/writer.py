import json
import re
import unicodedata

import yaml

from sdd.formats.markdown import Document, Span
from sdd.formats.status import WORDS, put
from sdd.formats.task_plan import layout
from sdd.formats.yaml_text import set_value
from sdd.plan import Progress, Reader
from sdd.text import fold

ENGLISH = r"to ?do|pending|open|in progress|not started|blocked|done|approved|draft"


def write(read: Reader, entry: str, progress: Progress) -> dict[str, str]:
    plan = Document(read(entry) or "")
    documents = {entry: plan}
    for table, row, task_id in layout.task_rows(plan):
        if task_id.text not in progress.done and task_id.text not in progress.blocked:
            continue
        reason = progress.blocked.get(task_id.text)
        _set_status(plan, table.cell(row, layout.STATUS), reason)
        source = progress.sources[task_id.text]
        if (text := read(source)) is not None:
            task = documents[source] = Document(text)
            _set_status(task, task.field(layout.STATUS, layout.identification(task)), reason)
            if reason is None:
                for item in task.items_in(task.section(layout.CHECKLIST)):
                    task.tick(item)
    _write_completion(plan, progress)
    files = {name: str(document) for name, document in documents.items()}
    for name in layout.STATE_FILES:
        if (text := read(name)) is not None:
            files[name] = _write_state(text, progress)
    return files


def _write_completion(plan: Document, progress: Progress) -> None:
    items = plan.items_in(plan.section(layout.COMPLETION))
    status = plan.field(layout.STATUS, layout.identification(plan))
    outdated = [item for item in items if item.box and item.text in progress.unproven]  # Work has landed since.
    for item in items:
        if item.text in progress.proven:
            plan.tick(item)
        elif item in outdated:
            plan.untick(item)
    if progress.complete:
        _set_status(plan, status, None)
    elif outdated and status:
        plan.replace(status, status.text.replace("Concluído", "Em Progresso").replace("Done", "In progress"))


def _set_status(document: Document, span: Span | None, blocked_by: str | None) -> None:
    if span is None:
        return
    old = WORDS.search(span.text)
    words = fold(old[0]) if old else ""
    if blocked_by is None and re.fullmatch(layout.DONE, words):
        return
    done, blocked = ("Done", "Blocked") if re.match(rf"({ENGLISH})\b", words) else ("Concluído", "Bloqueado")
    new = done if blocked_by is None else f"{blocked} (Dera: {blocked_by})"
    if not unicodedata.is_normalized("NFC", document.lines[span.index]):
        new = unicodedata.normalize("NFD", new)
    put(document, span, new)


def _write_state(text: str, progress: Progress) -> str:
    finished = progress.ended and progress.completed == progress.total
    values = {
        "status": "completed" if finished else "in_progress",
        "tasks_completed": str(progress.completed),
        "tasks_total": str(progress.total),
    }
    blocked = f" Bloqueadas: {', '.join(progress.blocked)}." if progress.blocked else ""
    summary = json.dumps(f"{progress.completed}/{progress.total} tasks concluidas.{blocked}", ensure_ascii=False)
    if progress.ended:
        values["summary"] = summary
    try:
        edited = set_value(text, ["current_step"], "execution")
        for key, value in values.items():
            edited = set_value(edited, ["steps", "execution", key], value)
        yaml.compose(edited)
    except yaml.YAMLError:
        return text  # Not ours to mend: the tool that made this file cannot read it either.
    return edited
