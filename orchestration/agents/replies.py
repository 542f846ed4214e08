"""Answers in JSON that are no verdicts: a planner's result, and any agent's question."""

import json
import re
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from sdd.drafts import Line, Lines, Shape, Word
from sdd.errors import field_faults
from sdd.verdicts import Unreadable

Wanted = TypeVar("Wanted", bound=Shape)


class Question(Shape):
    kind: Annotated[Literal["choice", "access"], Word] = "choice"
    text: Line = Field(min_length=1)
    options: Lines = []


class _Asking(Shape):
    question: Question


class _Strict(GenerateJsonSchema):
    """Strict structured output wants every key required, and takes no defaults or bounds."""

    def field_is_required(self, field: Any, total: bool) -> bool:
        return True

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def str_schema(self, schema: Any) -> dict[str, Any]:
        return {"type": "string"}


@cache
def schema_of(shape: type[Shape]) -> dict[str, Any]:
    return shape.model_json_schema(schema_generator=_Strict)


def parse(reply: str, shape: type[Wanted]) -> Wanted:
    """The last object that starts a line of the reply. Prose, logs and a code fence may surround it."""
    found, _ = _last_object(reply)
    if found is None:
        raise Unreadable("it holds no complete JSON object")
    try:
        return shape.model_validate(found)
    except ValidationError as error:
        raise Unreadable("; ".join(field_faults(error)[:10])) from None


def question_in(reply: str) -> Question | None:
    """An executor asks by ending its text with `{"question": {...}}`."""
    found, end = _last_object(reply)
    with suppress(ValidationError):
        if found and not reply[end:].strip("` \t\r\n"):
            return _Asking.model_validate(found).question
    return None


def _last_object(reply: str) -> tuple[dict[str, Any] | None, int]:
    found, end, decoder = None, 0, json.JSONDecoder()
    for opening in re.finditer(r'^[ \t`]*(?=\{\s*")', reply, re.MULTILINE):
        if opening.start() >= end:
            try:
                found, end = decoder.raw_decode(reply, opening.end())
            except json.JSONDecodeError as error:  # What it holds so far is no answer of its own.
                found, end = None, error.pos
            except RecursionError:
                return None, end
    return found, end
