from collections import Counter
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from orchestration.engine import leases, placement
from orchestration.models import LIVE, Attempt, Worker
from sdd.models import Phase
from tests.support.factories import AttemptFactory, SessionFactory, StoryFactory, TaskFactory


def worker(root, slots, **fields):
    return Worker.objects.create(**{"root": root, "slots": slots, "seen_at": timezone.now()} | fields)


def queue(number, phase=Phase.DEVELOP, **session):
    story = StoryFactory(epic=SessionFactory(**{"roams": True} | session).epic)
    return [AttemptFactory(task=TaskFactory(story=story, phase=phase)) for _ in range(number)]


def given(by="worker"):
    placement.assign()
    return Counter(Attempt.objects.filter(LIVE).exclude(worker="").values_list(by, flat=True))


def test_slots_hold_and_a_project_that_came_later_gets_its_share(db):
    worker("a", 1), worker("b", 3)
    early = queue(8)
    assert given() == {"a": 1, "b": 3}
    late = queue(8)
    Attempt.objects.filter(pk__in=[attempt.pk for attempt in early[:3]]).update(ended_at=timezone.now())
    assert given("session") == {early[0].session_id: 2, late[0].session_id: 2}
    assert given() == {"a": 1, "b": 3}


def test_work_goes_only_where_it_can_run(db):
    worker(settings.ROOT_ID, 0), worker("open", 9, confines=False), worker("leaving", 9, draining=True)
    worker("gone", 9, seen_at=timezone.now() - timedelta(hours=1))
    queue(1)
    assert given() == {}
    queue(1, unconfined=True), queue(1, roams=False), queue(1, Phase.PLAN)
    assert given() == {"open": 1, settings.ROOT_ID: 2}


def test_what_was_queued_for_a_worker_that_left_goes_to_another_and_not_back(db):
    worker(settings.ROOT_ID, 1)
    [attempt] = queue(1)
    assert given() == {settings.ROOT_ID: 1}
    Worker.objects.update(draining=True)
    worker("b", 1)
    assert given() == {"b": 1}
    with leases.claim(attempt.stretch, attempt.phase) as claimed:
        assert claimed is None


def test_a_task_that_was_cut_short_waits_for_the_worker_that_has_its_edits(db):
    worker("a", 1), worker("b", 5)
    [busy, attempt] = queue(2)
    Attempt.objects.filter(pk=busy.pk).update(worker="a", token="x")
    Attempt.objects.filter(pk=attempt.pk).update(worker="a", token="y", outcome="lost", ended_at=timezone.now())
    AttemptFactory(task=attempt.task)
    assert given() == {"a": 1}
