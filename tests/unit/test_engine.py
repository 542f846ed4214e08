import json
import subprocess
import sys
from datetime import timedelta

import pytest
from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from orchestration.bob import exports
from orchestration.engine import answers, chains, control, leases, questions, setbacks
from orchestration.engine.advance import advance
from orchestration.engine.branch import Overtaken, Proof, move_branch
from orchestration.engine.feedback import Feedback
from orchestration.engine.job import Job
from orchestration.engine.reconcile import reconcile
from orchestration.engine.schedule import Candidate, choose
from orchestration.engine.states import Actor, IllegalMove, Refused, locked, move, tell
from orchestration.models import LIVE, Attempt, Checkpoint
from sdd.graph import chain_lengths
from sdd.models import Phase, Status, Story, Task
from tests.support.factories import AttemptFactory, CheckRunFactory, TaskFactory, VerdictFactory


@pytest.fixture
def approved(db):
    task = TaskFactory(status=Status.RUNNING, phase=Phase.LAND, revision=2)
    for gate in (Phase.QA, Phase.REVIEW):
        VerdictFactory(task=task, gate=gate)
    return task


def land(task, old="a" * 40, runs=None, **check):
    runs = [CheckRunFactory(story=task.story, **check)] if runs is None else runs
    proof = Proof("tree", "", {"test": "make test"}, runs)
    move_branch(task.story.epic.session, task.story, old=old, commit="b" * 40, proof=proof, task=task)


def test_a_proven_task_moves_the_branch_once(approved):
    land(approved)
    assert (Story.objects.get().head, Task.objects.get().status) == ("b" * 40, "done")
    with pytest.raises(Overtaken):
        land(approved)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda task: land(task, result="failed"),
        lambda task: land(task, result="no_tests"),
        lambda task: land(task, tree="another tree"),
        lambda task: land(task, command="true"),
        lambda task: land(task, runs=[]),
        lambda task: land(task, old="c" * 40),
        lambda task: (task.verdicts.filter(gate=Phase.REVIEW).delete(), land(task)),
        lambda task: (task.verdicts.update(revision=1), land(task)),
        lambda task: (task.doubts.append(["tests", "key", "A test is gone."]), land(task)),
        lambda task: (VerdictFactory(task=task, passed=False), land(task)),
    ],
)
def test_the_branch_does_not_move_without_the_whole_proof(approved, spoil):
    with pytest.raises((IllegalMove, Overtaken)):
        spoil(approved)
    assert (Story.objects.get().head, Task.objects.get().status) == ("a" * 40, "running")


@pytest.mark.parametrize("option", Checkpoint.Option.values)
def test_no_answer_lands_a_blocked_task(db, option):
    task = TaskFactory(status=Status.RUNNING, phase=Phase.REVIEW, corrections=3)
    setbacks.correct(task.story.epic.session, task, Feedback(gate="QA"))
    checkpoint = Checkpoint.objects.get()
    if option in checkpoint.offered:
        answers.answer(checkpoint, option, by=Actor("someone"))
    else:
        with pytest.raises(Refused):
            answers.answer(checkpoint, option, by=Actor("someone"))
    task.refresh_from_db()
    assert task.status != Status.DONE
    assert task.phase == Phase.FIX


def test_the_first_answer_wins_and_is_about_the_commit_that_was_shown(db):
    task = TaskFactory(status=Status.RUNNING)
    questions.repeated_errors(task.story.epic.session, task, task.phase)
    first, second = Checkpoint.objects.get(), Checkpoint.objects.get()
    with pytest.raises(Refused, match="another commit"):
        answers.answer(first, "skip", by=Actor("first"), commit="c" * 40)
    answers.answer(first, "skip", by=Actor("first"))
    with pytest.raises(Refused, match="already settled by first: skip"):
        answers.answer(second, "abort", by=Actor("second"))


def test_one_live_attempt_for_a_task_and_one_landing_for_a_story(db):
    landing = AttemptFactory(phase=Phase.LAND)
    for rival in ({"task": landing.task}, {"task": TaskFactory(story=landing.story), "phase": Phase.LAND}):
        with pytest.raises(IntegrityError), transaction.atomic():
            AttemptFactory(**rival)


def test_advancing_twice_starts_nothing_twice(db):
    session = TaskFactory().story.epic.session
    advance(session)
    advance(session)
    assert (Attempt.objects.count(), session.events.count()) == (1, 1)


def test_a_runner_whose_lease_expired_is_stopped_and_its_result_dropped(db):
    queued = AttemptFactory()
    with leases.claim(queued.stretch, queued.phase) as (attempt, stop):
        with leases.claim(queued.stretch, queued.phase) as again:
            assert again is None
        Attempt.objects.update(heartbeat_at=timezone.now() - timedelta(hours=1))
        reconcile()
        leases.renew()
        assert stop.is_set()
        job = Job(attempt, stop)
        with pytest.raises(leases.LeaseLost), job.concluding(Attempt.Outcome.PASSED):
            move(job.session, job.task, "", phase=Phase.CHECK)
    assert list(Attempt.objects.values_list("phase", "outcome")) == [("develop", "lost"), ("develop", "")]


def test_a_message_that_nobody_took_is_sent_again(db, monkeypatch):
    queued, sent = AttemptFactory(worker=settings.ROOT_ID), []
    monkeypatch.setattr(chains, "publish", sent.append)
    reconcile(resend_after=timedelta(hours=1))
    reconcile(resend_after=timedelta())
    assert sent == [queued]


def test_a_machine_that_slept_keeps_its_leases(db):
    queued = AttemptFactory()
    with leases.claim(queued.stretch, queued.phase) as (_, stop):
        Attempt.objects.update(heartbeat_at=timezone.now() - timedelta(hours=1))
        leases.renew()
        reconcile()
        assert not stop.is_set()
    assert Attempt.objects.filter(LIVE).get() == queued


def test_a_paused_run_starts_nothing_until_it_is_resumed(db):
    session = AttemptFactory().session
    control.pause(session.pk, Actor("someone"))
    reconcile()
    assert not Attempt.objects.filter(LIVE).exists()
    control.resume(session.pk, Actor("someone"))
    assert Attempt.objects.filter(LIVE).count() == 1


@given(st.data(), st.integers(1, 12), st.integers(1, 4))
def test_any_graph_runs_to_its_end_within_its_slots_order_and_files(data, size, slots):
    graph = {str(n): [str(d) for d in data.draw(st.sets(st.integers(0, n - 1)))] if n else [] for n in range(size)}
    files = {key: data.draw(st.lists(st.sampled_from(["a", "b", "d/", "d/x"]), max_size=2)) for key in graph}
    ranks = chain_lengths(graph)
    tasks = {
        int(k): Candidate(
            int(k), k, "pending", "develop", 0, ranks[k], 0, graph[k], files[k], [], None, timezone.now(), False
        )
        for k in graph
    }
    live = set()
    while tasks:
        for task, _ in list(choose(list(tasks.values()), live, slots, timezone.now())):
            assert not {int(key) for key in task.depends_on} & set(tasks)
            tasks[task.pk] = task._replace(status="running")
            live.add(task.pk)
        phases = [tasks[pk].phase for pk in live]
        assert phases.count("develop") <= slots
        assert phases.count("land") <= 1
        held = [name[0] for task in tasks.values() if task.status == "running" for name in {f[0] for f in task.files}]
        assert len(held) == len(set(held))
        live.remove(ended := data.draw(st.sampled_from(sorted(live))))
        if (task := tasks.pop(ended)).phase == "develop":
            tasks[ended] = task._replace(phase="land", revision=1)


def test_no_thread_is_at_work_when_a_command_exits():
    """One that is inside a native library then can abort the process."""
    script = """
import atexit, threading, django
atexit.register(lambda: print(threading.active_count()))
django.setup()
from orchestration.announce import announce
announce()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"


def test_an_answer_that_comes_just_before_the_timeout_keeps_the_run_going(db, monkeypatch):
    task = TaskFactory(status=Status.RUNNING, phase=Phase.FIX)
    session = task.story.epic.session
    questions.blocked(session, task, Feedback(gate="QA"))
    advance(session)
    Checkpoint.objects.update(pause_at=timezone.now())

    def answered_first(pk):
        answers.answer(Checkpoint.objects.get(), "retry", by=Actor("me"))
        return locked(pk)

    monkeypatch.setattr("orchestration.engine.reconcile.locked", answered_first)
    reconcile()
    session.refresh_from_db()
    assert (session.status, Checkpoint.objects.get().answer) == ("running", "retry")


def test_the_timeline_holds_each_event_once_after_a_kill(db, settings, tmp_path):
    settings.DERA_HOME, session = tmp_path, TaskFactory().story.epic.session
    timeline = tmp_path / exports.TIMELINE
    tell(session, "note", "one")
    exports.Exporter().refresh()
    tell(session, "note", "two")
    timeline.write_text(timeline.read_text() + '{"message": "two"}\n{"mess')
    exports.Exporter().refresh()
    assert [json.loads(line)["message"] for line in timeline.read_text().splitlines()] == ["one", "two"]
