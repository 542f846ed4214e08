from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from unfold.decorators import display

from dashboard.access import actor_of
from dashboard.admin.base import Record, badge
from dashboard.evidence import diffs, dossier
from dashboard.inputs import AnswerForm, cleaned
from dashboard.templatetags.dera import option as label
from orchestration import summary
from orchestration.engine import answers
from orchestration.engine.states import Refused
from orchestration.models import Checkpoint
from sdd.errors import BadInput

Option = Checkpoint.Option


@admin.register(Checkpoint)
class CheckpointAdmin(Record):
    list_display = ["question", "standing", "session", "created_at"]
    list_filter = ["kind"]
    list_select_related = ["session__epic"]
    ordering = ["answer", "-pk"]
    # Only what can be undone, and waives nothing, is offered in bulk.
    actions = ["retry_selected", "skip_selected"]

    def has_answer_permission(self, request: HttpRequest) -> bool:
        return actor_of(request).may_answer

    def get_list_display(self, request: HttpRequest) -> list[str]:
        return [*self.list_display, "decide"] if self.has_answer_permission(request) else self.list_display

    @display(description=_("checkpoint"))
    def question(self, checkpoint: Checkpoint) -> str:
        return f"c{checkpoint.pk} · {checkpoint.reason}"

    @display(description=_("answer"))
    def standing(self, checkpoint: Checkpoint) -> SafeString:
        return badge(checkpoint.answer or "open", label(checkpoint.answer or "open"))

    @display(description=_("Decide"))
    def decide(self, checkpoint: Checkpoint) -> SafeString:
        url = reverse("admin:orchestration_checkpoint_change", args=[checkpoint.pk])
        options = ((url, option, label(option)) for option in checkpoint.offered)
        buttons = format_html_join("", '<a class="button small" href="{}?option={}">{}</a>', options)
        return format_html('<div class="choices">{}</div>', buttons)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        """The options and a comment, with the evidence beside them."""
        if not self.has_view_permission(request) or (
            request.method == "POST" and not self.has_answer_permission(request)
        ):
            raise PermissionDenied
        if (checkpoint := self.get_object(request, object_id)) is None:
            raise Http404
        if request.method == "POST" and self._answer(request, checkpoint, request.POST):
            return redirect("admin:orchestration_checkpoint_changelist")
        session, task = checkpoint.session, checkpoint.task
        number, base = request.GET.get("page"), checkpoint.story.base or session.epic.base
        if task:
            change = dossier.diff(session, task, number)
        else:
            change = diffs.page(session.clone, base, checkpoint.commit, number)
        context = {
            "original": checkpoint,
            "checkpoint": checkpoint,
            "task": task,
            "may": {"answer": self.has_answer_permission(request)},
            "chosen": request.POST.get("option") or request.GET.get("option"),
            "comment": request.POST.get("comment", ""),
            **change,
            "task_spend": summary.spend_of(attempt__task=task) if task else None,
            "run_spend": summary.total_spend(session),
            **(dossier.judged(task) if task else {}),
        }
        return self._page(request, "admin/decide.html", context, 400 if request.method == "POST" else 200)

    @admin.action(description=_("Retry the selected checkpoints"), permissions=["answer"])
    def retry_selected(self, request: HttpRequest, checkpoints: QuerySet[Checkpoint]) -> HttpResponse | None:
        return self._in_bulk(request, checkpoints, Option.RETRY)

    @admin.action(description=_("Skip the selected checkpoints' tasks"), permissions=["answer"])
    def skip_selected(self, request: HttpRequest, checkpoints: QuerySet[Checkpoint]) -> HttpResponse | None:
        return self._in_bulk(request, checkpoints, Option.SKIP)

    def _in_bulk(self, request: HttpRequest, selected: QuerySet[Checkpoint], option: str) -> HttpResponse | None:
        fitting = [c for c in selected if option in c.offered and c.kind != Checkpoint.Kind.DESTRUCTIVE]
        if "comment" not in request.POST:
            context = {"checkpoints": fitting, "left_out": len(selected) - len(fitting), "option": option}
            return self._page(request, "admin/decide_many.html", context)
        for checkpoint in fitting:
            self._answer(request, checkpoint, {"option": option, "comment": request.POST["comment"]})
        return None

    def _answer(self, request: HttpRequest, checkpoint: Checkpoint, data: Any) -> bool:
        try:
            answers.answer(checkpoint, by=actor_of(request), **cleaned(AnswerForm(data)))
        except (Refused, BadInput, ValidationError) as refusal:
            messages.error(request, " ".join(getattr(refusal, "messages", [str(refusal)])))
            return False
        messages.success(request, gettext("Checkpoint %(number)s is answered.") % {"number": checkpoint.pk})
        return True

    def _page(self, request: HttpRequest, template: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
        frame = self.admin_site.each_context(request) | {"opts": self.opts, "title": gettext("Decide")}
        return TemplateResponse(request, template, frame | context, status=status)
