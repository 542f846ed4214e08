"""Read-only lists of the work and its evidence."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _
from unfold.decorators import display

from dashboard.access import PERMISSIONS, actor_of
from dashboard.admin.base import Record, badge, link, listed, preformatted
from dashboard.models import Scope
from dashboard.templatetags.dera import word
from orchestration.engine import control
from orchestration.models import Attempt, CiResult, Decision, Event, Session
from sdd.models import CheckRun, Epic, Story, Task, Verdict


def _panel(task_id: int | None, tab: str) -> SafeString | str:
    return link(f"/?task={task_id}&tab={tab}", _("Open on the board")) if task_id else "-"


@admin.register(Session)
class SessionAdmin(Record):
    list_display = ["__str__", "state", "branch", "started_at", "overview"]
    list_filter = ["status"]
    list_select_related = ["epic"]
    actions = ["pause", "resume", "abort"]
    fields = ["epic", "status", "branch", "pull_request", "started_at", "ended_at", "overview"]

    def has_control_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm(PERMISSIONS[Scope.RUN])

    @admin.action(description=_("Pause the selected runs"), permissions=["control"])
    def pause(self, request: HttpRequest, sessions: QuerySet[Session]) -> None:
        for session in sessions:
            control.pause(session.pk, actor_of(request))

    @admin.action(description=_("Resume the selected runs"), permissions=["control"])
    def resume(self, request: HttpRequest, sessions: QuerySet[Session]) -> None:
        for session in sessions:
            control.resume(session.pk, actor_of(request))

    @admin.action(description=_("Abort the selected runs"), permissions=["control"])
    def abort(self, request: HttpRequest, sessions: QuerySet[Session]) -> None:
        for session in sessions:
            control.abort(session.pk, actor_of(request))

    @display(description=_("branch"))
    def branch(self, session: Session) -> str:
        return session.epic.branch

    @display(description=_("Report"))
    def overview(self, session: Session) -> SafeString:
        return link(reverse("epic", args=[session.epic_id]), _("Graph, spend and report"))


@admin.register(Epic)
class EpicAdmin(Record):
    list_display = ["title", "project", "source", "branch", "created_at"]
    fields = ["title", "project", "format", "source", "tag", "base", "branch", "delivered"]


@admin.register(Story)
class StoryAdmin(Record):
    list_display = ["__str__", "state", "phase", "executor", "quality_gate", "epic"]
    fields = ["title", "epic", "status", "phase", "executor", "quality_gate", "joined", "head", "last_error"]


@admin.register(Task)
class TaskAdmin(Record):
    list_display = ["__str__", "state", "phase", "corrections", "story"]
    list_filter = ["status", "phase"]
    search_fields = ["key", "title"]
    ordering = ["-story", "pk"]
    fields = ["story", "status", "phase", "corrections", "objective", "commit", "guidance", "last_error", "evidence"]

    @display(description=_("Evidence"))
    def evidence(self, task: Task) -> SafeString | str:
        return _panel(task.pk, "overview")


@admin.register(Verdict)
class VerdictAdmin(Record):
    list_display = ["gate", "result", "task", "story", "created_at"]
    list_filter = ["gate", "passed"]
    list_select_related = ["task", "story"]
    fields = ["task", "gate", "result", "commit", "criteria", "findings"]

    @display(description=_("verdict"))
    def result(self, verdict: Verdict) -> SafeString:
        return badge(verdict.word, word(verdict.word))

    @display(description=_("Criteria"))
    def criteria(self, verdict: Verdict) -> SafeString | str:
        return listed([f"{c.id}. {word(c.status)}: {c.evidence}" for c in verdict.judgement.criteria])

    @display(description=_("Findings"))
    def findings(self, verdict: Verdict) -> SafeString | str:
        judgement = verdict.judgement
        return listed([judgement.summary, *(f"{finding} {finding.fix}" for finding in judgement.findings)])


@admin.register(CheckRun)
class CheckRunAdmin(Record):
    list_display = ["name", "outcome", "task", "story", "created_at"]
    list_filter = ["result"]
    list_select_related = ["task", "story"]
    fields = ["task", "name", "command", "result", "tree", "printed"]

    @display(description=_("result"))
    def outcome(self, run: CheckRun) -> SafeString:
        return badge(run.result, run.get_result_display())

    @display(description=_("Output"))
    def printed(self, run: CheckRun) -> SafeString:
        return preformatted(run.output)


@admin.register(Attempt)
class AttemptAdmin(Record):
    list_display = ["phase", "task", "agent", "result", "failure", "started_at", "ended_at"]
    list_filter = ["phase", "outcome"]
    list_select_related = ["task"]
    fields = ["session", "task", "phase", "agent", "outcome", "failure", "started_at", "ended_at", "transcript"]

    @display(description=_("outcome"))
    def result(self, attempt: Attempt) -> SafeString:
        return badge(attempt.outcome or "running", attempt.get_outcome_display() or _("Running"))

    @display(description=_("Transcript"))
    def transcript(self, attempt: Attempt) -> SafeString | str:
        if attempt.task_id:
            return _panel(attempt.task_id, "transcript")
        return preformatted("\n".join(map(str, reversed(attempt.output.order_by("-pk")[:20]))))


@admin.register(CiResult)
class CiResultAdmin(Record):
    list_display = ["__str__", "passed", "repair", "session", "created_at"]
    list_select_related = ["repair", "session__epic"]
    fields = ["session", "name", "commit", "passed", "repair", "printed"]

    @display(description=_("Output"))
    def printed(self, result: CiResult) -> SafeString:
        return preformatted(result.log)


@admin.register(Event)
class EventAdmin(Record):
    list_display = ["id", "created_at", "message", "session"]
    list_select_related = ["session__epic"]
    fields = ["session", "task", "kind", "message", "created_at"]


@admin.register(Decision)
class DecisionAdmin(Record):
    list_display = ["created_at", "actor", "what", "task", "commit", "comment", "session"]
    list_select_related = ["session__epic", "task"]
    search_fields = ["actor", "message"]
    fields = list_display

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).filter(kind="decision")

    @display(description=_("decision"))
    def what(self, event: Event) -> str:
        return str(event.data["decision"])

    @display(description=_("commit"))
    def commit(self, event: Event) -> str:
        return str(event.data["commit"][:12])

    @display(description=_("comment"))
    def comment(self, event: Event) -> SafeString | str:
        return listed([event.data["comment"]] if event.data.get("comment") else [])
