"""Reproduce, develop, fix and repair: the executor edits a worktree, and Dera commits what it leaves."""

from typing import Any

from orchestration.agent_run import AgentRun
from orchestration.agents.protocol import Failure
from orchestration.agents.replies import question_in
from orchestration.config import is_setting
from orchestration.engine import questions
from orchestration.engine.feedback import Feedback
from orchestration.engine.handover import handing_on, take_over
from orchestration.engine.job import Job, PhaseError
from orchestration.engine.states import move, tell
from orchestration.models import Attempt
from orchestration.phases import reproduce
from orchestration.phases.stacking import ground, moved
from orchestration.workplace import workplace
from sdd.models import Phase, Status, Task
from sdd.text import printable

NOTES_CHARACTERS = 2000
FRESH_START = {Failure.CONVERSATION_LOST, Failure.CONTEXT_TOO_LONG}


def run(job: Job) -> None:
    task, clone = job.task, job.clone
    if task.by_hand and job.phase == Phase.DEVELOP:
        ground(job)  # Nobody is asked to do it ahead of its turn.
        with job.concluding(Attempt.Outcome.WAITING):
            questions.by_hand(job.session, task)
        return
    with handing_on(job), workplace(job) as worktree:
        base, start, conflicts, resumed = starting_point(job)
        agent = AgentRun(job, worktree, start, base=base)
        context: dict[str, Any] = {
            "feedback": Feedback(**task.feedback) if task.feedback else None,
            "interrupted": resumed and bool(clone.changes(task.commit or base, start)),
            "conflicts": conflicts,
            "landed": _landed(job),
            "kind": job.session.request.kind if job.session.is_bobs and job.story.key else "",
        }
        worktree.begin_editing(task.work_ref, base)
        try:
            try:
                reply = agent(resume=(resume := task.conversation), **context)
            except PhaseError as error:
                if not resume or error.failure not in FRESH_START:
                    raise
                reply = agent(**context)
        finally:
            commit = worktree.save()

    if question := question_in(reply.text):
        with job.concluding(Attempt.Outcome.WAITING):
            questions.from_agent(job.session, task, question)
        return
    fields, discarded = revision(job, base, commit)
    if not task.notes or job.phase == Phase.DEVELOP:
        fields["notes"] = printable(reply.text).strip()[-NOTES_CHARACTERS:]
    if job.phase == Phase.REPRODUCE:
        reproduce.conclude(job, fields)
        return
    with job.concluding(Attempt.Outcome.PASSED):
        if discarded:
            tell(job.session, "note", f"edits to the plan or to Dera's settings were discarded: {discarded}", task)
        move(job.session, task, f"{job.phase} finished", phase=Phase.CHECK, **fields)


def revision(job: Job, base: str, commit: str) -> tuple[dict[str, Any], str]:
    """The task's fields once these edits are its next revision, and the files whose edits do not count."""
    task, clone, protected = job.task, job.clone, _protected(job)
    carried = clone.changes(clone.common_base(base, task.carries), task.carries) if task.carries else []
    changes = [change for change in clone.changes(base, commit) if change.path not in {c.path for c in carried}]
    if discarded := [c for c in changes if c.path in protected or is_setting(c.path)]:
        commit = clone.commit(clone.without(commit, discarded), base, "Work in progress")
    added, removed = clone.size(base, commit)
    fields = {"revision": task.revision + 1, "base": base, "commit": commit, "exempt": False, "checks": ""}
    if task.commit and base != task.base:
        fields["clashes"] = [*task.clashes, [task.base, task.commit, base]]
    return fields | {"added": added, "removed": removed}, printable(", ".join(change.path for change in discarded))


def starting_point(job: Job) -> tuple[str, str, str, bool]:
    """The base, the commit to edit, git's account of the conflicts in it, and whether it holds unfinished edits."""
    task, clone = job.task, job.clone
    take_over(job)
    if saved := clone.git.resolve(f"refs/dera/{task.work_ref}"):
        return clone.git.resolve(f"{saved}^"), saved, "", True
    if task.commit and task.phase != Phase.REPAIR and not task.carries:
        return task.base, task.commit, "", False
    head = job.story.head if job.phase == Phase.ATTACH else ground(job)[0]
    if not task.commit or task.base == head:
        return head, task.commit or head, "", False
    merge = moved(job, task, head)
    return head, clone.commit(merge.tree, head, "Merged for repair"), merge.messages, False


def _landed(job: Job) -> list[Task]:
    """The tasks that this one builds on; for a repair, those that it may have clashed with."""
    done = job.story.tasks.filter(status=Status.DONE)
    if job.phase == Phase.REPAIR:
        began = job.task.attempts.earliest("pk").published_at
        return list(done.filter(attempts__phase=Phase.LAND, attempts__ended_at__gte=began).distinct())
    return list(
        job.story.tasks.filter(key__in=job.task.depends_on).exclude(status__in=[Status.SKIPPED, Status.CANCELLED])
    )


def _protected(job: Job) -> set[str]:
    story = job.session.trunk
    if job.session.is_bobs:  # The project's own documents, such as its architecture, are any task's to keep true.
        return set(
            story.epic.documents.filter(path__startswith=f"{job.session.request.folder}/").values_list(
                "path", flat=True
            )
        )
    return {*story.plan_files, *(path for path in story.documents.values() if path not in job.task.files)}
