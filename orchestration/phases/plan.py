"""One planning step: an agent answers in JSON, and Dera validates the answer and writes the documents."""

from functools import partial
from typing import Any

from django.utils.translation import gettext_noop

from orchestration.agents import replies
from orchestration.bob import drafts, flow, steps
from orchestration.engine import questions, setbacks
from orchestration.engine.feedback import Feedback
from orchestration.engine.job import Job
from orchestration.engine.states import move
from orchestration.models import Attempt
from orchestration.phases.judge import consult, judge
from sdd.models import Status

VALIDATOR = gettext_noop("the plan's validation")
OWNER = gettext_noop("the product owner")


def run(job: Job) -> None:
    task, session, head = job.task, job.session, job.story.head
    step = steps.STEPS[task.role]
    if question := steps.too_vague(task, session.request):
        with job.concluding(Attempt.Outcome.WAITING):
            questions.from_agent(job.session, task, question)
        return
    commit = job.clone.commit(drafts.tree(session, head), head, "Drafts")
    desk = steps.Desk(session, task, set(job.clone.files(commit)))
    context: dict[str, Any] = {
        "role": task.role,
        "feedback": Feedback(**task.feedback) if task.feedback else None,
        "decisions": list(job.story.tasks.exclude(guidance="").values_list("guidance", flat=True)),
        **desk.brief(),
    }
    if isinstance(step, steps.Review):
        _review(job, step, commit, context)
        return
    schema = replies.schema_of(step.shape)
    reply = consult(job, head, commit, partial(replies.parse, shape=step.shape), schema=schema, form=schema, **context)
    faults = [] if reply.question else step.faults(reply, desk)
    outcome = Attempt.Outcome.REJECTED if faults else Attempt.Outcome.PASSED
    with job.concluding(Attempt.Outcome.WAITING if reply.question else outcome):
        if reply.question:
            questions.from_agent(job.session, task, reply.question)
        elif faults:
            feedback = Feedback(gate=VALIDATOR, faults=faults, answer=reply.model_dump_json())
            setbacks.correct(job.session, task, feedback)
        else:
            request = job.session.request
            request.tradeoffs = list(dict.fromkeys([*request.tradeoffs, *reply.tradeoffs]))
            step.keep(reply, steps.Desk(job.session, task, desk.files))
            request.save()
            move(job.session, task, "done", status=Status.DONE, feedback={})


def _review(job: Job, step: steps.Review, commit: str, context: dict[str, Any]) -> None:
    """A rejection sends the work back to its author, and the review waits for the new version."""
    task = job.task
    verdict, feedback = judge(job, commit, commit, [], **context)
    feedback.gate = OWNER
    with job.concluding(Attempt.Outcome.PASSED if verdict.passed else Attempt.Outcome.REJECTED):
        verdict.save()
        if verdict.passed:
            request = job.session.request
            request.validated = [story.digest for story in drafts.stories(job.session)]
            request.save(update_fields=["validated"])
            move(job.session, task, verdict.word, status=Status.DONE, feedback={})
            return
        setbacks.correct(job.session, task, feedback, status=Status.PENDING)
        if task.status == Status.PENDING:
            flow.send_back(job.session, task)
