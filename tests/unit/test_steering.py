import pytest

from orchestration.engine import answers, control, outside, questions, steering
from orchestration.engine.feedback import Feedback
from orchestration.engine.states import Actor, Refused, tell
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
    Session.objects.update(status=Session.Status.DONE, push="yes", pushed="a" * 40)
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
    assert Session.objects.values_list("status", "push", "ended_at").get() == ("running", "yes", None)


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
        return outside.report_ci(Session.objects.get(), ME, commit=commit, name="ci", passed=False, log="boom", url="")

    first = fail("0")
    assert fail("0") == first
    assert fail("1").repair == first.repair
    for commit in "234":
        Attempt.objects.filter(LIVE).delete()
        Task.objects.update(status=Status.DONE)
        fail(commit)
    assert statuses() == ["done"] * 4 + ["blocked"]
    assert "refused by CI after 3 repairs" in Checkpoint.objects.get().reason


def test_a_failure_that_a_later_commit_has_outdated_is_only_recorded(finished):
    session = Session.objects.get()
    for commit in "ab":
        tell(session, "branch", "", commit=commit)
    outside.report_ci(session, ME, commit="b", name="ci", passed=True, log="", url="")
    assert outside.report_ci(session, ME, commit="a", name="ci", passed=False, log="", url="").repair is None
    assert outside.report_ci(session, ME, commit="a", name="other", passed=False, log="", url="").repair


def test_cancelling_stops_dependants_that_are_at_work_and_withdraws_their_questions(db):
    first = TaskFactory(key="A")
    AttemptFactory(task__story=first.story, task__depends_on=["A"])
    asking = TaskFactory(story=first.story, depends_on=["A"], status=Status.RUNNING)
    questions.repeated_errors(Session.objects.get(), asking, asking.phase)
    steering.cancel(first, ME)
    assert not Attempt.objects.filter(LIVE).exclude(task=None).exists()
    assert Checkpoint.objects.get().answer == "withdrawn"


def test_reopening_a_run_that_waits_for_an_answer_takes_the_right_to_give_one(db):
    landed = TaskFactory(status=Status.DONE, story__phase=Phase.QUALITY_GATE)
    questions.unmet_completion(Session.objects.get(), landed.story, Feedback(gate="QA"))
    with pytest.raises(Refused):
        steering.message(landed, Actor("bot", may_answer=False, is_token=True), "More.")
    assert Checkpoint.objects.get().answer == ""
    steering.message(landed, ME, "More.")
    assert Checkpoint.objects.get().answered_by == "someone"


def test_text_for_tasks_at_a_shared_checkpoint_reaches_them(db):
    story = StoryFactory()
    tasks = TaskFactory.create_batch(2, story=story, status=Status.RUNNING, phase=Phase.CHECK, revision=1)
    for task in tasks:
        questions.no_tests(Session.objects.get(), task, [])
    steering.message(tasks[0], ME, "Add a suite.")
    assert statuses() == ["running", "waiting"]
    answers.answer(Checkpoint.objects.get(), "retry", by=ME, comment="Use pytest.")
    assert list(Task.objects.values_list("guidance", flat=True)) == ["Add a suite.", "Use pytest."]
