"""The order of stories: what they and their index state, and then the index's waves or else their numbers."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise, product
from pathlib import Path
from typing import NamedTuple

from sdd.formats.bmad import layout
from sdd.formats.bmad.layout import Names
from sdd.formats.checklist.order import ARROW, sequence
from sdd.formats.markdown import Document, Span, plain
from sdd.graph import dependants
from sdd.plan import Mark, Plan, PlanTask
from sdd.text import fold, natural, unaccented

NONE = r"$|(none|nenhuma?|n a|no depend\w*)\b"
SECTION = re.compile(r"dependenc|pre ?requisit|related stories")
WAVE = re.compile(r"\b(?:wave|onda) ?(\d{1,6})\b")
DENIED = re.compile(
    r"\b(not|nao|none|nenhuma?|no depend\w*|independent\w*|parallel|paralel\w*|optional|informational)\b"
)
VERB = re.compile(
    r"\b(?:(?P<before>blocks|blocking|bloqueia|unblocks|enables|habilita|(?:required|needed|used) by|provides to"
    r"|dependents|downstream|successors?)|blocked[ -]by|bloquead[ao] por|depends?(?: on)?|depende d[aeo]s?|requires?"
    r"|requer|pre-?requisit[eo]s?|upstream|predecessors?)\b"
)
THIS = re.compile(r"\b(this|d?esta)\b")
NAMES_A_STORY = re.compile(r"stor(y|ies)|historia|^\W*\d+[.-]\d|[a-z]-\d")  # and not a library's version


class Edge(NamedTuple):
    later: str
    earlier: str
    file: Path
    line: int


def arrange(plan: Plan, stories: Mapping[str, tuple[Path, Document]], index: tuple[Path, Document] | None) -> None:
    names, tasks = Names(stories), {task.id: task for task in plan.tasks}
    placed = {task.id for task in plan.tasks if _read_field(plan, task, *stories[task.id], names)}
    said = [edge for name, (file, document) in stories.items() for edge in _in_sections(name, file, document, names)]
    _add(plan, tasks, [*said, *(_in_index(*index, names) if index else [])])
    waves = _waves(index[1], names) if index else {}
    if index and waves and (outside := [t.id for t in plan.tasks if t.id not in waves and t.mark == Mark.OPEN]):
        plan.notes.append(f"{index[0]}: no wave has {', '.join(outside[:20])}, so that comes after the last one.")
    end = max(waves.values(), default=0) + 1
    graph = {task.id: task.depends_on for task in plan.tasks}
    ordered = sequence(sorted(plan.tasks, key=lambda task: waves.get(task.id, end)), graph)
    last: list[str] = []
    last_open: list[str] = []  # What follows a finished story still follows the open ones before it.
    for _, some in groupby(ordered, lambda task: (task.id not in waves and task.id, waves.get(task.id))):
        together = list(some)
        for task in together:
            if waves or task.id not in placed:
                task.depends_on = list(dict.fromkeys([*task.depends_on, *last_open, *last]))
        last = [task.id for task in together]
        last_open = [task.id for task in together if task.mark == Mark.OPEN] or last_open
    for task in plan.tasks:
        task.stated_at = dict.fromkeys(task.depends_on, (stories[task.id][0], 1)) | task.stated_at


def _read_field(plan: Plan, task: PlanTask, file: Path, document: Document, names: Names) -> bool:
    """True if the story says what it follows, or that it follows nothing."""
    places = [layout.head(document), *(each.lines for each in document.sections[1:] if SECTION.search(each.name))]
    fields: Iterator[Span | None] = (document.field(layout.NEEDS, lines) for lines in places)
    if not (needs := next((field for field in fields if field and field.text), None)):
        return False
    said = plain(needs.text)
    if fold(said) and re.match(NONE, fold(said)):
        return True
    said = re.split(r"(?i)\bblocks\b", said)[0]
    task.depends_on = [name for name in names.known(said) if name != task.id]
    task.stated_at = dict.fromkeys(task.depends_on, (file, needs.line))
    others = [n for n in names.written(said) if not names.known(n) and re.search(r"[A-Za-z]-|\.", n)]
    if others and task.mark == Mark.OPEN:
        plan.notes.append(f"{file}:{needs.line}: {task.id} names {', '.join(others)}, which Dera cannot wait for.")
    return bool(task.depends_on or not fold(said))


def _in_sections(own: str, file: Path, document: Document, names: Names) -> Iterator[Edge]:
    indexes = {
        n for each in document.sections[1:] if SECTION.search(each.name) for n in [each.lines.start - 1, *each.lines]
    }
    label = ""  # the heading or lead-in that the lines below it go by
    for index in sorted(indexes):
        line = re.sub(r"\([^()]*\)", " ", unaccented(plain(document.lines[index][:500])).lower()).strip()
        if not names.known(line):
            label = line if line.startswith("#") or line.endswith(":") else label
        elif NAMES_A_STORY.search(line):
            yield from (Edge(*pair, file, index + 1) for pair in _pairs(own, label, line, names))


def _pairs(own: str, label: str, line: str, names: Names) -> Iterator[tuple[str, str]]:
    """What a line says comes later, and what earlier."""

    def named(text: str) -> list[str]:
        return names.known(text) or ([own] if THIS.search(text) else [])

    for clause in re.split(r";|\. ", line):
        verb = VERB.search(clause)
        if DENIED.search(clause) or (not verb and DENIED.search(label)):
            continue
        if ARROW.search(clause):
            for earlier, later in pairwise(map(named, ARROW.split(clause))):
                yield from product(later, earlier)
        elif verb and (subjects := named(clause[: verb.start()])) and (objects := named(clause[verb.end() :])):
            yield from product(objects, subjects) if verb["before"] else product(subjects, objects)
        elif (verb := verb or VERB.search(label)) and verb["before"]:
            yield from product(names.known(clause), [own])
        else:  # A later story that is only mentioned is no dependency.
            yield from ((own, name) for name in names.known(clause) if verb or natural(name) < natural(own))


def _in_index(file: Path, index: Document, names: Names) -> Iterator[Edge]:
    for name, table, row in layout.index_rows(index, names):
        if (cell := table.cell(row, layout.NEEDS)) and not re.match(NONE, fold(cell.text)):
            yield from (Edge(name, other, file, cell.line) for other in names.known(plain(cell.text)))


def _waves(index: Document, names: Names) -> dict[str, int]:
    """From a Wave column, or from the rows and items under a heading such as `Wave 2`."""
    above = {n: int(wave[1]) for s in index.sections if (wave := WAVE.search(fold(s.title))) for n in s.lines}
    waves: dict[str, int] = {}
    for name, table, row in layout.index_rows(index, names):
        cell = table.cell(row, r"(wave|onda)$")
        if number := re.search(r"\d{1,6}", cell.text) if cell else None:
            waves.setdefault(name, int(number[0]))
        elif row[0].index in above:
            waves.setdefault(name, above[row[0].index])
    for item in index.items:
        if item.index in above and (named := names.known(plain(item.text))):
            waves.setdefault(named[0], above[item.index])
    return waves


def _add(plan: Plan, tasks: Mapping[str, PlanTask], edges: list[Edge]) -> None:
    """These are read from prose, so one that contradicts the others is a doubt and no refusal."""
    new = {edge[:2]: edge for edge in edges if edge.earlier not in {edge.later, *tasks[edge.later].depends_on}}
    graph = {name: task.depends_on for name, task in tasks.items()}
    whole = defaultdict(list, {name: list(others) for name, others in graph.items()})
    for later, earlier in new:
        whole[later].append(earlier)
    doubtful = tasks.keys() - {task.id for task in sequence(plan.tasks, whole)}
    for later, earlier, file, line in new.values():
        if later in doubtful and earlier in dependants(graph, [later]):
            plan.notes.append(f"{file}:{line}: {later} cannot follow {earlier}, which follows it. That is ignored.")
        else:
            graph[later].append(earlier)
            tasks[later].stated_at[earlier] = (file, line)
