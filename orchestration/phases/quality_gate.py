"""The plan's completion criteria, judged once on the whole branch."""

from orchestration.agent_run import numbered
from orchestration.engine import questions
from orchestration.engine.job import Job
from orchestration.engine.states import move
from orchestration.models import Attempt
from orchestration.phases.judge import judge
from sdd.models import Phase


def run(job: Job) -> None:
    story = job.story
    runs = {run.name: run for run in story.check_runs.filter(tree=job.clone.tree(story.head))}
    verdict, feedback = judge(
        job, job.session.epic.base, story.head, list(runs.values()), tasks=list(story.tasks.all())
    )
    judged = verdict.judgement.criteria
    met = {c.id for c in judged if c.status == "met"} - {c.id for c in judged if c.status != "met"}
    proven = [criterion["text"] for criterion in numbered(story.completion) if criterion["id"] in met]
    with job.concluding(Attempt.Outcome.PASSED if verdict.passed else Attempt.Outcome.REJECTED):
        verdict.save()
        message = f"{len(proven)} of {len(story.completion)} completion criteria are proven."
        phase = Phase.RECORD if verdict.passed else Phase.QUALITY_GATE
        move(job.session, story, message, proven=proven, phase=phase, not_before=None)
        if not verdict.passed:
            questions.unmet_completion(job.session, story, feedback)
