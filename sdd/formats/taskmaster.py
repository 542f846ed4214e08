"""Taskmaster's `tasks.json`: the legacy `{"tasks": [...]}`, or one such object for each tag."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from sdd.errors import BadInput
from sdd.formats.agents import says_nothing, set_model
from sdd.plan import ALREADY_DONE, Mark, Plan, PlanTask, Progress, Reader
from sdd.text import fold, read_text

NAME = "taskmaster"
MARKS = {
    "done": Mark.DONE,
    "completed": Mark.DONE,
    "cancelled": Mark.CANCELLED,
    "canceled": Mark.CANCELLED,
    "deferred": Mark.DEFERRED,
}
# Numbers stay as they are spelled: the id 2.10 is not 2.1.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str)
GAP = re.compile(r"[\s,:\ufeff]*")

Id = Annotated[str, BeforeValidator(lambda value: value.strip() if isinstance(value, str) else value)]
Prose = Annotated[str, BeforeValidator(lambda v: "\n".join(map(str, v)) if isinstance(v, list) else v)]


class Step(BaseModel):
    title: str = ""
    description: Prose = ""
    details: Prose = ""
    testStrategy: Prose = ""
    acceptanceCriteria: Prose = ""
    status: str = "pending"

    @model_validator(mode="before")
    @classmethod
    def drop_nulls(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data

    @property
    def mark(self) -> Mark:
        return MARKS.get(fold(self.status), Mark.OPEN)


class Entry(Step):
    id: Id = Field(min_length=1, max_length=200)
    dependencies: list[Id] = []
    subtasks: list[Step] = []
    assignee: Any = ""
    agent: Any = ""
    model: Any = ""


def read(path: Path, tag: str) -> Plan:
    text = read_text(path)
    try:
        data = DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise BadInput(f"This is not valid JSON: {error.msg}.", "Mend that line.", path, error.lineno) from None
    except RecursionError:
        raise BadInput("This JSON is nested too deeply to be a plan.", "Check the path.", path) from None
    tag = _choose_tag(path, data, tag)
    title = path.resolve().parent.name if tag in {"", "master"} else tag
    plan = Plan(NAME, path, title, [], tag=tag, files=[path])
    line, counted = 1, 0
    for _, value, start, _ in _members(text, _task_list(text, tag)):
        line, counted = line + text.count("\n", counted, start), start
        try:
            entry = Entry.model_validate(value)
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"This task's {'.'.join(map(str, first['loc'])) or 'entry'} cannot be read: {first['msg']}."
            raise BadInput(problem, "A task is an object with an id, a title and dependencies.", path, line) from None
        plan.tasks.append(task := _task(entry, line))
        set_model(plan, task, str(entry.model), f"{path}:{line}")
    ids = {task.id for task in plan.tasks}
    for task in plan.tasks:
        # `21.4` is a subtask, which lands with its task.
        names = [parent if n not in ids and (parent := n.partition(".")[0]) in ids else n for n in task.depends_on]
        own_steps = task.id not in task.depends_on
        task.depends_on = list(dict.fromkeys(n for n in names if not (own_steps and n == task.id)))
    return plan


def write(read: Reader, entry: str, tag: str, progress: Progress) -> dict[str, str]:
    text = read(entry) or ""
    edits = []
    for _, value, start, _ in _members(text, _task_list(text, tag)):
        task_id = value["id"].strip()
        if task_id in progress.blocked:
            edits.append(_status_edit(text, start, "blocked"))
        elif task_id in progress.done:
            edits.append(_status_edit(text, start, "done"))
            if value.get("subtasks"):
                steps = _members(text, _child(text, start, "subtasks"))
                edits += [_status_edit(text, at, "done") for _, v, at, _ in steps if Step(**v).mark == Mark.OPEN]
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return {entry: text}


def _task(entry: Entry, line: int) -> PlanTask:
    steps = [step for step in entry.subtasks if step.mark in {Mark.OPEN, Mark.DONE}]
    parts = [entry.details]
    for number, step in enumerate(steps, 1):
        heading = f"Subtask {number}: {step.title}{ALREADY_DONE if step.mark == Mark.DONE else ''}"
        parts.append("\n".join(filter(None, [heading, step.description, step.details, step.testStrategy])))
    criteria = [entry.description or entry.title, entry.acceptanceCriteria]
    criteria += [
        f"{s.title}: {s.acceptanceCriteria or s.description}".strip(": ") for s in steps if s.mark == Mark.OPEN
    ]
    return PlanTask(
        id=entry.id,
        title=" ".join(entry.title.split()) or entry.id,
        line=line,
        mark=entry.mark,
        depends_on=entry.dependencies,
        objective=entry.description,
        description="\n\n".join(filter(None, parts)),
        criteria=[criterion for criterion in criteria if criterion],
        tests=entry.testStrategy,
        mentions=[*_names(entry.agent), *_names(entry.assignee)],
    )


def _names(value: Any) -> list[str]:
    listed = value if isinstance(value, list) else [value]
    return [name.strip().lstrip("@") for name in listed if isinstance(name, str) and not says_nothing(name)]


def _choose_tag(path: Path, data: Any, tag: str) -> str:
    def has_tasks(value: Any) -> bool:
        return isinstance(value, dict) and isinstance(value.get("tasks"), list)

    if has_tasks(data):
        if tag not in {"", "master"}:
            raise BadInput("This plan has no tags.", "Leave out --tag.", path)
        return ""
    tags = [name for name, value in data.items() if has_tasks(value)] if isinstance(data, dict) else []
    if not tags:
        remedy = 'A Taskmaster plan holds {"tasks": [...]}, alone or under a tag.'
        raise BadInput("This JSON holds no task list.", remedy, path)
    filled = [name for name in tags if data[name]["tasks"]] or tags
    chosen = tag or (filled[0] if len(filled) == 1 else "master")
    if chosen not in tags or (not tag and chosen not in filled):
        raise BadInput(
            f"There are no tasks under the tag {chosen}.", f"Pass --tag with one of: {', '.join(filled)}.", path
        )
    return str(chosen)


def _members(text: str, start: int) -> Iterator[tuple[str | None, Any, int, int]]:
    """Key, value and extent of each member of the object or array that opens at `start`."""
    at = _skip(text, start + 1)
    while text[at] not in "}]":
        key = None
        if text[start] == "{":
            key, end = DECODER.raw_decode(text, at)
            at = _skip(text, end)
        value, end = DECODER.raw_decode(text, at)
        yield key, value, at, end
        at = _skip(text, end)


def _skip(text: str, at: int) -> int:
    gap = GAP.match(text, at)
    return gap.end() if gap else at


def _child(text: str, start: int, name: str) -> int:
    return [at for key, _, at, _ in _members(text, start) if key == name][-1]


def _task_list(text: str, tag: str) -> int:
    root = _skip(text, 0)
    return _child(text, _child(text, root, tag) if tag else root, "tasks")


def _status_edit(text: str, start: int, status: str) -> tuple[int, int, str]:
    members = list(_members(text, start))
    for key, _, at, end in reversed(members):
        if key == "status":
            return at, end, f'"{status}"'
    end, comma = (members[-1][3], ", ") if members else (start + 1, "")
    return end, end, f'{comma}"status": "{status}"'
