"""A long history of finished runs, and what the server does on it. It runs inside `dera manage shell`, on SQLite."""

import json
import re
import time
import uuid
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.contrib.auth.models import User
from django.db import connection, models, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from benchmarks.crowd import PHASES
from dashboard.api.urls import router
from dashboard.views.board import TABS
from kb import library
from kb.models import Library
from orchestration import caps, disk, retention
from orchestration.bob import cleanup, estimate
from orchestration.bob.exports import Exporter
from orchestration.config import Disk
from orchestration.engine import reconcile
from orchestration.knowledge import scribe
from orchestration.knowledge.keeper import Keeper
from orchestration.models import Attempt, Checkpoint, Cost, Event, Notifier, Output, Session, last_event
from orchestration.notices import herald
from sdd.models import CheckRun, Epic, Project, Story, Task, Verdict
from tests.support.factories import (
    CheckRunFactory,
    EpicFactory,
    SessionFactory,
    StoryFactory,
    TaskFactory,
    VerdictFactory,
)

TASKS_IN_A_RUN, HOURS_APART = 50, 8
KINDS = ["task", "agent_started", "agent_ended", "task"]  # of each attempt's events
COPIED: list[Any] = [Epic, Session, Story, Task, Attempt, Cost, Output, Verdict, CheckRun, Checkpoint, Event]


def fill(projects: int, tasks: int) -> None:
    """The projects take turns, and the current folder is the first. Exports, clean-up and the scribe are up to date."""
    runs, now = tasks // TASKS_IN_A_RUN, timezone.now()
    with transaction.atomic():
        made = [Project.at(Path.cwd() if n == 0 else Path.cwd().with_name(f"project-{n}")) for n in range(projects)]
        _finished_run(made[0], runs)
        _repeat(runs, projects)
        Session.objects.filter(ended_at__lt=now - cleanup.IDLE).update(archived=True)
        Output.objects.filter(attempt__session__ended_at__lt=now - timedelta(Disk().log_days)).update(size=0)
        for project in made:
            library.of(project)
        Library.objects.update(cursor=last_event())
    (settings.DERA_HOME / "timeline").mkdir()
    (settings.DERA_HOME / "timeline/cursor").write_text(f"{last_event()} 0")


def _finished_run(project: Project, runs: int) -> None:
    now = timezone.now()
    session = SessionFactory(epic=EpicFactory(project=project), status="done", ended_at=now)
    story = StoryFactory(epic=session.epic, status="done")
    landed = {"status": "done", "phase": "land", "revision": 1, "checks": "passed", "description": "text " * 300}
    for n in range(TASKS_IN_A_RUN):
        task = TaskFactory(story=story, key=f"T{n}", title=f"Task {n} of a past run", **landed)
        CheckRunFactory(story=story, task=task, output="ok\n" * 50)
        for phase in PHASES:
            times = {"started_at": now, "ended_at": now, "outcome": "passed", "token": "spent"}
            attempt = Attempt.objects.create(
                session=session, story=story, task=task, phase=phase, agent="dev", stretch=uuid.uuid4(), **times
            )
            if phase in {"develop", "qa", "review"}:
                Cost.objects.create(attempt=attempt, agent="dev", usd=0.01, seconds=10)
                Output.objects.create(attempt=attempt, entries=[["message", "words " * 30]], size=180)
            if phase in {"qa", "review"}:
                VerdictFactory(task=task, gate=phase)
            data = {"status": "running", "phase": phase, "story": str(story.pk), "executor": "dev"}
            told = (Event(session=session, task=task, kind=kind, message=f"T{n}: {phase}", data=data) for kind in KINDS)
            Event.objects.bulk_create(told)
    wording = {"reason": "Go on?", "suggestion": "Go.", "facts": {}}
    answered = {"answer": "go", "answered_by": "someone", "answered_at": now}
    session.checkpoints.create(story=story, kind="go", key="go", wording=wording, options=[["go", "Go"]], **answered)
    session.events.create(kind="decision", message="go", actor="someone", data={"decision": "go", "commit": story.head})
    for model in COPIED:
        dates = [field.name for field in model._meta.concrete_fields if isinstance(field, models.DateTimeField)]
        ago = timedelta(hours=runs * HOURS_APART)
        model.objects.update(**{name: models.F(name) - ago for name in dates})


def _repeat(runs: int, projects: int) -> None:
    """Copies of the one run, made by the database, since a million model instances would take minutes."""
    sizes = {model: model.objects.count() for model in COPIED}

    def value(field: Any) -> str:
        if field.related_model is Project:
            return f"1 + n % {projects}"
        if size := sizes.get(field.model if field.primary_key else field.related_model):
            return f'"{field.column}" + n * {size}'
        if isinstance(field, models.DateTimeField):
            return f"""datetime("{field.column}", (n * {HOURS_APART}) || ' hours')"""
        return "lower(hex(randomblob(16)))" if isinstance(field, models.UUIDField) else f'"{field.column}"'

    with connection.cursor() as cursor:
        for model in COPIED:
            table, fields = model._meta.db_table, model._meta.concrete_fields
            columns = ", ".join(f'"{field.column}"' for field in fields)
            cursor.execute(
                f"WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n + 1 < {runs}) "
                f"INSERT INTO {table} ({columns}) SELECT {', '.join(map(value, fields))} FROM copies CROSS JOIN {table}"
            )


def measure() -> None:
    """Prints JSON: for each piece of work on the latest run, the least of three CPU times, and its queries."""
    found = {}
    for name, work in (pages() | chores()).items():
        times = []
        for _ in range(3):
            connection.queries_log.clear()
            with CaptureQueriesContext(connection) as queries:
                started = time.process_time()
                work()
                times.append(time.process_time() - started)
        found[name] = [min(times), len(queries)]
    print(json.dumps(found))


def pages() -> dict[str, Callable[[], object]]:
    client, session = Client(SERVER_NAME="localhost"), Session.objects.latest("pk")
    client.force_login(User.objects.get_or_create(username="bench", is_staff=True, is_superuser=True)[0])
    task, asked, run = session.tasks.latest("added").pk, session.checkpoints.latest("pk").pk, session.pk
    project, epic = session.epic.project_id, session.epic_id
    lists = [reverse(f"admin:{m._meta.app_label}_{m._meta.model_name}_changelist") for m in _registered()]
    filtered = [f"{name}/?session={run}" for name in ("tasks", "events", "verdicts", "check-runs")]
    filtered += [f"tasks/?project={project}", "tasks/?status=done", "tasks/?search=Tarefa", "events/?kind=task"]
    filtered += [f"events/?session={run}&kind=task", f"sessions/{run}/report/", f"tasks/{task}/diff/"]
    paths = [
        *("/", f"/?run={run}", f"/?project={project}", "/?q=Tarefa", "/inbox/", "/start/", "/request/", "/knowledge/"),
        *(f"/epics/{epic}/", f"/epics/{epic}/?report", "/api/bob/status"),
        *(f"/api/v1/{path}" for path in [*(f"{name}/" for name, *_ in router.registry), *filtered]),
        *("/admin/", *lists, "/admin/sdd/task/?q=Tarefa", "/admin/sdd/task/?status__exact=done"),
        *("/admin/orchestration/attempt/?phase__exact=qa", f"/admin/orchestration/checkpoint/{asked}/change/"),
    ]

    def get(path: str, part: str = "") -> None:
        assert client.get(path, headers={"HX-Target": part}, follow=True).status_code == 200, path

    return {re.sub(r"\b\d+", "N", path): partial(get, path) for path in paths} | {
        f"task panel: {tab}": partial(get, f"/?task={task}&tab={tab}", "panel") for tab in TABS
    }


def _registered() -> list[Any]:
    reverse("home")  # Loading the URLs registers them.
    return list(admin.site._registry)


def chores() -> dict[str, Callable[[], object]]:
    """What the worker does at rest, and for each agent run."""
    attempt, keeper = Attempt.objects.exclude(task=None).latest("pk"), Keeper()
    session, quiet = attempt.session, Project.objects.create(name="new", path=f"/{uuid.uuid4()}")
    job: Any = SimpleNamespace(config=session.config, attempt=attempt, session=session)

    def notices() -> None:
        with transaction.atomic():  # A notifier that has had no news since the history began.
            Notifier.objects.create(name="bench", cursor=0)
            herald.due()
            transaction.set_rollback(True)

    def learn() -> None:
        Library.objects.filter(project=quiet).update(cursor=0)
        scribe.catch_up(quiet)

    return {
        "worker: reconcile": reconcile.reconcile,
        "worker: disk.held": partial(disk.is_held, session),
        "worker: exports": lambda: Exporter().refresh(),
        "worker: clean-up": cleanup.run,
        "worker: retention": retention.reclaim,
        "worker: herald.due": notices,
        "worker: caps.meters": lambda: [meter.used for meter in caps.meters(job, "dev")],
        "worker: estimate": partial(estimate.prices, session.epic.project_id),
        "worker: keeper": keeper.tend,
        "worker: the scribe, for a new project": learn,
    }
