"""A story's criteria, judged once on its whole branch."""

from orchestration.agent_run import numbered
from orchestration.bob import asks
from orchestration.engine import questions, tasklist
from orchestration.engine.feedback import Feedback
from orchestration.engine.job import Job
from orchestration.engine.states import move
from orchestration.models import Attempt
from orchestration.phases.judge import judge
from sdd.gates import MAX_ROUNDS
from sdd.models import Phase, Story, Verdict
from sdd.plan import Mark
from sdd.progress import all_done
from sdd.verdicts import Finding


def run(job: Job) -> None:
    story = job.story
    if verdict := _only_review(story):
        feedback = Feedback(gate=Phase.QUALITY_GATE)
        judged = story.verdicts.filter(gate=Phase.QA, revision=verdict.revision).latest("pk").judgement.criteria
    else:
        runs = {run.name: run for run in story.check_runs.filter(tree=job.clone.tree(story.head))}
        context = {"tasks": list(story.tasks.all()), "findings": [Finding(**finding) for finding in story.findings]}
        verdict, feedback = judge(job, story.base or story.epic.base, story.head, list(runs.values()), **context)
        judged = verdict.judgement.criteria
    met = {c.id for c in judged if c.status == "met"} - {c.id for c in judged if c.status != "met"}
    proven = [criterion["text"] for criterion in numbered(story.completion) if criterion["id"] in met]
    with job.concluding(Attempt.Outcome.PASSED if verdict.passed else Attempt.Outcome.REJECTED):
        verdict.save()
        message = f"{len(proven)} of {len(story.completion)} completion criteria are proven."
        phase = Phase.QUALITY_GATE if not verdict.passed else Phase.JOIN if story.key else Phase.RECORD
        move(job.session, story, message, proven=proven, phase=phase, errors=0)
        if not verdict.passed:
            _refuse(job, feedback)


def _only_review(story: Story) -> Verdict | None:
    """In a story of one task the gate's agent did that task's review, and the verdict serves both."""
    task, *others = story.tasks.filter(mark=Mark.OPEN)[:2] or [None]
    if not story.key or not task or others or story.findings or task.criteria != story.completion:
        return None
    if review := task.verdicts.filter(gate=Phase.REVIEW, revision=task.revision, passed=True).last():
        same = {"revision": review.revision, "reply": review.reply, "passed": True}
        return Verdict(story=story, gate=Phase.QUALITY_GATE, commit=story.head, **same)
    return None


def _refuse(job: Job, feedback: Feedback) -> None:
    session, story = job.session, job.story
    rounds = story.sent_back(Phase.QUALITY_GATE)
    if not story.key:
        questions.unmet_completion(session, story, feedback)
    elif rounds[Phase.QUALITY_GATE] < MAX_ROUNDS and all_done(story.tasks.all()):  # Never redo what a person skipped.
        tasklist.append_fix(session, story, feedback.problems())
        move(session, story, "The quality gate sends it back to development.", phase=Phase.DEVELOPMENT, rounds=rounds)
    else:
        asks.gate_refused(session, story, feedback)
