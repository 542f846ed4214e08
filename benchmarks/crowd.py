"""Rows for a crowded board, a long epic and a large knowledge base. It runs inside `dera manage shell`."""

import random
import statistics
import time
import uuid
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Any

import numpy as np
from django.db import transaction
from django.utils import timezone

from benchmarks.bob import median_ms
from kb import model
from kb.entries import Fact
from kb.models import Chunk
from orchestration.bob import epic_context
from orchestration.knowledge import service
from orchestration.models import Attempt, Cost, Event, Session
from sdd.models import Project, Story, Task, Verdict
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


def context(stories: int) -> None:
    """From the rows to the text, for the last story. Each has four criteria, six files and long notes."""
    epic, now = StoryFactory().epic, timezone.now()
    made = Story.objects.bulk_create(
        Story(
            epic=epic,
            key=f"S{n}",
            title=f"Story {n} of a long epic",
            executor=["dev", "bulma", "yoko"][n % 3],
            completion=["It does what it should, and a tester can see that."] * 4,
            files=(files := [f"src/part{n % 50}/file{n}_{k}.py" for k in range(6)]),
            changed=files,
            notes="What was done, and why. " * 80,
            joined=True,
            started_at=now,
        )
        for n in range(stories)
    )
    took, size = median_ms(lambda: epic_context.of(made[-1])), epic_context.tokens(epic_context.of(made[-1]))
    print(f"context of a {stories}-story epic, its query included: {took:.1f} ms, {size:,} tokens")


def _sentences(seed: int, length: int) -> Iterator[str]:
    """Of 50,000 words, which are as unevenly common as a language's."""
    words = ["word" + "".join(chr(97 + int(digit)) for digit in str(n)) for n in range(50_000)]
    draw, weights = random.Random(seed), list(accumulate(1 / (rank + 10) for rank in range(len(words))))
    while True:
        yield " ".join(draw.choices(words, cum_weights=weights, k=length))


def texts(count: int) -> None:
    print("\n".join(islice(_sentences(1, 40), count)))


def searches() -> None:
    """The whole of a search, as a door calls it. The entries' vectors are random, and each query's is the model's."""
    project, chunks = Project.objects.get(), list(Chunk.objects.only("pk"))
    vectors = np.random.default_rng(1).standard_normal((len(chunks), 384), np.float32)
    with transaction.atomic():
        for chunk, vector in zip(chunks, vectors / np.linalg.norm(vectors, axis=1, keepdims=True), strict=True):
            Chunk.objects.filter(pk=chunk.pk).update(vector=vector.tobytes(), model=model.name())
    times = []
    for question in islice(_sentences(2, 8), 501):
        started = time.perf_counter()
        assert service.find(project, question, "bench", wait=True).mode == "hybrid"
        times.append(1000 * (time.perf_counter() - started))
    cuts = statistics.quantiles(times[1:], n=20)
    print(f"search: the first {times[0]:.0f} ms, then p50 {cuts[9]:.1f} ms and p95 {cuts[18]:.1f} ms")
    started = time.perf_counter()
    service.add(project, [Fact("Zeppelins need helium.")], source="import", by="bench")
    assert service.find(project, "zeppelin", "bench", wait=True).hits[0].title.startswith("Zeppelins")
    print(f"adding one entry, embedding it and finding it: {1000 * (time.perf_counter() - started):.0f} ms")
