"""Before any agent is paid for: can the sandbox start, and can the checks prove anything?"""

import re

from django.conf import settings

from orchestration.bob import flow
from orchestration.checks.prove import prove
from orchestration.checks.warming import warming
from orchestration.engine import questions
from orchestration.engine.branch import adopt
from orchestration.engine.job import Job
from orchestration.engine.states import move, tell
from orchestration.knowledge import briefing
from orchestration.models import Attempt
from orchestration.process import sandbox
from orchestration.room import warnings
from sdd.gates import is_test
from sdd.models import CheckRun, Status, Story, Task


def run(job: Job) -> None:
    if job.session.is_confined and (fault := sandbox.prepare(settings.DERA_HOME / "tools")):
        with job.concluding(Attempt.Outcome.WAITING):
            questions.no_sandbox(job.session, job.story, fault)
        return
    head = job.story.head
    briefing.warm_up(job)
    with warming(job):
        proof = prove(job, job.clone.tree(head), head, baseline=True)
    # With no command at all, or a plan that sets out to write tests, only the first task's tree can tell.
    faults = [
        run
        for run in proof.objections(job.story)
        if run.result != CheckRun.Result.NO_TESTS
        or (run.command and not job.session.is_bobs and not _plans_tests(job.story))
    ]
    kept_home = _stays_home(job) if settings.GIT_URL else ""
    if roams := bool(settings.GIT_URL and not kept_home):
        job.clone.unshared.append(head)
        job.clone.share()
    with job.concluding(Attempt.Outcome.WAITING if faults else Attempt.Outcome.PASSED):
        job.session.roams = roams
        job.session.save(update_fields=["roams"])
        if kept_home:
            tell(job.session, "note", f"This project's tasks run on the server alone: {kept_home}.")
        adopt(job.session, job.story, proof)
        for warning in warnings(job):
            tell(job.session, "note", warning)
        for name, tests in job.story.old_failures.items():
            tell(
                job.session, "note", f"These tests of `{name}` already fail, and no task is blamed: {', '.join(tests)}."
            )
        if faults:
            questions.unusable_checks(job.session, job.story, faults)
        else:
            listed = "; ".join(f"{name}: {command}" for name, command in proof.checks.items()) or "none yet"
            move(job.session, job.story, f"Checks: {listed}", phase=flow.first_phase(job.session))


def _stays_home(job: Job) -> str:
    """Why its tasks can run on no other machine, if that is so."""
    clone, head = job.clone, job.story.head
    reasons = {
        "it is a shallow clone": (clone.path / "shallow").exists(),
        "it has submodules": clone.read(head, ".gitmodules") is not None,
        "it uses LFS": "lfs" in job.checkout.filters(job.session.epic.base),
        "`copy_files` never leave it": job.config.copy_files,
    }
    return next((reason for reason, holds in reasons.items() if holds), "")


def _plans_tests(story: Story) -> bool:
    tasks = list(Task.objects.filter(story__epic=story.epic_id, status=Status.PENDING))
    pending = {task.key for task in tasks}
    first = [task for task in tasks if not pending.intersection(task.depends_on)]
    return any(
        any(map(is_test, task.files))
        or (not task.files and task.tests)
        or re.search(r"\b(py)?test", f"{task.title} {task.objective} {task.description}", re.IGNORECASE)
        for task in first
    )
