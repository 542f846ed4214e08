"""Who may listen, and from where."""

import re
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user

from dashboard import access
from dashboard.models import Scope


def may_listen(authorization: str, session_key: str | None) -> bool:
    """Read afresh each time, so that revoking a token or signing out also ends a stream."""
    if authorization:
        caller = access.from_header(authorization)
    else:
        request: Any = SimpleNamespace(session=import_module(settings.SESSION_ENGINE).SessionStore(session_key))
        caller = access.from_user(get_user(request))
    return caller is not None and Scope.READ in caller.scopes


def cursor(text: str | None) -> int | None:
    if text and not re.fullmatch(r"[0-9]{1,18}", text):
        raise ValueError("This takes an event's number.")
    return int(text) if text else None
