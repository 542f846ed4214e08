"""The engine's transitions, under any order of outcomes, crashes and people's actions. No git and no agent runs."""

import threading
import uuid
from contextlib import suppress

from django.db import transaction
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from orchestration.activity import Activity
from orchestration.agents.protocol import Failure
from orchestration.bob import asks, surface
from orchestration.engine import answers, control, leases, reconcile, setbacks, steering
from orchestration.engine.branch import Proof, move_branch
from orchestration.engine.feedback import Feedback
from orchestration.engine.job import Job, PhaseError
from orchestration.engine.states import Actor, Refused, move
from orchestration.models import LIVE, Attempt, Session
from sdd.models import EDITING, FINAL, Epic, Phase, Status
from tests.support.factories import CheckRunFactory, StoryFactory, TaskFactory, VerdictFactory

SOMEONE, SLOTS, Outcome = Actor("someone"), 2, Attempt.Outcome
PICK = st.integers(0, 7)
FATES = ["passed"] * 5 + ["rejected", "clash", "doubted", "error", "logged_out", "lost"]


def work(job, fate):
    """What the phase's own function does once its slow part has ended this way."""
    task, phase = job.attempt.task, job.phase
    if fate in {"error", "logged_out"}:
        return setbacks.fail(job, PhaseError(Failure.CRASH if fate == "error" else Failure.NOT_LOGGED_IN, ""))
    with job.concluding(Outcome.PASSED):
        if phase == Phase.DELIVER:
            Epic.objects.update(delivered=job.story.head)
            job.session.epic.refresh_from_db()
        elif not task:
            move(job.session, job.story, "", phase=Phase.DELIVER)
        elif phase in EDITING:
            move(job.session, task, "", phase=Phase.CHECK, revision=task.revision + 1)
        elif fate == "clash" and phase in {Phase.CHECK, Phase.LAND}:
            setbacks.repair(job.session, task, Feedback(gate="the merge"))
        elif phase == Phase.LAND and (raised := surface.doubts(job.session, task)):
            asks.about_doubts(job.session, task, raised)
        elif phase == Phase.LAND:
            proof = Proof("tree", "", {"test": "make test"}, [CheckRunFactory(story=job.story)])
            move_branch(job.session, job.story, old=job.story.head, commit=uuid.uuid4().hex, proof=proof, task=task)
        else:
            if phase != Phase.CHECK:
                VerdictFactory(task=task, gate=phase, passed=fate != "rejected", reply={"verdict": "approved"})
            if fate == "rejected":
                return setbacks.correct(job.session, task, Feedback(gate=phase))
            doubts = [["tests", uuid.uuid4().hex, ""]] if fate == "doubted" else task.doubts
            following = {Phase.CHECK: Phase.QA, Phase.QA: Phase.REVIEW, Phase.REVIEW: Phase.LAND}[phase]
            move(job.session, task, "", phase=following, doubts=doubts)
    return None


class Engine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.savepoint, self.story, self.held = transaction.savepoint(), StoryFactory(), []
        self.pk = self.story.epic.session.pk

    @property
    def session(self):
        return Session.objects.get(pk=self.pk)

    @initialize(
        graph=st.lists(st.sets(st.integers(0, 2), max_size=2), min_size=1, max_size=4), levels=st.integers(0, 2)
    )
    def plan(self, graph, levels):
        Session.objects.update(configuration=self.session.configuration | {"max_parallel": SLOTS, "look_ahead": levels})
        for number, after in enumerate(graph):
            TaskFactory(story=self.story, key=f"T{number}", depends_on=[f"T{n}" for n in after if n < number])
        control.resume(self.pk, SOMEONE)

    def claim(self):
        for queued in Attempt.objects.filter(LIVE, token=""):
            with leases.claim(queued.stretch, queued.phase) as (attempt, _):
                self.held.append(Job(attempt, threading.Event()))

    @rule(steps=st.lists(st.tuples(PICK, st.sampled_from(FATES)), min_size=1, max_size=6))
    def workers_go_on(self, steps):
        """Those whose leases were taken meanwhile report too."""
        for pick, fate in steps:
            self.claim()
            if self.held and fate == "lost":
                with suppress(leases.LeaseLost):
                    leases.release(self.held[pick % len(self.held)].attempt, Outcome.LOST)
                reconcile.reconcile()
            elif self.held:
                with suppress(leases.LeaseLost):
                    work(self.held.pop(pick % len(self.held)), fate)

    @rule(pick=PICK, option=PICK)
    def a_person_answers(self, pick, option):
        if asked := list(self.session.checkpoints.filter(answer="")):
            offered = list(asked[pick % len(asked)].offered)
            answers.answer(asked[pick % len(asked)], offered[option % len(offered)], by=SOMEONE, comment="So.")

    @rule(pick=PICK, action=PICK)
    def a_person_steers(self, pick, action):
        tasks = list(self.session.tasks)
        task = tasks[pick % len(tasks)]
        if offered := steering.offered(task, self.session):
            name = offered[action % len(offered)]
            try:
                getattr(steering, name)(task, SOMEONE, *["Change it."] * (name == "message"))
            except Refused as refusal:
                assert "what it depends on first" in str(refusal), "an action that is offered works"

    @rule(act=st.sampled_from([control.pause, control.resume, control.resume]))
    def a_person_pauses_or_resumes(self, act):
        act(self.pk, SOMEONE)

    @invariant()
    def done_is_proven_and_lands_once(self):
        session = self.session
        done = session.tasks.filter(status=Status.DONE)
        assert session.events.filter(kind="branch").count() == len(done)
        for task in done:
            latest = dict(task.verdicts.filter(revision=task.revision).values_list("gate", "passed"))
            assert latest == {Phase.QA: True, Phase.REVIEW: True}
            assert not surface.doubts(session, task)
            assert not session.tasks.filter(
                key__in=task.depends_on, status=Status.DONE, updated_at__gt=task.updated_at
            ).exclude(events__message__contains="taken up again")
        assert session.status != Session.Status.DONE or not session.tasks.exclude(status=Status.DONE).filter(
            optional=False
        )

    @invariant()
    def limits_hold(self):
        live = list(Attempt.objects.filter(LIVE).exclude(task=None).values_list("phase", "task__status"))
        assert sum(phase != Phase.LAND for phase, _ in live) <= SLOTS
        assert {status for _, status in live} <= {Status.RUNNING}
        assert all(task.corrections <= task.correction_limit for task in self.session.tasks)

    @invariant()
    def whatever_waits_says_why_and_has_a_way_out(self):
        session = self.session
        tasks = list(session.tasks.exclude(status__in=FINAL))
        activity, asked = Activity(tasks), set(session.checkpoints.filter(answer="").values_list("key", flat=True))
        assert all(activity.of(task) and steering.offered(task, session) for task in tasks)
        assert {work.waits_for for work in [*tasks, session.trunk]} - {""} == asked
        assert session.status != Session.Status.WAITING or asked or any(t.status == Status.PAUSED for t in tasks)

    def teardown(self):
        """From any state, goodwill brings the run to its end."""
        try:
            for _ in range(100):
                if self.session.status not in Session.UNFINISHED:
                    return
                control.resume(self.pk, SOMEONE)
                for task in self.session.tasks.filter(status=Status.PAUSED):
                    steering.resume(task, SOMEONE)
                self.a_person_answers(0, 0)
                self.workers_go_on([(0, "passed")] * 10)
            raise AssertionError("The run is stuck.")
        finally:
            transaction.savepoint_rollback(self.savepoint)


def test_the_engine_keeps_its_promises_in_any_order_of_events(db, request):
    quick = {"max_examples": 20, "phases": ["generate"]}  # Shrinking a failure takes minutes.
    chosen = {"max_examples": 600} if request.config.option.sweep else quick
    run_state_machine_as_test(Engine, settings=settings(stateful_step_count=15, **chosen))
