"""Handing a task's conversation and worktree to a person. What they leave goes through the checks and both gates."""

import os
import signal
import subprocess
import termios
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

from orchestration import payers
from orchestration.agent_run import AgentRun
from orchestration.engine import answers, leases, release
from orchestration.engine.handover import handing_on
from orchestration.engine.job import Job
from orchestration.engine.states import Actor, Refused, locked, move, note_decision
from orchestration.models import Attempt
from orchestration.phases import execute
from orchestration.room import open_room
from orchestration.workplace import workplace
from sdd.models import FINAL, Phase, Status, Task

TERMINAL = ["TERM", "COLORTERM", "NO_COLOR", "PS1"]


def attach(task: Task, by: Actor) -> bool:
    """Runs in the caller's terminal, under a lease like any agent's. True if the person changed something."""
    with locked(task.story.epic.session.pk) as session:
        task.refresh_from_db()
        if task.role or task.status in FINAL or not task.attempts.exists():
            raise Refused(
                f"{task.key} has no work to take over: it is {'a planning step' if task.role else task.status}."
            )
        if task.attempts.filter(phase=Phase.ATTACH, ended_at=None).exists():
            raise Refused(f"Somebody is attached to {task.key} already.")
        note_decision(session, by, "attach", task)
        leases.take(task.attempts)
        place = {"session": session, "story": task.story, "task": task, "phase": Phase.ATTACH}
        queued = Attempt.objects.create(**place, stretch=uuid.uuid4())
    with leases.claim(str(queued.stretch), Phase.ATTACH) as claimed, _beating():
        if claimed is None:
            raise Refused(f"{task.key} was moved on meanwhile. Try again.")
        try:
            return _hand_over(Job(*claimed), by)
        except leases.LeaseLost:
            raise Refused(
                f"{task.key} was paused or steered meanwhile. Your edits are kept for its executor."
            ) from None


def _hand_over(job: Job, by: Actor) -> bool:
    task = job.task
    job.gather()
    with handing_on(job), workplace(job) as worktree:
        task.refresh_from_db(fields=["conversation"])
        base, start, _, _ = execute.starting_point(job)
        run = AgentRun(job, worktree, start, base=base)
        argv = run.adapter.conversation(task.conversation, run.agent.command, run.agent.model, worktree.path)
        access = run.adapter.access() if job.session.is_confined else None
        # The person's own shell decides who pays for their conversation.
        variables = payers.own_variables(job.session, run.adapter)
        worktree.begin_editing(task.work_ref, base)
        try:
            with (
                open_room(job, worktree) as room,
                room.confined(argv, {}, variables, access) as (wrapped, env),
            ):
                own = {name: value for name, value in env.items() if name not in TERMINAL}
                own |= {name: os.environ[name] for name in TERMINAL if name in os.environ}
                usual = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C belongs to the conversation.
                try:
                    subprocess.run(wrapped, env=own, cwd=worktree.path)
                finally:
                    signal.signal(signal.SIGINT, usual)
                    if os.isatty(0):  # An agent can type into its terminal, and the user's shell would run that.
                        termios.tcflush(0, termios.TCIFLUSH)
        finally:
            commit = worktree.save()
    changed = bool(job.clone.changes(start, commit))
    fields, _ = execute.revision(job, base, commit)
    with job.concluding(Attempt.Outcome.PASSED):
        task.refresh_from_db()
        if changed:
            key = task.waits_for
            answers.settle_own(job.session, task, "attach", by)
            released = {"status": Status.PENDING, "waits_for": "", "blocked_by": "", "errors": 0, "not_before": None}
            move(job.session, task, f"{by} left changes", phase=Phase.CHECK, **released, **fields)
            release.withdraw_if_moot(job.session, key)
    return changed


@contextmanager
def _beating() -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        while not done.wait(1):
            leases.renew()
        connection.close()

    beating = threading.Thread(target=beat)
    beating.start()
    try:
        yield
    finally:
        done.set()
        beating.join()
