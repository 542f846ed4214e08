"""All six formats: what is written back reads as the same plan, and a damaged file is read or refused."""

import json
import os
import re
import tempfile
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdd.errors import BadInput
from sdd.formats import read_plan, write_progress
from sdd.graph import dependants, find_cycle
from sdd.plan import Mark, Progress
from sdd.preview import describe
from tests.support.plans import PLANS, STORY

EXAMPLES = int(os.environ.get("DERA_TEST_EXAMPLES", "25"))
MARKS = re.compile(r"\[[ xX/-]?\]|[Dd]one|Draft|backlog|pending|A Fazer|Concluído")
TITLES = ["Add a shelf", "Write a failing test", "Manually test it", "Verify the status: done", "Ação em src/a.py 🙂"]
PIECES = [
    "",
    "\n",
    "\r",
    "\t",
    "\0",
    "\u2028",
    "|",
    "```",
    "<!--",
    "#",
    "- [ ] ",
    "[",
    "(",
    '"',
    ":",
    "1.1",
    "T001",
    "→",
]


def boxes(heading, name):
    def write(items):
        lines = (
            heading.format(n // 3 + 1) * (n % 3 == 0)
            + f"- [{'x' if done else ' '}] {name(n)} {title}{''.join(f', depends on {name(m)}' for m in after)}\n"
            for n, (title, done, after) in enumerate(items)
        )
        return {"tasks.md": "".join(lines)}

    return write


def taskmaster(items):
    tasks = [
        {"id": n, "title": title, "status": "done" if done else "pending", "dependencies": after}
        for n, (title, done, after) in enumerate(items)
    ]
    return {"tasks.json": json.dumps({"master": {"tasks": tasks}}, indent=1)}


def sdd(items):
    files = {"task_plan.md": "| ID | Nome | Dependências | Status |\n|---|---|---|---|\n"}
    for n, (title, done, after) in enumerate(items):
        status, needs = "Concluído" if done else "A Fazer", ", ".join(f"T{m}" for m in after) or "—"
        files["task_plan.md"] += f"| T{n} | {title} | {needs} | {status} |\n"
        files[f"tasks/T{n}.md"] = f"# T{n}\n- **Status**: {status}\n## Objetivo\n{title}\n## Checklist\n- [ ] Lida\n"
    return files


def bmad(items):
    files = {"sprint-status.yaml": "development_status:\n", "INDEX.md": "| Story | Wave | Status |\n|---|---|---|\n"}
    for n, (title, done, after) in enumerate(items):
        status, needs = "Done" if done else "Draft", "".join(f"- Story 1.{m}\n" for m in after)
        files[f"1.{n}.md"] = (
            STORY.format(id=f"1.{n}", status=f"Status: {status}") + f"## Dependencies\n{needs}{title}\n"
        )
        files["sprint-status.yaml"] += f"  1-{n}-shelf: {'done' if done else 'backlog'}\n"
        files["INDEX.md"] += f"| 1.{n} | {n // 2} | {status} |\n"
    return files


WRITERS = {
    "speckit": boxes("## Phase {0}: User Story {0}\n", "T{:03}".format),
    "kiro": boxes("## Implementation Plan, part {}\n", lambda n: f"{n + 1}."),
    "openspec": boxes("## {}. Group\n", lambda n: f"{n // 3 + 1}.{n % 3 + 1}"),
    "taskmaster": taskmaster,
    "sdd": sdd,
    "bmad": bmad,
}


@st.composite
def plans(draw, name):
    items = [
        (
            draw(st.sampled_from(TITLES)),
            draw(st.booleans()),
            draw(st.lists(st.integers(0, n - 1), max_size=2)) if n else [],
        )
        for n in range(draw(st.integers(1, 8)))
    ]
    start, newline = draw(st.sampled_from(["", "\ufeff"])), draw(st.sampled_from(["\n", "\r\n"]))
    return items, {file: start + text.replace("\n", newline) for file, text in WRITERS[name](items).items()}


def read(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            (Path(folder) / name).parent.mkdir(exist_ok=True)
            (Path(folder) / name).write_bytes(text.encode())
        return read_plan(Path(folder))


def still_open(plan):
    return {
        name for unit in plan.units for name, mark in (unit.steps or {unit.id: unit.mark}).items() if mark == Mark.OPEN
    }


def land_some(plan, files, data):
    """The files with some units marked, and the items that are then to be left."""
    landing = [unit for unit in plan.units if unit.mark == Mark.OPEN and data.draw(st.booleans())]
    steps = {unit.id: [name for name, mark in unit.steps.items() if mark == Mark.OPEN] for unit in landing}
    progress = Progress(frozenset(steps), sources={unit.id: unit.source for unit in landing}, steps=steps)
    after = files | write_progress(plan.format, files.get, plan.path.name, plan.tag, progress)
    assert after | write_progress(plan.format, after.get, plan.path.name, plan.tag, progress) == after
    return after, still_open(plan) - {name for unit in landing for name in unit.steps or [unit.id]}


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=EXAMPLES)
@given(data=st.data())
def test_a_write_changes_only_marks_and_reads_as_the_same_plan(name, data):
    items, files = data.draw(plans(name))
    plan = read(files)
    assert (plan.format, [task.mark == Mark.DONE for task in plan.tasks]) == (name, [done for _, done, _ in items])
    for task, (*_, after) in zip(plan.tasks, items, strict=True):
        assert {plan.tasks[n].id for n in after} <= set(task.depends_on)

    after, left = land_some(plan, files, data)
    again = read(after)
    assert [MARKS.sub("", text) for text in after.values()] == [MARKS.sub("", text) for text in files.values()]
    assert [(task.id, task.digest) for task in again.tasks] == [(task.id, task.digest) for task in plan.tasks]
    assert ([unit.id for unit in again.units], still_open(again)) == ([unit.id for unit in plan.units], left)


@pytest.mark.parametrize("name", [*WRITERS, "headed"])
@settings(max_examples=EXAMPLES)
@given(data=st.data())
def test_a_damaged_plan_is_refused_with_its_file_or_survives_a_write(name, data):
    sources = [plans(name).map(lambda made: made[1])] if name in WRITERS else []
    files = dict(data.draw(st.one_of(*sources, *([st.just(PLANS[name])] if name in PLANS else []))))
    lines = [line for each in [files, *PLANS.values()] for text in each.values() for line in text.splitlines(True)]
    for _ in range(data.draw(st.integers(1, 6))):
        file = data.draw(st.sampled_from(sorted(files)))
        at, gone = data.draw(st.integers(0, len(files[file]))), data.draw(st.sampled_from([0, 1, 5, 40]))
        new = data.draw(st.sampled_from(PIECES) | st.sampled_from(lines).map("\n{}".format) | st.text(max_size=4))
        files[file] = files[file][:at] + new + files[file][at + gone :]
    try:
        plan = read(files)
    except BadInput as refusal:
        assert refusal.file and refusal.remedy
        return
    assert not find_cycle({unit["id"]: unit["depends_on"] for unit in describe(plan)["units"]})
    after, left = land_some(plan, files, data)
    again = read(after)
    assert [task.id for task in again.tasks] == [task.id for task in plan.tasks]
    # A task whose status was damaged away has nowhere to be marked.
    assert still_open(again) == left if plan.grouped is not None else left <= still_open(again) <= still_open(plan)


@given(st.dictionaries(st.integers(0, 5), st.lists(st.integers(0, 6), max_size=2)))
def test_a_cycle_is_found_exactly_where_there_is_one_and_along_real_edges(graph):
    cycle = find_cycle(graph)
    assert bool(cycle) == any(node in dependants(graph, [node]) for node in graph)
    assert all(earlier in graph[later] for later, earlier in pairwise(cycle))
