import pytest

from orchestration.engine import control, steering
from orchestration.engine.states import Actor, Refused
from orchestration.models import LIVE, Attempt, Checkpoint, Session
from sdd.models import Phase, Status, Task
from tests.support.factories import AttemptFactory, StoryFactory, TaskFactory

ME = Actor("someone")


def statuses():
    return list(Task.objects.values_list("status", flat=True))


@pytest.fixture
def finished(db):
    task = TaskFactory(status=Status.DONE, commit="b" * 40, story__status=Status.DONE, story__phase=Phase.DELIVER)
    AttemptFactory(task=task, phase=Phase.PREPARE, ended_at=task.updated_at)
    Session.objects.update(status=Session.Status.DONE, pushed=True)
    return Task.objects.get()


@pytest.mark.parametrize("phase", [Phase.CHECK, Phase.QA, Phase.REVIEW, Phase.LAND])
def test_a_message_takes_a_task_back_from_any_gate_without_a_correction(db, phase):
    task = AttemptFactory(task__phase=phase, task__revision=1, task__corrections=3).task
    steering.message(task, ME, "Rename it.")
    assert Task.objects.values_list("phase", "corrections", "guidance").get() == ("fix", 3, "Rename it.")
    assert list(Attempt.objects.values_list("phase", "outcome")) == [(phase, "interrupted"), ("fix", "")]


def test_a_message_about_landed_work_becomes_a_task_and_reopens_the_run(finished):
    added = steering.message(finished, ME, "Rename it.")
    assert "Rename it." in added.objective
    assert statuses() == ["done", "running"]
    assert Session.objects.values_list("status", "push", "ended_at").get() == ("running", True, None)


def test_retry_brings_back_only_the_dependants_that_can_run(db):
    story = StoryFactory()
    first, second = (TaskFactory(story=story, key=key) for key in "AB")
    TaskFactory(story=story, key="C", depends_on=["A"])
    both = TaskFactory(story=story, key="D", depends_on=["A", "B"])
    for task in (first, second):
        steering.cancel(task, ME)
    assert statuses() == ["cancelled", "cancelled", "skipped", "skipped"]
    steering.retry(first, ME)
    assert statuses() == ["pending", "cancelled", "pending", "skipped"]
    with pytest.raises(Refused, match="depends on first: B"):
        steering.retry(both, ME)


def test_nothing_steers_an_aborted_run_or_unlands_a_task(finished):
    for action in (steering.retry, steering.cancel, steering.pause, steering.resume):
        with pytest.raises(Refused):
            action(finished, ME)
    added = steering.message(finished, ME, "More.")
    control.abort(Session.objects.get().pk, ME)
    with pytest.raises(Refused):
        steering.retry(Task.objects.get(pk=added.pk), ME)


def test_ci_failures_share_a_repair_and_cannot_loop(finished):
    def fail(commit):
        return steering.report_ci(Session.objects.get(), ME, commit=commit, name="ci", passed=False, log="boom", url="")

    first = fail("0")
    assert fail("0") == first
    assert fail("1").repair == first.repair
    for commit in "234":
        Attempt.objects.filter(LIVE).delete()
        Task.objects.update(status=Status.DONE)
        fail(commit)
    assert statuses() == ["done"] * 4 + ["blocked"]
    assert "refused by CI after 3 repairs" in Checkpoint.objects.get().reason
