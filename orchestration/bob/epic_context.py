"""What a story's agents are told of the stories before it: in detail if they are recent, and within 8,000 tokens."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sdd.gates import overlap
from sdd.models import Story

CHARACTERS_PER_TOKEN = 3.5
STORY_TOKENS, TOTAL_TOKENS = 600, 8000
RECENT, MEDIUM = 3, 6
SHORT_NOTES = 200  # characters


class Earlier(NamedTuple):
    id: str
    title: str
    executor: str
    quality_gate: str
    status: str
    acceptance_criteria: list[str]
    files_modified: list[str]
    dev_notes: str


FULL_DETAIL = Earlier._fields
METADATA_PLUS_FILES = ("id", "title", "executor", "status", "files_modified")
METADATA_ONLY = ("id", "executor", "status")


@dataclass(frozen=True)
class Entry:
    story: Earlier
    fields: tuple[str, ...]

    def __str__(self) -> str:
        values = ((name, getattr(self.story, name)) for name in self.fields)
        parts = [f"{name}: {', '.join(value) if isinstance(value, list) else value}" for name, value in values if value]
        text, room = " | ".join(parts), int(STORY_TOKENS * CHARACTERS_PER_TOKEN) - 1
        return " ".join((text if len(text) <= room else text[: room - 1] + "…").split()) + "\n"

    def without(self, name: str) -> "Entry":
        return replace(self, fields=tuple(each for each in self.fields if each != name))


def tokens(text: str) -> int:
    return math.ceil(len(text) / CHARACTERS_PER_TOKEN)


def of(story: Story) -> str:
    if not story.key:
        return ""
    begun = Story.objects.filter(epic=story.epic_id, started_at__lte=story.started_at).exclude(pk=story.pk)
    columns = ["key", "title", "executor", "quality_gate", "status", "completion", "changed", "notes", "joined"]
    rows = begun.order_by("started_at", "pk").values_list(*columns)
    earlier = [Earlier(*row[:-1])._replace(status="done") if row[-1] else Earlier(*row[:-1]) for row in rows]
    return accumulate(earlier, story.executor, story.files)


def accumulate(earlier: Sequence[Earlier], executor: str, files: Sequence[str], limit: int = TOTAL_TOKENS) -> str:
    """`earlier` are stories 1 to N-1, and story N has this executor and will change these files."""
    ages = range(len(earlier), 0, -1)
    entries = [Entry(story, _level(story, age, executor, files)) for story, age in zip(earlier, ages, strict=True)]
    lines, room = [str(entry) for entry in entries], int(limit * CHARACTERS_PER_TOKEN)
    size = sum(map(len, lines))
    old, medium = max(len(entries) - MEDIUM, 0), max(len(entries) - RECENT, 0)
    cascade: list[tuple[range, Callable[[Entry], Entry]]] = [
        (range(old), lambda entry: replace(entry, fields=METADATA_ONLY)),
        (range(old, medium), lambda entry: entry.without("files_modified")),
        (range(medium, len(entries)), _with_short_notes),
        (range(medium, len(entries)), lambda entry: entry.without("acceptance_criteria")),
    ]
    for positions, compress in cascade:
        for position in positions:
            if size <= room:
                return "".join(lines)
            entries[position] = compress(entries[position])
            before, lines[position] = lines[position], str(entries[position])
            size += len(lines[position]) - len(before)
    # With some hundreds of stories even their ids do not fit. The oldest give way.
    dropped, notice = 0, ""
    while size + len(notice) > room and dropped < len(lines):
        size, dropped = size - len(lines[dropped]), dropped + 1
        notice = f"({dropped} earlier stories are left out.)\n"
    return (notice + "".join(lines[dropped:]))[:room]


def _level(story: Earlier, age: int, executor: str, files: Sequence[str]) -> tuple[str, ...]:
    if age <= RECENT:
        return FULL_DETAIL
    related = age <= MEDIUM or story.executor == executor or overlap(story.files_modified, files)
    return METADATA_PLUS_FILES if related else METADATA_ONLY


def _with_short_notes(entry: Entry) -> Entry:
    notes = entry.story.dev_notes
    if len(notes) <= SHORT_NOTES:
        return entry
    return replace(entry, story=entry.story._replace(dev_notes=f"{notes[:SHORT_NOTES]}…"))
