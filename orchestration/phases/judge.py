"""Getting an answer from a reviewer or planner, who starts fresh and whose edits go nowhere."""

from collections.abc import Callable
from typing import Any, TypeVar

from orchestration.agent_run import AgentRun, numbered
from orchestration.agents.protocol import Failure
from orchestration.engine.feedback import Feedback
from orchestration.engine.job import Job, PhaseError
from orchestration.workplace import workplace
from sdd import gates, verdicts
from sdd.models import CheckRun, Phase, Verdict

DIFF_CHARACTERS = 60_000
Answer = TypeVar("Answer")


def consult(job: Job, base: str, commit: str, read: Callable[[str], Answer], **context: Any) -> Answer:
    """What an agent that edits nothing answers. If `read` cannot use it, the next try is told why."""
    last = job.story.attempts.filter(task=job.attempt.task, phase=job.phase).exclude(pk=job.attempt.pk).last()
    unreadable = job.work.last_error if last and last.failure == Failure.UNREADABLE else ""
    with workplace(job) as worktree:
        reply = AgentRun(job, worktree, commit, base=base)(unreadable=unreadable, **context)
    try:
        return read(reply.text)
    except verdicts.Unreadable as error:
        raise PhaseError(Failure.UNREADABLE, str(error)) from None


def judge(job: Job, base: str, commit: str, runs: list[CheckRun], **context: Any) -> tuple[Verdict, Feedback]:
    """The verdict, not yet saved, and what in it would need mending."""
    diff, task = job.clone.diff(base, commit), job.attempt.task
    shown = {"diff": diff[:DIFF_CHARACTERS], "diff_is_cut": len(diff) > DIFF_CHARACTERS, "runs": runs}
    criteria = numbered(task.criteria if task else job.story.completion)
    # QA, and the gate of a story that Bob planned, have to answer each criterion.
    thorough = job.phase == Phase.QA or (job.phase == Phase.QUALITY_GATE and job.story.key)
    must_cover = [criterion["id"] for criterion in criteria if thorough]
    judgement = consult(job, base, commit, lambda text: verdicts.parse(text, must_cover), **shown, **context)
    corrected = task.corrections if task else job.story.rounds.get(job.phase)
    if corrected and gates.is_over_trifles(judgement, must_cover):  # There will always be more of those.
        judgement.verdict = "approved_with_notes"
    # A story of Bob's is held to every criterion, like a task. A plan's own may be beyond proof.
    verdict = Verdict(
        story=job.story,
        task=task,
        gate=job.phase,
        revision=task.revision if task else 0,
        commit=commit,
        passed=gates.passes(
            Phase.REVIEW if job.story.key and job.phase == Phase.QUALITY_GATE else job.phase, judgement
        ),
        reply=judgement.model_dump(),
    )
    return verdict, Feedback.from_judgement(verdict.get_gate_display(), verdict.judgement, criteria)
