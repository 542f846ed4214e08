"""Files under the runtime root for other programs to read. Dera itself goes by its rows alone."""

import json
import os
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml
from django.conf import settings
from django.utils import timezone
from filelock import FileLock

from orchestration.bob import events
from orchestration.bob.status import STALE_AFTER, snapshot
from orchestration.models import Session, last_event

SNAPSHOTS, INDEX = "snapshots", "index.jsonl"
TIMELINE, CURSOR = "timeline/unified-timeline.jsonl", "timeline/cursor"


class Exporter:
    """Writes after any event, and often enough that a live `bob-status.json` never looks stale."""

    def __init__(self) -> None:
        self.event: int | None = None
        self.written: datetime | None = None

    def refresh(self) -> None:
        event, now = last_event(), timezone.now()
        if self.written and event == self.event and now - self.written < STALE_AFTER / 5:
            return
        _replace("dashboard/bob-status.json", json.dumps(snapshot(), indent=2))
        self.event, self.written = event if _export_events() else None, now


def _export_events() -> bool:
    """True once the timeline has caught up."""
    cursor, timeline = _place(CURSOR), _place(TIMELINE)
    with FileLock(cursor.with_suffix(".lock")):
        last, size = map(int, cursor.read_text().split()) if cursor.exists() else (0, 0)
        if not (new := events.after(last)):
            return True
        if timeline.exists() and timeline.stat().st_size > size:  # A kill came between the lines and their cursor.
            os.truncate(timeline, size)
        for session in Session.objects.filter(pk__in={event["session"] for event in new}).select_related("epic"):
            state = _state(session)
            _replace(f"sessions/{session.pk}/session-state.yaml", yaml.safe_dump(state, sort_keys=False))
            ends = [e for e in new if e["session"] == session.pk and e["kind"] == "story" and e["status"] == "done"]
            if ends:
                name = f"run-{session.pk}-event-{ends[-1]['id']}.json"
                _replace(f"{SNAPSHOTS}/{name}", json.dumps(state, indent=2))
                _append(f"{SNAPSHOTS}/{INDEX}", [{"file": name, "run": session.pk, "timestamp": state["last_updated"]}])
        _append(TIMELINE, new)
        _replace(CURSOR, f"{new[-1]['id']} {timeline.stat().st_size}")
    return len(new) < events.PAGE


def _state(session: Session) -> dict[str, Any]:
    return {
        "run": session.pk,
        "title": session.epic.title,
        "branch": session.epic.branch,
        "status": str(session.status),
        "last_updated": timezone.now().isoformat(),
        "stories": list(session.epic.stories.order_by("pk").values("key", "title", "status", "phase", "head")),
        "overrides": {"educational_mode": session.educational},
    }


def _place(name: str) -> Path:
    (settings.DERA_HOME / name.partition("/")[0]).mkdir(mode=0o700, exist_ok=True)
    (file := Path(settings.DERA_HOME / name)).parent.mkdir(exist_ok=True)
    return file


def _replace(name: str, text: str) -> None:
    draft = _place(f"{name}.{os.getpid()}")
    draft.write_text(text, encoding="utf-8")
    draft.replace(settings.DERA_HOME / name)


def _append(name: str, records: list[dict[str, Any]]) -> None:
    with _place(name).open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
