import time
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import action
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView
from rest_framework.viewsets import ReadOnlyModelViewSet

from dashboard import starting
from dashboard.api import filters, serializers
from dashboard.api.auth import caller_of
from dashboard.api.errors import Conflict
from dashboard.models import IdempotencyKey, Scope
from orchestration import summary
from orchestration.bob import editing, status, tree
from orchestration.engine import answers, control, outside, steering
from orchestration.models import Checkpoint, CiResult, Event, Session
from sdd.models import CheckRun, Document, Epic, Project, Story, Task, Verdict

ABANDONED_AFTER = timedelta(minutes=10)


def valid(serializer: type[Any], data: Any) -> dict[str, Any]:
    read = serializer(data=data)
    read.is_valid(raise_exception=True)
    return dict(read.validated_data)


def verb(service: Any, name: str, description: str) -> Any:
    """An action without a body, which calls `service` with the object and the caller."""

    def act(view: "Resource", request: Request, pk: str) -> Response:
        service(view.get_object(), caller_of(request).actor)
        return view.retrieve(request)

    act.__name__, act.__doc__ = name, description
    return extend_schema(request=None)(action(["post"], detail=True)(act))


class BobStatus(APIView):
    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request) -> Response:
        """What Bob is doing. `orchestration.active` is false when nothing runs."""
        return Response(status.snapshot())


class Resource(ReadOnlyModelViewSet):
    lookup_value_regex = "[0-9]{1,18}"


class Projects(Resource):
    queryset = Project.objects.all()
    serializer_class, filterset_class = serializers.ProjectSerializer, filters.Projects

    @extend_schema(responses=OpenApiTypes.OBJECT)
    @action(detail=True)
    def detect(self, request: Request, pk: str) -> Response:
        """The path that Bob would take, as `{"path", "reason"}`."""
        state = tree.detect(Path(self.get_object().path))
        return Response({"path": state.path, "reason": state.reason})

    @extend_schema(request=serializers.PreviewSerializer, responses=OpenApiTypes.OBJECT)
    @action(["post"], detail=True)
    def preview(self, request: Request, pk: str) -> Response:
        """How a plan is read and what it would cost, as `dera plan --json` has it. Nothing starts."""
        return Response(starting.preview(self.get_object(), **valid(serializers.PreviewSerializer, request.data)))


class Documents(Resource):
    queryset = Document.objects.exclude(text="")
    serializer_class, filterset_class = serializers.DocumentSerializer, filters.Documents
    write_scope = Scope.ANSWER

    @extend_schema(request=serializers.EditSerializer)
    @action(["post"], detail=True)
    def edit(self, request: Request, pk: str) -> Response:
        """Replace its text, while the plan waits for approval. The approval is then asked for anew."""
        document = self.get_object()
        editing.save(document, valid(serializers.EditSerializer, request.data)["text"], caller_of(request).actor)
        return Response(self.get_serializer(document).data)


class Epics(Resource):
    queryset = Epic.objects.select_related("session")
    serializer_class, filterset_class = serializers.EpicSerializer, filters.Epics


class Stories(Resource):
    queryset = Story.objects.all()
    serializer_class, filterset_class = serializers.StorySerializer, filters.Stories


class Verdicts(Resource):
    queryset = Verdict.objects.all()
    serializer_class, filterset_class = serializers.VerdictSerializer, filters.Verdicts


class CheckRuns(Resource):
    queryset = CheckRun.objects.all()
    serializer_class, filterset_class = serializers.CheckRunSerializer, filters.CheckRuns


class Events(Resource):
    queryset = Event.objects.all()
    serializer_class, filterset_class = serializers.EventSerializer, filters.Events


class Sessions(Resource):
    queryset = Session.objects.select_related("epic", "request")
    serializer_class, filterset_class = serializers.SessionSerializer, filters.Sessions

    pause = verb(lambda session, by: control.pause(session.pk, by), "pause", "Stop its agents, keeping their work.")
    resume = verb(lambda session, by: control.resume(session.pk, by), "resume", "Go on with a paused run.")
    cancel = verb(lambda session, by: control.abort(session.pk, by), "cancel", "End the run. What has landed stays.")
    restart = verb(lambda session, by: control.restart_story(session.pk, by), "restart", "Begin the story again.")

    @extend_schema(
        request=serializers.StartSerializer,
        responses={200: serializers.SessionSerializer, 201: serializers.SessionSerializer},
        parameters=[OpenApiParameter("Idempotency-Key", location="header", description="Up to 255 characters.")],
    )
    def create(self, request: Request) -> Response:
        """Start a plan or a request (201), or give the run that it, or this idempotency key, already has (200)."""
        order, caller, began = valid(serializers.StartSerializer, request.data), caller_of(request), timezone.now()
        claim = self._claim(
            request.headers.get("Idempotency-Key", ""), caller.key, order | {"project": order["project"].pk}
        )
        begin: Any = starting.ask if "request" in order else starting.start
        try:
            session = (claim and claim.session) or begin(by=caller.actor, **order)
        except Exception:
            if claim:
                claim.delete()
            raise
        if claim:
            IdempotencyKey.objects.filter(pk=claim.pk).update(session=session)
        return Response(self.get_serializer(session).data, 201 if session.started_at >= began else 200)

    @extend_schema(parameters=[serializers.WaitSerializer])
    @action(detail=True)
    def wait(self, request: Request, pk: str) -> Response:
        """Answer as soon as the run is no longer `running`, or after the timeout."""
        deadline = time.monotonic() + valid(serializers.WaitSerializer, request.query_params)["timeout"]
        running = Session.objects.filter(pk=self.get_object().pk, status=Session.Status.RUNNING)
        while running.exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        return self.retrieve(request)

    @extend_schema(responses=OpenApiTypes.OBJECT)
    @action(detail=True)
    def report(self, request: Request, pk: str) -> Response:
        """Each task's evidence, as `dera report --json` has it, and the report in Markdown."""
        facts = summary.summarise(self.get_object())
        return Response(summary.as_json(facts) | {"markdown": summary.markdown(facts)})

    def _claim(self, key: str, caller: str, order: dict[str, Any]) -> IdempotencyKey | None:
        if not key:
            return None
        if len(key) > 255 or not key.isprintable():
            raise ValidationError({"Idempotency-Key": "This takes up to 255 printable characters."})
        IdempotencyKey.objects.filter(session=None, created_at__lt=timezone.now() - ABANDONED_AFTER).delete()
        claim, new = IdempotencyKey.objects.get_or_create(caller=caller, key=key, defaults={"request": order})
        if claim.request != order:
            raise Conflict("This Idempotency-Key was used for another request.")
        if not new and not claim.session:
            raise Conflict("A request with this Idempotency-Key is still being handled. Try again shortly.")
        return claim


class Tasks(Resource):
    queryset = Task.objects.defer("objective", "description", "tests", "feedback", "guidance", "notes")
    serializer_class, filterset_class = serializers.TaskSerializer, filters.Tasks

    pause = verb(steering.pause, "pause", "Stop it, keeping its work.")
    resume = verb(steering.resume, "resume", "Go on with a paused task.")
    cancel = verb(steering.cancel, "cancel", "Leave out this task and its dependants.")
    retry = verb(steering.retry, "retry", "Run its phase again, or take it back into the run.")

    @extend_schema(request=serializers.MessageSerializer)
    @action(["post"], detail=True)
    def message(self, request: Request, pk: str) -> Response:
        """Ask the executor for a change. Gives the task that makes it, which is a new one if this one has landed."""
        task = steering.message(
            self.get_object(), caller_of(request).actor, **valid(serializers.MessageSerializer, request.data)
        )
        return Response(self.get_serializer(task).data)

    @extend_schema(responses=OpenApiTypes.OBJECT)
    @action(detail=True)
    def diff(self, request: Request, pk: str) -> Response:
        """Its change, as `{"base", "commit", "diff"}`."""
        task = self.get_object()
        clone = task.story.epic.session.clone
        clone.need(task.commit)
        diff = clone.diff(task.base, task.commit) if task.commit else ""
        return Response({"base": task.base, "commit": task.commit, "diff": diff})


class Checkpoints(Resource):
    queryset = Checkpoint.objects.all()
    serializer_class, filterset_class = serializers.CheckpointSerializer, filters.Checkpoints
    write_scope = Scope.ANSWER

    @extend_schema(request=serializers.AnswerSerializer)
    @action(["post"], detail=True)
    def answer(self, request: Request, pk: str) -> Response:
        """The first answer wins. No token can answer a destructive action (C005)."""
        answers.answer(
            self.get_object(), by=caller_of(request).actor, **valid(serializers.AnswerSerializer, request.data)
        )
        return self.retrieve(request)


class CiResults(Resource):
    queryset = CiResult.objects.defer("log")
    serializer_class, filterset_class = serializers.CiResultSerializer, filters.CiResults

    @extend_schema(request=serializers.CiReportSerializer, responses={201: serializers.CiResultSerializer})
    def create(self, request: Request) -> Response:
        """Report CI's result for a commit on one of Dera's branches. A failure becomes a repair, with the log."""
        report = valid(serializers.CiReportSerializer, request.data)
        moves = Event.objects.filter(kind="branch", data__commit__startswith=report["commit"])
        if (found := moves.last()) is None:
            raise ValidationError({"commit": "Dera has landed no such commit."})
        session, report["commit"] = found.session, found.data["commit"]
        return Response(self.get_serializer(outside.report_ci(session, caller_of(request).actor, **report)).data, 201)
