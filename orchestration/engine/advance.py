"""From the rows as they stand, to the next work."""

from collections import defaultdict

from django.db import transaction
from django.utils import timezone

from orchestration import disk
from orchestration.bob import asks, cycle, flow
from orchestration.engine import chains, placement, release, schedule, tasklist
from orchestration.engine.placement import WITH_AN_AGENT
from orchestration.engine.states import move, move_session
from orchestration.models import LIVE, Session
from sdd.models import FINAL, Phase, Status, Story, Task
from sdd.progress import all_done, progress_of

ONE_AT_A_TIME = {Phase.JOIN, Phase.PUSH}


def advance(session: Session) -> None:
    """Start all that can start. The caller holds the session's lock; calling it again changes nothing."""
    transaction.on_commit(placement.assign, robust=True)
    while Turn(session).take() or (
        session.yes and session.status in Session.ACTIVE and release.answer_routine(session)
    ):
        pass
    if session.status not in Session.ACTIVE:
        return
    work = (session.epic.stories, session.tasks)
    if session.attempts.filter(LIVE).exists() or any(
        each.filter(status=Status.RUNNING, not_before__gt=timezone.now()).exists() for each in work
    ):
        move_session(session, Session.Status.RUNNING, "The run goes on.")
    elif disk.is_held(session) and not disk.admits(session):
        move_session(session, Session.Status.RUNNING, "The run waits for room on the disk.")
    else:
        move_session(session, Session.Status.WAITING, "Nothing can advance without a person.")


class Turn:
    """One pass over a session's stories."""

    def __init__(self, session: Session) -> None:
        self.session, self.again = session, False
        self.trunk, *self.stories = session.epic.stories.order_by("pk").defer("draft", "notes")
        self.tasks: dict[int, set[int]] = defaultdict(set)  # those with a live attempt, by story
        self.phases: dict[int, set[str]] = defaultdict(set)  # of each story's own live attempts
        self.slots: dict[int, int] = defaultdict(int)
        for story, task, phase in session.attempts.filter(LIVE).values_list("story", "task", "phase"):
            self._count(story, task, phase)

    def take(self) -> bool:
        """True if it moved something on, so that another pass may find more."""
        session, trunk = self.session, self.trunk
        # What has landed is delivered even if the run was paused or aborted a moment later.
        if self._undelivered and Phase.DELIVER not in self.phases[trunk.pk] and trunk.waits_for != Phase.DELIVER:
            self._start(trunk, Phase.DELIVER)
        if session.status not in Session.ACTIVE or not self._awake(trunk):
            return False
        if trunk.phase == Phase.DEVELOPMENT and self.stories:
            cycle.admit(session, trunk, self.stories)
            for story in filter(self._awake, self.stories):
                self._story(story)
        self._trunk(trunk)
        return self.again

    def _trunk(self, trunk: Story) -> None:
        session, own = self.session, self.phases[trunk.pk] - {Phase.DELIVER}
        unpushed = session.push != Session.Push.NO and session.pushed != trunk.head != session.epic.base
        if trunk.phase == Phase.PLANNING:
            if self._tasks(trunk):
                flow.proceed(session, trunk)
                self.again = True
        elif trunk.phase == Phase.DEVELOPMENT:
            ended = self._tasks(trunk)
            if any(story.status not in FINAL for story in self.stories):
                # A repair goes to the pull request at once, and does not wait for the next story.
                if ended and unpushed and session.pushed and all(s.phase != Phase.PUSH for s in self._under_way):
                    self._start(trunk, Phase.PUSH)
            elif ended and not own and trunk.completion and all_done(trunk.tasks.all()):
                self._move(trunk, "Every task has landed; the completion criteria are judged.", Phase.QUALITY_GATE)
            elif ended and not own:
                self._move(trunk, "No task is left to run.", Phase.RECORD if trunk.format else Phase.CATCH_UP)
        elif own:
            return
        elif trunk.phase != Phase.DELIVER:
            self._start(trunk, trunk.phase)
        elif self._undelivered or self.phases[trunk.pk]:
            return
        elif unpushed:
            self._move(trunk, "The branch is to be pushed.", Phase.PUSH)
        else:
            self._finish(trunk)

    def _story(self, story: Story) -> None:
        if story.phase == Phase.DEVELOPMENT:
            if self._tasks(story):
                self._move(story, "Its tasks have landed.", Phase.SELF_HEALING)
        elif story.phase == Phase.CHECKPOINT:
            asks.story_done(self.session, story)
        elif story.phase == Phase.PUSH and self.session.push == Session.Push.NO:
            self._move(story, "Nothing is pushed.", Phase.CHECKPOINT)
        elif not self.phases[story.pk]:
            self._start(story, story.phase)

    def _tasks(self, story: Story) -> bool:
        """Start those that can start. True once none is left."""
        session, live = self.session, self.tasks[story.pk]
        unfinished = list(schedule.order_of(story).tasks.values())
        slots = self._free + self.slots[story.pk]
        for candidate, ahead_of in list(schedule.choose(unfinished, live, slots, timezone.now(), session.look_ahead)):
            if not disk.admits(session):
                break
            task = Task.objects.get(pk=candidate.pk)
            if task.status == Status.PENDING or task.not_before or not set(ahead_of) <= set(task.ahead_of):
                said = f"{task.phase} starts, ahead of {', '.join(ahead_of)}" if ahead_of else f"{task.phase} starts"
                built_on = list(dict.fromkeys([*task.ahead_of, *ahead_of]))
                ahead = {"ahead_of": built_on, "went_ahead": task.went_ahead or bool(ahead_of)}
                move(session, task, said, status=Status.RUNNING, not_before=None, **ahead)
            chains.start(session, story, task, task.phase, ahead=bool(ahead_of))
            self._count(story.pk, task.pk, task.phase)
        if live or Phase.RECORD in self.phases[story.pk]:
            return False
        if unfinished and story.format and not story.key:
            blocked = progress_of(story).blocked
            if blocked and blocked != story.recorded_blocks:
                self._start(story, Phase.RECORD)
        return not unfinished

    def _finish(self, trunk: Story) -> None:
        move(self.session, trunk, f"Delivered on {self.session.epic.branch}.", status=Status.DONE)
        if all_done(self.session.tasks) and all(story.joined or not self.session.is_bobs for story in self.stories):
            move_session(self.session, Session.Status.DONE, "Every task is done.")
        else:
            move_session(self.session, Session.Status.INCOMPLETE, "The run ended with skipped tasks.")

    def _start(self, story: Story, phase: str) -> None:
        taken = phase in ONE_AT_A_TIME and any(phase in phases for phases in self.phases.values())
        if taken or (phase in WITH_AN_AGENT and self._free <= 0):
            return
        if phase == Phase.PUSH and (self._undelivered or tasklist.carriers(self.trunk)):
            return
        if phase != Phase.DELIVER and not disk.admits(self.session):
            return
        chains.start(self.session, story, None, phase)
        self._count(story.pk, None, phase)

    def _move(self, story: Story, message: str, phase: Phase) -> None:
        move(self.session, story, message, phase=phase)
        self.again = True

    def _count(self, story: int, task: int | None, phase: str) -> None:
        if task:
            self.tasks[story].add(task)
        else:
            self.phases[story].add(phase)
        self.slots[story] += phase != Phase.LAND if task else phase in WITH_AN_AGENT

    def _awake(self, story: Story) -> bool:
        if story.status == Status.RUNNING and story.not_before and story.not_before <= timezone.now():
            move(self.session, story, "The usage limit has reset.", not_before=None)
        return story.status == Status.RUNNING and not story.not_before

    @property
    def _free(self) -> int:
        return self.session.config.max_parallel - sum(self.slots.values())

    @property
    def _under_way(self) -> list[Story]:
        return [story for story in self.stories if story.status not in FINAL]

    @property
    def _undelivered(self) -> bool:
        return self.session.epic.delivered != self.trunk.head
