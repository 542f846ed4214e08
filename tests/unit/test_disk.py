"""The disk never really fills here: it only reports less room."""

import os
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from orchestration import disk, retention
from orchestration.activity import Activity
from orchestration.engine.reconcile import reconcile
from orchestration.git.pool import borrow
from orchestration.models import LIVE, Attempt, Output, Session
from sdd.models import Status
from tests.support.factories import AttemptFactory, TaskFactory
from tests.support.world import World


@pytest.fixture
def leave_free(monkeypatch, settings, tmp_path):
    settings.DERA_HOME = tmp_path / "root"

    def leave(gb, files=10**6):
        blocks = int(gb * 1000)
        answer = os.statvfs_result((10**6, 10**6, 10**6, blocks, blocks, 10**6, files, files, 0, 255))
        monkeypatch.setattr(os, "statvfs", lambda path: answer)

    leave(100)
    return leave


def age(path, days):
    os.utime(path, (then := time.time() - days * retention.DAY, then))


@pytest.mark.parametrize("short", [{"gb": 1}, {"gb": 100, "files": 5}], ids=["bytes", "files"])
def test_nothing_starts_on_a_full_disk_and_the_run_says_why_and_resumes_alone(db, leave_free, short):
    task = TaskFactory()
    leave_free(**short)
    reconcile()
    leave_free(2.1)
    reconcile()
    session = Session.objects.get()
    assert (session.status, Attempt.objects.count()) == ("running", 0)
    assert Activity([task]).why(task) == "waits for room on the disk"
    assert "goes on by itself at 2.2 GB" in session.events.get().message

    leave_free(3)
    reconcile()
    assert Attempt.objects.filter(LIVE, task=task).exists()
    assert not disk.is_held(session)


def test_a_run_that_still_has_an_agent_at_work_resumes_too(db, leave_free):
    busy = AttemptFactory()
    TaskFactory(story=busy.story)
    leave_free(1)
    assert not disk.admits(busy.session)
    leave_free(3)
    reconcile()
    assert Attempt.objects.filter(LIVE).count() == 2


@pytest.mark.parametrize("why", ["age", "pressure"])
def test_worktrees_are_reclaimed_and_unlanded_work_never_is(db, leave_free, tmp_path, why):
    waiting = TaskFactory(status=Status.BLOCKED)
    cancelled = TaskFactory(story=waiting.story, status=Status.CANCELLED)
    clone, world = waiting.story.epic.session.clone, World(tmp_path)
    clone.fetch(world.repo, head := world.commit())
    trees = {}
    for kind, owner in {"waiting": waiting.pk, "cancelled": cancelled.pk, "busy": 0}.items():
        with borrow(clone, kind, f"task-{owner}") as trees[kind]:
            trees[kind].reset(head)
            trees[kind].begin_editing(kind, head)
            (trees[kind].path / "work.py").write_text(kind)
            (trees[kind].path / "link").symlink_to(world.repo)
    for folder in ("cache/uv", "aside-1"):
        (clone.folder / folder).mkdir(parents=True)
    retention.reclaim()
    assert all(tree.path.exists() for tree in trees.values())

    if why == "age":
        for file in clone.folder.glob("trees/*.json"):
            age(file, 8)
    else:
        leave_free(1)
    with trees["busy"].lock:
        retention.reclaim()

    assert [kind for kind, tree in trees.items() if tree.path.exists()] == ["waiting", "busy"]
    assert clone.read("refs/dera/cancelled", "work.py") == "cancelled"
    assert {path.name for path in clone.folder.iterdir() if path.is_dir()} == {"aside-1", "repo.git", "trees"}
    assert (world.repo / "README.md").exists()
    with borrow(clone, "cancelled") as tree:
        tree.reset(head)
        assert (tree.path / "README.md").exists()


def test_old_logs_and_the_output_of_runs_that_ended_long_ago_are_removed(db, leave_free, settings, monkeypatch):
    attempts = [AttemptFactory() for _ in range(3)]
    for attempt, days in zip(attempts, [31, 29, None], strict=True):
        Output.objects.bulk_create(Output(attempt=attempt, entries=[["output", "said"]], size=5) for _ in range(2))
        Session.objects.filter(pk=attempt.session_id).update(ended_at=days and timezone.now() - timedelta(days))
    store = "agents/codex/store/sessions"
    files = {"logs/web.old": 31, "logs/worker.log": 0, f"{store}/old.jsonl": 31, f"{store}/new.jsonl": 29}
    for name, days in (files | {"elsewhere/mine.jsonl": 31}).items():
        (file := settings.DERA_HOME / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text("first last")
        age(file, days)
    (settings.DERA_HOME / store / "link").symlink_to(settings.DERA_HOME / "elsewhere")
    monkeypatch.setattr(retention, "LONGEST_LOG", 4)

    retention.reclaim()

    assert [[str(batch) for batch in attempt.output.all()] for attempt in attempts] == [
        ["[log] This output was removed after 30 days (`disk.log_days`)."],
        *[["said", "said"]] * 2,
    ]
    left = {file.name: file.read_text() for file in settings.DERA_HOME.rglob("*") if file.is_file()}
    assert left == {"worker.log": "", "worker.old": "last", "new.jsonl": "first last", "mine.jsonl": "first last"}


def test_reclaiming_asks_nothing_about_projects_that_hold_nothing(db, leave_free, django_assert_max_num_queries):
    AttemptFactory.create_batch(5)
    with django_assert_max_num_queries(2):
        retention.reclaim()
