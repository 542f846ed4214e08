"""Which agent does a job. Nobody judges what they made themselves."""

from orchestration.agents.definitions import Definition
from orchestration.config import HANDLES
from orchestration.engine.job import Job
from orchestration.setup import executor_names
from sdd import team
from sdd.models import EDITING, Phase
from sdd.plan import Mark


def names(job: Job) -> list[str]:
    """The names under which the job's agent is looked for."""
    task, story = job.attempt.task, job.story
    if job.phase == Phase.PLAN:
        return team.names(job.task.agent)
    if job.phase in [*EDITING, Phase.ATTACH]:
        return executor_names(job.task.agent or job.session.agent)
    if job.phase in {Phase.VALIDATION, Phase.REDRAFT}:
        return team.names("po" if job.phase == Phase.VALIDATION else "sm")
    usual, gate = HANDLES[job.phase], team.names(story.quality_gate)
    if not story.key or job.phase == Phase.QA:
        return usual
    maker = team.names(task.agent if task else story.executor)
    others = [name for name in usual if name not in maker]
    if task and story.tasks.filter(mark=Mark.OPEN).count() > 1:
        return others if "kisuke" in others else others + gate
    return gate + [name for name in others if team.handle(name) not in team.TEAM]


def first(names: list[str]) -> str:
    """The name under which it is shown, and its costs are booked."""
    return next(filter(None, names))


def definition(job: Job, names: list[str]) -> Definition:
    """The project's own, or else the one of Bob's team."""
    defined = job.session.definitions
    if name := next((name for name in names if name in defined), ""):
        return Definition(**defined[name])
    member = None if job.story.epic.source else team.TEAM.get(first(names))
    return Definition(prompt=member.about if member else "")
