"""From an empty board to a running plan, without a terminal."""

from pathlib import Path
from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from dashboard import epics, starting
from dashboard.access import actor_of, requires
from dashboard.models import Scope
from dashboard.views.frame import frame, page
from sdd.models import Project, Task

SWITCHED_ON = 3  # levels


class ProjectForm(forms.Form):
    path = forms.CharField(label=_("Repository folder"), max_length=1000)

    def clean_path(self) -> str:
        return starting.repository(self.cleaned_data["path"])


class RunForm(forms.Form):
    project = forms.ModelChoiceField(Project.objects.order_by("name"), label=_("Project"), empty_label=None)
    plan = forms.CharField(
        label=_("Plan"),
        max_length=1000,
        widget=forms.TextInput({"list": "plans"}),
        help_text=_("Its file or folder, from the repository's root."),
    )
    agent = forms.CharField(
        label=_("Agent"), required=False, max_length=200, help_text=_("Optional: a definition from .claude/agents/.")
    )
    tag = forms.CharField(label=_("Tag"), required=False, max_length=200, help_text=_("Optional: a Taskmaster tag."))
    look_ahead = forms.BooleanField(
        label=_("Look ahead: start tasks on work that is still under review"),
        required=False,
        help_text=_("Quicker. What is spent on such a task is at risk until its dependencies have landed."),
    )
    fresh = forms.BooleanField(label=_("Start afresh, ending an earlier run of this plan"), required=False)

    def clean_look_ahead(self) -> int | None:
        return SWITCHED_ON if self.cleaned_data["look_ahead"] else None


@requires(Scope.RUN)
def start(request: HttpRequest) -> HttpResponse:
    adding = ProjectForm(request.POST if "path" in request.POST else None, label_suffix="")
    running = RunForm(request.POST if request.method == "POST" and not adding.is_bound else None, label_suffix="")
    if adding.is_bound and not request.user.has_perm("sdd.add_project"):
        raise PermissionDenied
    if adding.is_valid():
        added = Project.at(Path(adding.cleaned_data["path"]))
        return redirect(f"{request.path}?project={added.pk}")
    preview = None
    if running.is_valid() and "preview" in request.POST:
        try:
            preview = starting.preview(*(running.cleaned_data[name] for name in ("project", "plan", "tag")))
        except ValidationError as error:
            running.add_error(None, error)
    elif running.is_valid():
        try:
            began = timezone.now()
            session = starting.start(by=actor_of(request), **running.cleaned_data)
            if not session.ended_at or session.started_at >= began:
                return redirect(f"/?run={session.pk}")
            running.add_error("plan", _("This plan's run has ended. To run it again, start afresh."))
        except ValidationError as error:
            running.add_error(None, error)
    chosen = request.POST.get("project") or request.GET.get("project", "")
    projects = list(Project.objects.order_by("-pk"))
    project = next((each for each in projects if str(each.pk) == chosen), projects[0] if projects else None)
    plans = starting.plans_in(project) if project else []
    running.initial = {"project": project, "plan": next(iter(plans), "")}
    running.fields["project"].widget.attrs["data-reloads"] = ""
    context: dict[str, Any] = {"adding": adding, "running": running, "project": project, "plans": plans}
    if preview:
        tasks = [Task(key=unit["id"], title=unit["title"], depends_on=unit["depends_on"]) for unit in preview["units"]]
        context["preview"] = preview | {"graph": epics.graph(tasks), "listed": preview["units"][: epics.DRAWN]}
    return page(request, "start", frame() | context, code=400 if adding.errors or running.errors else 200)
