"""A story's first phase: the checklist and the product owner, who may send it back to the scrum master."""

from functools import partial

from orchestration.agents import replies
from orchestration.bob import asks, cycle, shapes, signals, surface
from orchestration.engine.feedback import Feedback
from orchestration.engine.job import Job
from orchestration.engine.states import move
from orchestration.models import Attempt
from orchestration.phases.judge import consult, judge
from orchestration.phases.plan import OWNER, VALIDATOR
from sdd.drafts import story_faults
from sdd.gates import MAX_ROUNDS
from sdd.models import Phase


def run(job: Job) -> None:
    session, story = job.session, job.story
    if raised := surface.unanswered(session, signals.of_story(session, story)):
        with job.concluding(Attempt.Outcome.WAITING):
            asks.about_story(job.session, story, raised)
        return
    verdict, feedback = None, Feedback(gate=VALIDATOR, faults=story_faults(story.spec, session.request.kind))
    # The product owner has nothing to add to a draft that they passed in planning, until other stories have begun.
    fresh = story.validated and not session.stories.exclude(started_at=None).exclude(pk=story.pk).exists()
    if not feedback.faults and not fresh:
        earlier = Feedback(**story.feedback) if story.feedback else None
        verdict, feedback = judge(job, story.head, story.head, [], earlier=earlier)
        feedback.gate = OWNER
    passed = verdict.passed if verdict else not feedback.faults
    with job.concluding(Attempt.Outcome.PASSED if passed else Attempt.Outcome.REJECTED):
        if verdict:
            verdict.save()
        if passed:
            move(job.session, story, "Validated.", phase=Phase.DEVELOPMENT, feedback={}, errors=0)
        else:
            _send_back(job, feedback)


def redraft(job: Job) -> None:
    story, schema = job.story, replies.schema_of(shapes.Redraft)
    context = {"schema": schema, "form": schema, "feedback": Feedback(**story.feedback)}
    reply = consult(job, story.head, story.head, partial(replies.parse, shape=shapes.Redraft), **context)
    # Its place in the epic, and its agents, stay as they were approved.
    spec = story.spec.model_copy(
        update=reply.story.model_dump(exclude={"id", "type", "size", "depends_on", "user_stories"})
    )
    faults = story_faults(spec, job.session.request.kind)
    with job.concluding(Attempt.Outcome.REJECTED if faults else Attempt.Outcome.PASSED):
        if faults:
            _send_back(job, Feedback(**story.feedback).model_copy(update={"faults": faults}))
        else:
            cycle.rewrite(job.session, story, spec)


def _send_back(job: Job, feedback: Feedback) -> None:
    story = job.story
    rounds = story.sent_back(Phase.VALIDATION)
    again = rounds[Phase.VALIDATION] <= MAX_ROUNDS
    fields = {
        "rounds": rounds,
        "feedback": feedback.model_dump(),
        "phase": Phase.REDRAFT if again else Phase.VALIDATION,
    }
    move(job.session, story, f"Refused by {feedback.gate}.", **fields)
    if not again:
        asks.story_refused(job.session, story, feedback)
