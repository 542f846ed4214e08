from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.serializers import BooleanField, CharField, IntegerField, ModelSerializer, Serializer

from dashboard.inputs import LONGEST_MESSAGE
from orchestration.bob import editing, requests
from orchestration.config import MOST_AHEAD
from orchestration.models import Checkpoint, CiResult, Event, Session
from sdd.models import CheckRun, Document, Epic, Project, Story, Task, Verdict


class ProjectSerializer(ModelSerializer):
    class Meta:
        model = Project
        fields = ["id", "name", "path", "created_at"]


class EpicSerializer(ModelSerializer):
    class Meta:
        model = Epic
        fields = [
            "id",
            "project",
            "session",
            "title",
            "format",
            "source",
            "tag",
            "base",
            "branch",
            "delivered",
            "user_stories",
        ]


class StorySerializer(ModelSerializer):
    class Meta:
        model = Story
        fields = [
            *("id", "epic", "key", "title", "status", "phase", "head", "completion", "proven"),
            *("depends_on", "executor", "quality_gate", "joined"),
        ]


class DocumentSerializer(ModelSerializer):
    class Meta:
        model = Document
        fields = ["id", "epic", "path", "label", "text"]


class SessionSerializer(ModelSerializer):
    project = IntegerField(source="epic.project_id")
    title = CharField(source="epic.title")
    plan = CharField(source="epic.source")
    request = CharField(source="request.text", allow_null=True)
    branch = CharField(source="epic.branch")
    head = CharField(source="epic.delivered", help_text="Where the branch stands in the project's repository.")

    class Meta:
        model = Session
        fields = [
            *("id", "project", "epic", "title", "plan", "request", "status", "branch", "head", "pull_request"),
            *("started_at", "ended_at"),
        ]


class TaskSerializer(ModelSerializer):
    class Meta:
        model = Task
        fields = [
            *("id", "key", "story", "role", "title", "status", "phase", "depends_on", "agent", "criteria", "files"),
            *("changed", "added", "removed", "checks", "exempt", "corrections", "revision", "base", "commit"),
            "updated_at",
        ]


class VerdictSerializer(ModelSerializer):
    verdict = CharField(source="word")

    class Meta:
        model = Verdict
        fields = ["id", "story", "task", "gate", "revision", "commit", "passed", "verdict", "reply", "created_at"]


class CheckRunSerializer(ModelSerializer):
    class Meta:
        model = CheckRun
        fields = ["id", "story", "task", "tree", "name", "command", "result", "failures", "output", "seconds"]


class CheckpointSerializer(ModelSerializer):
    reason = CharField()
    suggestion = CharField()
    options = serializers.DictField(source="offered", child=CharField())

    class Meta:
        model = Checkpoint
        fields = [
            *("id", "session", "story", "task", "kind", "reason", "gate", "problems", "suggestion", "options"),
            *("commit", "created_at", "answer", "comment", "answered_by", "answered_at"),
        ]


class EventSerializer(ModelSerializer):
    def get_fields(self) -> Any:  # `data` is also the name of a serializer's own result.
        return super().get_fields() | {"details": serializers.JSONField(source="data")}

    class Meta:
        model = Event
        fields = ["id", "session", "task", "kind", "message", "actor", "created_at"]


class CiResultSerializer(ModelSerializer):
    class Meta:
        model = CiResult
        fields = ["id", "session", "commit", "name", "passed", "url", "repair", "created_at"]


class Strict(Serializer):
    """A mistyped field is refused, since ignoring it would do something else than was asked."""

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        if unknown := set(self.initial_data) - set(self.fields):
            raise serializers.ValidationError({ascii(name)[1:-1][:100]: "There is no such field." for name in unknown})
        return values


@extend_schema_field({"oneOf": [{"type": "integer"}, {"type": "string"}]})
class ProjectField(CharField):
    def run_validation(self, data: Any) -> Project:
        text = super().run_validation(data)
        found = [project for project in Project.objects.all() if text in {str(project.pk), project.name, project.path}]
        if len(found) != 1:
            raise serializers.ValidationError("Name one project from /api/v1/projects/, by id, name or path.")
        return found[0]


class StartSerializer(Strict):
    project = ProjectField(max_length=1000, help_text="Its id, name or path.")
    plan = CharField(max_length=1000, required=False, help_text="From the repository's root.")
    request = CharField(max_length=requests.LONGEST, required=False, help_text="For Bob, in place of a plan.")
    yes = BooleanField(required=False, help_text="With a request: as `--yes`. It takes the `answer` scope.")
    tag = CharField(max_length=200, required=False, allow_blank=True)
    agent = CharField(max_length=200, required=False, allow_blank=True)
    push = BooleanField(required=False)
    fresh = BooleanField(required=False)
    look_ahead = serializers.IntegerField(min_value=0, max_value=MOST_AHEAD, required=False)

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        values = super().validate(values)
        if ("plan" in values) == ("request" in values):
            raise serializers.ValidationError({"plan": "Give either a plan or a request."})
        if misplaced := values.keys() & ({"yes"} if "plan" in values else {"tag", "agent", "look_ahead"}):
            raise serializers.ValidationError(dict.fromkeys(misplaced, "This does not go with the other fields."))
        return values


class PreviewSerializer(Strict):
    plan = CharField(max_length=1000, help_text="From the repository's root.")
    tag = CharField(max_length=200, required=False, allow_blank=True)


class EditSerializer(Strict):
    text = CharField(max_length=editing.LONGEST, allow_blank=True, help_text="An empty one removes a story.")


class WaitSerializer(Serializer):
    timeout = IntegerField(min_value=0, max_value=60, default=30, help_text="Seconds.")


class AnswerSerializer(Strict):
    option = CharField(max_length=20, help_text="One of the checkpoint's `options`.")
    comment = CharField(max_length=LONGEST_MESSAGE, required=False, allow_blank=True)
    commit = CharField(max_length=64, required=False, help_text="Refuse unless the checkpoint is about this commit.")


class MessageSerializer(Strict):
    text = CharField(max_length=LONGEST_MESSAGE)


class CiReportSerializer(Strict):
    commit = serializers.RegexField(r"^[0-9a-f]{7,64}$", help_text="A commit that Dera made.")
    passed = BooleanField()
    name = CharField(max_length=200, default="ci")
    log = CharField(max_length=1_000_000, default="", allow_blank=True, trim_whitespace=False)
    url = serializers.URLField(max_length=1000, default="", allow_blank=True)
