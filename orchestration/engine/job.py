"""A claimed attempt, as the phase that runs it sees it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from itertools import chain

from orchestration.engine import chains, leases
from orchestration.engine.advance import advance
from orchestration.engine.states import locked
from orchestration.git.checkout import Checkout
from orchestration.models import Attempt, Session
from orchestration.process import environment
from sdd.models import EDITING, Phase, Status, Story, Task

WITHOUT_A_RESULT = {Attempt.Outcome.ERROR, Attempt.Outcome.INTERRUPTED, Attempt.Outcome.OVERTAKEN}


class Interrupted(Exception):
    """The worker is shutting down, or the attempt was taken from it."""


class PhaseError(Exception):
    """The phase could not do its work, which says nothing about the work itself."""

    def __init__(self, failure: str, detail: str, retry_at: datetime | None = None, adapter: str = "") -> None:
        self.failure, self.detail, self.retry_at, self.adapter = failure, detail[-2000:], retry_at, adapter
        super().__init__(f"{failure.replace('_', ' ')}: {self.detail}")


class Job:
    def __init__(self, attempt: Attempt, stop: threading.Event) -> None:
        self.attempt, self.stop = attempt, stop
        self.session, self.story, self.phase = attempt.session, attempt.story, attempt.phase
        self.clone, self.config = self.session.clone, self.session.config
        self.chain_goes_on = False
        # The story whose branch this would move, and whose check results it is therefore held to.
        self.branch = self.session.trunk if self.phase in {Phase.JOIN, Phase.PUSH} else self.story
        self.search_path = environment.own_path() if self.session.is_away else self.session.search_path

    @cached_property
    def checkout(self) -> Checkout:
        return Checkout(self.clone.stand_in(self.story.head)) if self.session.is_away else self.session.checkout

    def gather(self) -> None:
        """Fetch the commits that it builds on, wherever they were made."""
        if self.session.roams and self.checkout:
            task = self.attempt.task
            own = [task.base, task.commit, task.carries, *chain(*task.clashes)] if task else []
            self.clone.need(self.story.base, self.story.head, self.branch.head, *own)

    @property
    def task(self) -> Task:
        assert self.attempt.task, f"{self.phase} is a story's phase"
        return self.attempt.task

    @property
    def work(self) -> Task | Story:
        return self.attempt.task or self.story

    @property
    def seconds(self) -> float:
        """How long its agent may run."""
        timeouts, phase = self.config.timeouts, Phase.DEVELOPMENT if self.phase in EDITING else self.phase
        cycle: dict[str, float] = timeouts.model_dump() | {Phase.REDRAFT: timeouts.validation}
        return cycle[phase] if self.story.key and phase in cycle else self.config.limits.agent_seconds

    @contextmanager
    def concluding(self, outcome: Attempt.Outcome, failure: str = "") -> Iterator[None]:
        """End the attempt, apply its result and start what follows, in one transaction, if the lease still holds."""
        attempt = self.attempt
        if self.session.roams and self.clone.unshared and outcome not in WITHOUT_A_RESULT:
            self.clone.share()  # No row names a commit that other machines cannot fetch.
        with locked(attempt.session_id) as self.session:
            leases.release(attempt, outcome, failure)
            for story in {id(each): each for each in (self.story, self.branch)}.values():
                story.refresh_from_db()
            yield
            task = attempt.task
            goes_on = bool(task and task.status == Status.RUNNING and task.phase == chains.FOLLOWS.get(self.phase))
            if goes_on and (attempt.ahead or self.phase == Phase.CHECK) and self.session.look_ahead:
                goes_on = False  # Its dependants may start now, or it may have to be parked.
            if goes_on:
                place = {"session": self.session, "story": self.story, "task": task}
                Attempt.objects.create(**place, phase=self.task.phase, stretch=attempt.stretch, worker=attempt.worker)
            elif self.session.status != Session.Status.ABORTED or outcome == Attempt.Outcome.PASSED:
                advance(self.session)
        self.chain_goes_on = goes_on
