"""What git has lately answered about objects, which never change. Each phase of a task asks much the same."""

import hashlib
import re
from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import Any, TypeVar, cast

from cachetools import TTLCache, cached

Method = TypeVar("Method", bound=Callable[..., Any])

OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
CHARACTERS = 2_000_000
SECONDS = 60  # An answer may name an object that no ref holds, and that somebody's `git gc` removes.

_answers: TTLCache[bytes, Any] = TTLCache(CHARACTERS, SECONDS, getsizeof=lambda answer: len(repr(answer)) + 200)
_lock = Lock()


def remembered(revisions: int) -> Callable[[Method], Method]:
    """For a method of a clone that takes this many revisions first. Its callers share the answer, and never change it.

    A ref can move, so a question that names one is always put to git. Errors are not remembered.
    """

    def decorate(method: Method) -> Method:
        def question(clone: Any, *args: Any, **kwargs: Any) -> bytes:
            return hashlib.sha256(ascii([clone.path, method.__name__, args, kwargs]).encode()).digest()

        recall = cached(_answers, key=question, lock=_lock)(method)

        @wraps(method)
        def ask(clone: Any, *args: Any, **kwargs: Any) -> Any:
            by_id = len(args) >= revisions and all(map(OBJECT_ID.fullmatch, args[:revisions]))
            return (recall if by_id else method)(clone, *args, **kwargs)

        return cast(Method, ask)

    return decorate
