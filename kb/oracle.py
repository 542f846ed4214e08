"""The language model, as this package is given it."""

from typing import Any, Protocol, TypeVar

from sdd.drafts import Shape
from sdd.errors import BadInput

Wanted = TypeVar("Wanted", bound=Shape)


class Unavailable(BadInput):
    """No usable answer can be had just now. The message says why."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem, "")


class Oracle(Protocol):
    def __call__(self, prompt: str, shape: type[Wanted], **context: Any) -> Wanted:
        """The answer to the prompt of that name."""
