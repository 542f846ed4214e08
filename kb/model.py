"""The embedding model. It is fetched on first use, and everything works without it, on keywords alone."""

import time
from pathlib import Path

from django.conf import settings

from kb.sidecars import Sidecar

RETRY_SECONDS = 600  # After a failed download, no command waits for the network again this soon.

searcher = Sidecar("kb.sidecars.searcher")


def name() -> str:
    return "" if settings.KB_MODEL.lower() == "none" else str(settings.KB_MODEL)


def ready(*, wait: bool) -> bool:
    """Without `wait`, loading is only begun."""
    if not name() or fault():
        return False
    while (state := searcher("load", name())) == "loading" and wait:
        time.sleep(0.02)
    if state not in {"loading", "ready"}:
        _failure().write_text(f"{name()}\n{state}")
    return bool(state == "ready")


def embed(texts: list[str], *, wait: bool) -> list[bytes] | None:
    return searcher("embed", texts) if ready(wait=wait) else None


def fault() -> str:
    """Why the model could not be loaded, if that was tried a short while ago."""
    try:
        model, _, reason = _failure().read_text().partition("\n")
        return reason if model == name() and time.time() - _failure().stat().st_mtime < RETRY_SECONDS else ""
    except FileNotFoundError:
        return ""


def try_again() -> None:
    _failure().unlink(missing_ok=True)


def _failure() -> Path:
    return Path(settings.DERA_HOME / "data/model-failure")
