from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from unfold.decorators import action, display
from unfold.enums import ActionVariant
from unfold.forms import BaseDialogForm
from unfold.widgets import UnfoldAdminTextareaWidget

from orchestration import summary
from orchestration.engine import answers, control
from orchestration.models import Attempt, Checkpoint, Cost, Event, Session
from sdd.admin import COLOURS, Record, Rows, listed, preformatted
from sdd.errors import BadInput

Option = Checkpoint.Option
TRANSCRIPT_BATCHES = 200
RENDERER = MarkdownIt("js-default").disable(["link", "image", "autolink", "reference"])  # HTML is escaped


class AnswerForm(BaseDialogForm):
    form_before_template = "admin/answer.html"
    option = ""

    comment = forms.CharField(
        required=False,
        max_length=20_000,
        widget=UnfoldAdminTextareaWidget({"rows": 4}),
        help_text="Kept with your answer. On a retry, the task's executor and reviewers get it as guidance.",
    )

    def get_before_template_context(self, request: HttpRequest, object_id: Any = None) -> dict[str, Any]:
        checkpoint = get_object_or_404(Checkpoint, pk=object_id)
        return {"checkpoint": checkpoint, "effect": checkpoint.offered.get(self.option, "")}


def _name(option: Option) -> str:
    return f"answer_{option.name.lower()}"


def _answer(request: HttpRequest, checkpoint: Checkpoint, option: Option, comment: str = "") -> None:
    try:
        answers.answer(checkpoint, option, by=request.user.get_username(), comment=comment)
    except (answers.Refused, BadInput) as refusal:
        messages.error(request, str(refusal))
    else:
        messages.success(request, f"Checkpoint {checkpoint.pk}: answered {option}.")


def _detail_action(option: Option) -> Callable[..., HttpResponse]:
    def handle(_: "CheckpointAdmin", request: HttpRequest, form: AnswerForm, object_id: str) -> HttpResponse:
        _answer(request, get_object_or_404(Checkpoint, pk=object_id), option, form.cleaned_data["comment"])
        return HttpResponse(headers={"HX-Redirect": reverse("admin:orchestration_checkpoint_changelist")})

    handle.__name__ = _name(option)
    variants = {Option.RETRY: ActionVariant.PRIMARY, Option.ABORT: ActionVariant.DANGER}
    form = type("Form", (AnswerForm,), {"option": option})
    decorate = action(
        description=option.label,
        url_path=option.value,
        permissions=["answer"],
        variant=variants.get(option, ActionVariant.DEFAULT),
        dialog={"title": option.label, "form_class": form, "form_submit_text": option.label},
    )
    return decorate(handle)  # type: ignore[no-any-return]


@admin.register(Checkpoint)
class CheckpointAdmin(Record):
    list_display = ["__str__", "standing", "reason", "session", "created_at"]
    list_filter = ["kind", "answer"]
    list_select_related = ["session__epic"]
    ordering = ["answer", "-pk"]
    actions = ["retry_selected"]
    actions_detail = [_name(option) for option in Option]
    fields = ["reason", "session", "task", "gate", "open_problems", "suggestion", "choices", "commit"]

    answer_retry = _detail_action(Option.RETRY)
    answer_continue = _detail_action(Option.CONTINUE)
    answer_accept = _detail_action(Option.ACCEPT)
    answer_skip = _detail_action(Option.SKIP)
    answer_skip_alone = _detail_action(Option.SKIP_ALONE)
    answer_abort = _detail_action(Option.ABORT)

    def get_actions_detail(self, request: HttpRequest, object_id: str) -> list[Any]:
        checkpoint = self.get_object(request, object_id)
        offered = checkpoint.offered if checkpoint else {}
        return [each for each in super().get_actions_detail(request, object_id) if each.path in offered]

    def get_fields(self, request: HttpRequest, obj: Checkpoint | None = None) -> list[str]:
        return self.fields + (["answer", "comment", "answered_by", "answered_at"] if obj and obj.answer else [])

    def has_answer_permission(self, request: HttpRequest, object_id: str | None = None) -> bool:
        return request.user.has_perm("orchestration.change_checkpoint")

    @admin.action(description="Retry the selected checkpoints", permissions=["answer"])
    def retry_selected(self, request: HttpRequest, checkpoints: QuerySet[Checkpoint]) -> None:
        for checkpoint in checkpoints:
            _answer(request, checkpoint, Option.RETRY)

    @display(description="Answer", label=COLOURS)
    def standing(self, checkpoint: Checkpoint) -> str:
        return checkpoint.answer or "open"

    def open_problems(self, checkpoint: Checkpoint) -> SafeString | str:
        return listed(checkpoint.problems)

    @display(description="Options")
    def choices(self, checkpoint: Checkpoint) -> SafeString | str:
        return listed([f"{Option(option).label}: {effect}" for option, effect in checkpoint.options])


@admin.register(Session)
class SessionAdmin(Record):
    list_display = ["__str__", "state", "branch", "started_at"]
    list_filter = ["status"]
    list_select_related = ["epic"]
    actions = ["pause", "resume", "abort"]
    fields = ["epic", "status", "branch", "started_at", "ended_at", "report"]

    def has_control_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("orchestration.change_session")

    @admin.action(description="Pause the selected runs", permissions=["control"])
    def pause(self, request: HttpRequest, sessions: QuerySet[Session]) -> None:
        for session in sessions:
            control.pause(session.pk)

    @admin.action(description="Resume the selected runs", permissions=["control"])
    def resume(self, request: HttpRequest, sessions: QuerySet[Session]) -> None:
        for session in sessions:
            control.resume(session.pk)

    @admin.action(description="Abort the selected runs", permissions=["control"])
    def abort(self, request: HttpRequest, sessions: QuerySet[Session]) -> None:
        for session in sessions:
            control.abort(session.pk, f"Aborted by {request.user.get_username()}.")

    def branch(self, session: Session) -> str:
        return session.epic.branch

    def report(self, session: Session) -> SafeString:
        html = SafeString(RENDERER.render(summary.markdown(session)))
        return SafeString(render_to_string("admin/report.html", {"report": html}))


class CostRows(Rows):
    model = Cost
    fields = ["adapter", "model", "input_tokens", "output_tokens", "usd"]


@admin.register(Attempt)
class AttemptAdmin(Record):
    list_display = ["__str__", "task", "result", "failure", "started_at", "ended_at"]
    list_filter = ["phase", "outcome"]
    list_select_related = ["task"]
    fields = ["session", "task", "phase", "outcome", "failure", "started_at", "ended_at", "transcript"]
    inlines = [CostRows]

    @display(description="Outcome", label=COLOURS)
    def result(self, attempt: Attempt) -> str:
        return attempt.outcome or ("running" if attempt.token else "queued")

    @display(description="End of the transcript")
    def transcript(self, attempt: Attempt) -> SafeString:
        batches = reversed(attempt.output.order_by("-pk")[:TRANSCRIPT_BATCHES])
        return preformatted("\n".join(map(str, batches))[-100_000:])


@admin.register(Event)
class EventAdmin(Record):
    list_display = ["id", "created_at", "message", "session"]
    list_filter = ["kind"]
    list_select_related = ["session__epic"]
    fields = ["session", "task", "kind", "message", "created_at"]
