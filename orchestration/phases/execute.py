"""Develop, fix and repair: the executor edits a worktree, and Dera commits what it leaves."""

from typing import Any

from orchestration.agent_run import AgentRun, workplace
from orchestration.agents.protocol import Failure
from orchestration.config import FOLDER
from orchestration.engine.feedback import Feedback
from orchestration.engine.job import Job, PhaseError
from orchestration.engine.states import move, tell
from orchestration.models import Attempt
from sdd.models import Phase, Status, Task
from sdd.text import printable

FRESH_START = {Failure.CONVERSATION_LOST, Failure.CONTEXT_TOO_LONG}


def run(job: Job) -> None:
    task, clone = job.task, job.clone
    with workplace(job) as worktree:
        saved = clone.git.resolve(f"refs/dera/{task.work_ref}")
        base, start, conflicts = (clone.git.resolve(f"{saved}^"), saved, "") if saved else _starting_point(job)
        agent = AgentRun(job, worktree, start, base=base)
        context: dict[str, Any] = {
            "feedback": Feedback(**task.feedback) if task.feedback else None,
            "interrupted": bool(saved and clone.changes(task.commit or base, saved)),
            "conflicts": conflicts,
            "landed": _landed(job),
        }
        worktree.begin_editing(task.work_ref, base)
        try:
            try:
                agent(resume=(resume := task.conversation), **context)
            except PhaseError as error:
                if not resume or error.failure not in FRESH_START:
                    raise
                agent(**context)
        finally:
            commit = worktree.save()

    changes = clone.changes(base, commit)
    protected = _protected(job)
    if discarded := [c for c in changes if c.path in protected or c.path.partition("/")[0] == FOLDER]:
        commit = clone.commit(clone.without(commit, discarded), base, "Work in progress")
    added, removed = clone.size(base, commit)
    with job.concluding(Attempt.Outcome.PASSED):
        if discarded:
            paths = printable(", ".join(change.path for change in discarded))
            tell(job.session, "note", f"edits to the plan or to Dera's settings were discarded: {paths}", task)
        fields = {"revision": task.revision + 1, "base": base, "commit": commit, "exempt": False, "checks": ""}
        fields |= {"added": added, "removed": removed}
        move(job.session, task, f"{job.phase} finished", phase=Phase.CHECK, **fields)


def _starting_point(job: Job) -> tuple[str, str, str]:
    """The base, the commit to edit, and git's account of the conflicts in it."""
    task, head = job.task, job.story.head
    if not task.commit:
        return head, head, ""
    if job.phase != Phase.REPAIR or task.base == head:
        return task.base, task.commit, ""
    merge = job.clone.merge(head, task.commit)
    return head, job.clone.commit(merge.tree, head, "Merged for repair"), merge.messages


def _landed(job: Job) -> list[Task]:
    """The tasks that this one builds on; for a repair, those that it may have clashed with."""
    done = job.story.tasks.filter(status=Status.DONE)
    if job.phase == Phase.REPAIR:
        began = job.task.attempts.earliest("pk").published_at
        return list(done.filter(attempts__phase=Phase.LAND, attempts__ended_at__gte=began).distinct())
    return list(done.filter(key__in=job.task.depends_on))


def _protected(job: Job) -> set[str]:
    epic = job.session.epic
    return {*epic.plan_files, *(path for path in epic.documents.values() if path not in job.task.files)}
