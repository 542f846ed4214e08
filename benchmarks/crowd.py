"""Rows for a crowded board. It runs inside `dera manage shell`."""

import uuid
from typing import Any

from django.utils import timezone

from orchestration.models import Attempt, Cost, Event, Session
from sdd.models import Task, Verdict
from tests.support.factories import StoryFactory, TaskFactory, VerdictFactory

PHASES = ["develop", "check", "qa", "review", "land"]


def fill(cards: int) -> None:
    """Every column, with verdicts, attempts and costs. The run is paused, so the worker leaves it alone."""

    def place(n: int) -> dict[str, Any]:
        if n % 25 == 0:
            return {"status": "running", "phase": PHASES[n // 25 % 5], "revision": 1}
        if n < cards * 0.6:
            return {"status": "done", "phase": "land", "revision": 1, "checks": "passed"}
        return {"depends_on": [f"T{n - 1}"]}

    story, now = StoryFactory(), timezone.now()
    session = story.epic.session
    Session.objects.update(status="paused")
    tasks = Task.objects.bulk_create(
        TaskFactory.build(
            story=story, key=f"T{n}", title=f"Task {n} of a long plan", description="text " * 300, **place(n)
        )
        for n in range(cards)
    )
    begun = [task for task in tasks if task.revision]
    Verdict.objects.bulk_create(VerdictFactory.build(task=t, gate=gate) for t in begun for gate in ("qa", "review"))
    common = {"session": session, "story": story, "agent": "dev", "started_at": now, "ended_at": now}
    attempts = Attempt.objects.bulk_create(
        Attempt(task=task, phase=phase, stretch=uuid.uuid4(), **common) for task in begun for phase in PHASES
    )
    Cost.objects.bulk_create(Cost(attempt=a, usd=0.1) for a in attempts if a.phase in {"develop", "qa", "review"})
    Event.objects.bulk_create(Event(session=session, task=a.task, kind="task", message="moved") for a in attempts)
