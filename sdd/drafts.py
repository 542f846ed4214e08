"""Stories and tasks as planners draft them, and the rules that a plan has to meet before anything is built."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from sdd import team
from sdd.gates import is_code, is_test
from sdd.graph import find_cycle
from sdd.text import fold, printable

MAX_STORIES = 500
ID = re.compile(r"[A-Za-z0-9]+([.-][A-Za-z0-9]+)*")
NOTHING = {"", "none", "n a", "no", "false", "null", "nothing", "nenhum", "nenhuma", "nao"}
TESTED = {"code", "database", "ui"}


def _as_list(value: Any) -> Any:
    if not value:
        return []
    return [value] if isinstance(value, str) else value


Text = Annotated[str, AfterValidator(lambda text: printable(text).strip())]
Line = Annotated[str, AfterValidator(lambda text: " ".join(printable(text).split()))]
Lines = Annotated[list[Line], BeforeValidator(_as_list), AfterValidator(lambda lines: list(filter(None, lines)))]
Paths = Annotated[
    Lines, AfterValidator(lambda paths: [p.strip("`").replace("\\", "/").removeprefix("./") for p in paths])
]
Word = BeforeValidator(lambda value: fold(value).replace(" ", "_") if isinstance(value, str) else value)
Risk = Annotated[Literal["low", "medium", "high"], Word]
Kind = Annotated[Literal["new_feature", "bug_fix", "refactoring", "tech_debt"], Word]


class Shape(BaseModel):
    """Something that a model is asked for."""

    model_config = ConfigDict(json_schema_extra={"additionalProperties": False}, coerce_numbers_to_str=True)


class Piece(Shape):
    id: Line = Field(description="Short, such as S1 for a story or T1 for a task.")
    title: Line
    description: Text = Field("", description="In Markdown: what to build, and why.")
    criteria: Lines = Field([], description="Acceptance criteria, each of which a tester can observe.")
    files: Paths = Field([], description="To create, change or delete, from the repository's root.")
    tests: Paths = Field([], description="Test files to create or change.")
    depends_on: Lines = Field([], description="The ids of those that have to be finished first.")
    user_stories: Lines = Field([], description="The ids of the user stories that it serves.")

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(self.files + self.tests))


class StoryDraft(Piece):
    type: Annotated[Literal["code", "database", "infrastructure", "ui", "research", "architecture"], Word] = "code"
    size: Annotated[Literal["small", "large"], Word] = Field("small", description="Large needs several tasks.")
    risk: Risk = "low"
    destructive: Annotated[
        Lines, AfterValidator(lambda lines: [line for line in lines if fold(line) not in NOTHING])
    ] = Field([], description="Each way in which it destroys data or history. Usually none.")


class StorySpec(StoryDraft):
    """A draft with its agents, as its file holds it."""

    executor: Annotated[Line, AfterValidator(team.handle)] = ""
    quality_gate: Annotated[Line, AfterValidator(team.handle)] = ""
    quality_gate_tools: Lines = []
    status: Line = "Draft"

    def assigned(self) -> "StorySpec":
        """With the agents of its type wherever it names none."""
        executor, gate, tools = team.ASSIGNMENT[self.type]
        usual = {"executor": executor, "quality_gate": gate, "quality_gate_tools": tools}
        return self.model_copy(update={name: getattr(self, name) or value for name, value in usual.items()})

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude={"status"}).encode()).hexdigest()


def graph_faults(pieces: Sequence[Piece], wanted: Collection[str] = (), finished: Collection[str] = ()) -> list[str]:
    """What is wrong with these stories, or these tasks, as a whole. They have to cover the `wanted` user stories."""
    if not 0 < len(pieces) <= MAX_STORIES:
        return [f"There have to be between 1 and {MAX_STORIES}, and there are {len(pieces)}."]
    ids = [piece.id for piece in pieces]
    uses = Counter(name.casefold() for name in [*ids, *finished])
    faults = [
        *(f"The id {n!r} is not up to 20 letters, digits, dots and dashes." for n in ids if not _is_id(n)),
        *(f"The id {name} is used twice." for name in dict.fromkeys(ids) if uses[name.casefold()] > 1),
        *(
            f"{piece.id} depends on {other}, which is not in the plan."
            for piece in pieces
            for other in piece.depends_on
            if other not in ids and other not in finished
        ),
    ]
    if cycle := find_cycle({piece.id: piece.depends_on for piece in pieces}):
        faults.append(f"These depend on each other in a cycle: {' -> '.join(cycle)}.")
    served = {name for piece in pieces for name in piece.user_stories}
    return faults + [f"Nothing covers the user story {name}." for name in wanted if name not in served]


def piece_faults(piece: Piece) -> list[str]:
    needed = {"title": piece.title, "acceptance criteria": piece.criteria, "files to change": piece.paths}
    return [
        *(f"{piece.id} has no {name}." for name, value in needed.items() if not value),
        *(f"{piece.id} names {path}, where no agent may write." for path in piece.paths if _is_out_of_reach(path)),
    ]


def story_faults(story: StorySpec, kind: str) -> list[str]:
    """The part of the validation checklist that needs no judgement."""
    faults = piece_faults(story)
    if story.executor == story.quality_gate:
        faults.append(f"{story.id} has @{story.executor} as both executor and quality gate.")
    if needs_tests(story, kind) and not story.tests:
        faults.append(f"{story.id} changes code, and names no test file.")
    if kind == "bug_fix" and story.size != "small":
        faults.append(f"{story.id} is a bug fix, which is one task: its size has to be small.")
    if kind == "bug_fix" and story.tests and not any(map(is_test, story.tests)):
        faults.append(f"{story.id} needs a test file of its own, apart from the code, to reproduce the bug in.")
    return faults


def needs_tests(story: StoryDraft, kind: str) -> bool:
    """A refactoring is proven by the tests that there are."""
    return story.type in TESTED and kind != "refactoring" and any(map(is_code, story.files))


def _is_id(name: str) -> bool:
    return len(name) <= 20 and bool(ID.fullmatch(name))


def _is_out_of_reach(path: str) -> bool:
    parts = PurePosixPath(path).parts
    return not parts or parts[0] in {"/", "~", ".dera-core"} or bool({"..", ".git"} & set(parts))
