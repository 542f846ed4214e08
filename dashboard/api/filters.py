from django import forms
from django.db.models import Q, QuerySet
from django_filters import rest_framework as filters

from dashboard.inputs import LARGEST_ID
from orchestration.models import Checkpoint, CiResult, Event, Session
from sdd.models import CheckRun, Document, Epic, Project, Story, Task, Verdict


class Id(filters.NumberFilter):
    field_class = forms.IntegerField

    def __init__(self, field_name: str, lookup_expr: str = "exact") -> None:
        super().__init__(field_name, lookup_expr, min_value=0, max_value=LARGEST_ID)


class Projects(filters.FilterSet):
    class Meta:
        model = Project
        fields = ["name", "path"]


class Sessions(filters.FilterSet):
    project = Id("epic__project")
    branch = filters.CharFilter("epic__branch")

    class Meta:
        model = Session
        fields = ["status"]


class Epics(filters.FilterSet):
    project = Id("project")

    class Meta:
        model = Epic
        fields = ["branch"]


class Stories(filters.FilterSet):
    epic, session = Id("epic"), Id("epic__session")

    class Meta:
        model = Story
        fields = ["status"]


class Documents(filters.FilterSet):
    epic, session = Id("epic"), Id("epic__session")

    class Meta:
        model = Document
        fields = ["label"]


class Tasks(filters.FilterSet):
    project = Id("story__epic__project")
    session = Id("story__epic__session")
    epic = Id("story__epic")
    story = Id("story")
    search = filters.CharFilter("title", "icontains", max_length=200)

    class Meta:
        model = Task
        fields = ["key", "status", "phase", "agent"]


class Verdicts(filters.FilterSet):
    session, task = Id("story__epic__session"), Id("task")

    class Meta:
        model = Verdict
        fields = ["gate", "passed"]


class CheckRuns(filters.FilterSet):
    session, task = Id("story__epic__session"), Id("task")

    class Meta:
        model = CheckRun
        fields = ["result"]


class Checkpoints(filters.FilterSet):
    session, task = Id("session"), Id("task")
    open = filters.BooleanFilter(method="by_openness")

    class Meta:
        model = Checkpoint
        fields = ["kind"]

    def by_openness(self, checkpoints: QuerySet[Checkpoint], name: str, wanted: bool) -> QuerySet[Checkpoint]:
        return checkpoints.filter(Q(answer="") if wanted else ~Q(answer=""))


class Events(filters.FilterSet):
    session, task, after = Id("session"), Id("task"), Id("id", "gt")

    class Meta:
        model = Event
        fields = ["kind"]


class CiResults(filters.FilterSet):
    session = Id("session")

    class Meta:
        model = CiResult
        fields = ["passed", "name"]
