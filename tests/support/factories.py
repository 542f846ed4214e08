import uuid

from factory import LazyFunction, SelfAttribute, Sequence, SubFactory
from factory.django import DjangoModelFactory

from orchestration.models import Attempt, Session
from sdd.models import CheckRun, Epic, Phase, Project, Status, Story, Task, Verdict


class ProjectFactory(DjangoModelFactory):
    class Meta:
        model = Project

    name = "project"
    path = Sequence(lambda n: f"/nowhere/{n}")


class EpicFactory(DjangoModelFactory):
    class Meta:
        model = Epic

    project = SubFactory(ProjectFactory)
    title = "Feature"
    base = delivered = "a" * 40
    branch = "dera/feature"


class SessionFactory(DjangoModelFactory):
    class Meta:
        model = Session

    epic = SubFactory(EpicFactory)
    search_path = "/usr/bin:/bin"
    configuration = {"checks": {"test": "make test"}, "agents": {"default": {"adapter": "command", "command": ["sh"]}}}


class StoryFactory(DjangoModelFactory):
    class Meta:
        model = Story

    epic = LazyFunction(lambda: SessionFactory().epic)
    title = "Feature"
    status = Status.RUNNING
    phase = Phase.DEVELOPMENT
    head = "a" * 40


class TaskFactory(DjangoModelFactory):
    class Meta:
        model = Task

    story = SubFactory(StoryFactory)
    key = Sequence(lambda n: f"T{n}")
    title = "Task"
    phase = Phase.DEVELOP


class VerdictFactory(DjangoModelFactory):
    class Meta:
        model = Verdict

    task = SubFactory(TaskFactory)
    story = SelfAttribute("task.story")
    revision = SelfAttribute("task.revision")
    gate = Phase.QA
    passed = True
    reply = {"verdict": "approved", "findings": []}


class CheckRunFactory(DjangoModelFactory):
    class Meta:
        model = CheckRun

    story = SubFactory(StoryFactory)
    tree = "tree"
    name = "test"
    command = "make test"
    result = CheckRun.Result.PASSED


class AttemptFactory(DjangoModelFactory):
    class Meta:
        model = Attempt

    task = SubFactory(TaskFactory, status=Status.RUNNING)
    story = SelfAttribute("task.story")
    session = SelfAttribute("task.story.epic.session")
    phase = SelfAttribute("task.phase")
    stretch = LazyFunction(uuid.uuid4)
