"""What planning agents are asked to answer with."""

from typing import Annotated, Literal

from pydantic import Field

from orchestration.agents.replies import Question
from sdd.drafts import Kind, Line, Lines, Paths, Piece, Risk, Shape, StoryDraft, Text, Word
from sdd.verdicts import Severity


class Result(Shape):
    question: Question | None = Field(None, description="Null, unless only a person can tell you what you need.")
    tradeoffs: Lines = Field([], description="Each real choice that you made, as: A or B (chose A: why).")


class Classification(Result):
    title: Line = Field("", description="Of the whole work, in a few words.")
    kind: Kind = "new_feature"
    size: Annotated[Literal["small", "medium", "large"], Word] = "medium"
    risk: Risk = "low"
    reason: Line = Field("", description="For this kind, size and risk.")


class Paper(Result):
    document: Text = Field("", description="The whole document, in Markdown.")


class UserStory(Shape):
    id: Line = Field(description="US-01, US-02 and so on.")
    text: Line


class Requirements(Paper):
    user_stories: list[UserStory] = []


class Debt(Shape):
    id: Line = Field(description="TD-01, TD-02 and so on.")
    title: Line
    severity: Annotated[Severity, Word]
    files: Paths = []
    description: Text = ""


class Consolidation(Paper):
    debts: list[Debt] = []


class Stories(Result):
    stories: list[StoryDraft] = []


class Specification(Paper):
    tasks: list[Piece] = []


class Redraft(Shape):
    story: StoryDraft
