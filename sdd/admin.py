from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from unfold.admin import ModelAdmin, TabularInline
from unfold.decorators import display

from sdd.models import CheckRun, Epic, Project, Story, Task, Verdict

COLOURS = {
    **dict.fromkeys(["done", "passed", "approved", "approved_with_notes"], "success"),
    **dict.fromkeys(["running", "flaky", "old_failures"], "info"),
    **dict.fromkeys(["waiting", "paused", "incomplete", "open", "no_tests"], "warning"),
    **dict.fromkeys(["blocked", "aborted", "rejected", "failed", "missing", "timed_out"], "danger"),
}


def preformatted(text: str) -> SafeString:
    return format_html(
        '<pre class="font-mono text-xs" style="white-space: pre-wrap; overflow-wrap: anywhere">{}</pre>', text
    )


def listed(items: list[Any]) -> SafeString | str:
    return format_html_join("", '<p style="white-space: pre-wrap; margin: .25em 0">{}</p>', zip(items)) or "-"


class ReadOnly:
    """Rows change through the engine alone, so that no form can fake a status."""

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class Record(ReadOnly, ModelAdmin):
    ordering = ["-pk"]

    @display(description="Status", ordering="status", label=COLOURS)
    def state(self, row: Any) -> str:
        return str(row.status)


class Rows(ReadOnly, TabularInline):
    show_change_link = True
    hide_title = True


class VerdictRows(Rows):
    model = Verdict
    fields = readonly_fields = ["gate", "revision", "passed", "summary"]

    def summary(self, verdict: Verdict) -> SafeString | str:
        return listed([verdict.judgement.summary, *verdict.judgement.findings])


class CheckRows(Rows):
    model = CheckRun
    fields = ["name", "command", "result", "created_at"]
    readonly_fields = ["created_at"]


@admin.register(Project)
class ProjectAdmin(Record):
    list_display = ["name", "path", "created_at"]


@admin.register(Epic)
class EpicAdmin(Record):
    list_display = ["title", "project", "source", "branch", "created_at"]
    fields = ["title", "project", "format", "source", "tag", "base", "branch", "delivered"]


@admin.register(Story)
class StoryAdmin(Record):
    list_display = ["title", "state", "phase", "epic"]
    fields = ["title", "epic", "status", "phase", "head", "criteria", "last_error"]

    @display(description="Completion criteria")
    def criteria(self, story: Story) -> SafeString | str:
        return listed([f"{'Proven' if text in story.proven else 'Open'}: {text}" for text in story.completion])


@admin.register(Task)
class TaskAdmin(Record):
    list_display = ["__str__", "state", "phase", "corrections", "story"]
    list_filter = ["status", "phase", "story"]
    search_fields = ["key", "title"]
    ordering = ["-story", "pk"]
    fields = [
        "story",
        "status",
        "phase",
        "corrections",
        "needs",
        "objective",
        "acceptance",
        "files_changed",
        "commit",
        "guidance",
        "last_error",
    ]
    inlines = [VerdictRows, CheckRows]

    @display(description="Depends on")
    def needs(self, task: Task) -> str:
        return ", ".join(task.depends_on) or "-"

    @display(description="Acceptance criteria")
    def acceptance(self, task: Task) -> SafeString | str:
        return listed(task.criteria)

    def files_changed(self, task: Task) -> SafeString | str:
        return listed(task.changed)


@admin.register(Verdict)
class VerdictAdmin(Record):
    list_display = ["gate", "word", "task", "story", "created_at"]
    list_filter = ["gate", "passed"]
    list_select_related = ["task", "story"]
    fields = ["task", "gate", "passed", "commit", "summary", "criteria", "findings"]

    @display(description="Verdict", label=COLOURS)
    def word(self, verdict: Verdict) -> str:
        return verdict.word

    def summary(self, verdict: Verdict) -> str:
        return verdict.judgement.summary

    def criteria(self, verdict: Verdict) -> SafeString | str:
        return listed([f"{c.id}. {c.status}: {c.evidence}" for c in verdict.judgement.criteria])

    def findings(self, verdict: Verdict) -> SafeString | str:
        return listed([f"{finding} {finding.fix}" for finding in verdict.judgement.findings])


@admin.register(CheckRun)
class CheckRunAdmin(Record):
    list_display = ["name", "outcome", "task", "story", "created_at"]
    list_filter = ["result"]
    list_select_related = ["task", "story"]
    fields = ["task", "name", "command", "result", "tree", "printed"]

    @display(description="Result", label=COLOURS)
    def outcome(self, run: CheckRun) -> str:
        return run.result

    @display(description="Output")
    def printed(self, run: CheckRun) -> SafeString:
        return preformatted(run.output)
