"""Getting a verdict from a reviewer, who starts fresh and whose edits go nowhere."""

from typing import Any

from orchestration.agent_run import AgentRun, workplace
from orchestration.agents.protocol import Failure
from orchestration.engine.feedback import Feedback
from orchestration.engine.job import Job, PhaseError
from sdd import gates, verdicts
from sdd.models import CheckRun, Phase, Verdict

DIFF_CHARACTERS = 60_000


def judge(job: Job, base: str, commit: str, runs: list[CheckRun], **context: Any) -> tuple[Verdict, Feedback]:
    """The verdict, not yet saved, and what in it would need mending."""
    diff, work, task = job.clone.diff(base, commit), job.work, job.attempt.task
    last = job.story.attempts.filter(task=task, phase=job.phase).exclude(pk=job.attempt.pk).last()
    with workplace(job) as worktree:
        agent = AgentRun(job, worktree, commit, base=base)
        reply = agent(
            diff=diff[:DIFF_CHARACTERS],
            diff_is_cut=len(diff) > DIFF_CHARACTERS,
            runs=runs,
            unreadable=work.last_error if last and last.failure == Failure.UNREADABLE else "",
            **context,
        )
    try:
        judgement = verdicts.parse(reply.text, [c["id"] for c in agent.criteria] if job.phase == Phase.QA else [])
    except verdicts.Unreadable as error:
        raise PhaseError(Failure.UNREADABLE, str(error)) from None
    verdict = Verdict(
        story=job.story,
        task=task,
        gate=job.phase,
        revision=task.revision if task else 0,
        commit=commit,
        passed=gates.passes(job.phase, judgement),
        reply=judgement.model_dump(),
    )
    return verdict, Feedback.from_judgement(verdict.get_gate_display(), verdict.judgement, agent.criteria)
