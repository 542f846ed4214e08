"""A new request for Bob."""

from contextlib import suppress
from pathlib import Path

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from dashboard import starting
from dashboard.access import actor_of, requires
from dashboard.models import Scope
from dashboard.views.frame import frame, page
from dashboard.views.wizard import SETS_UP
from orchestration.bob import requests, tree
from orchestration.models import Request
from sdd.errors import BadInput
from sdd.models import Project

HELD = "held_request"


class RequestForm(forms.Form):
    project = forms.ModelChoiceField(Project.objects.order_by("name"), label=_("Project"), empty_label=None)
    request = forms.CharField(
        label=_("What would you like done?"),
        required=False,
        max_length=requests.LONGEST,
        widget=forms.Textarea({"rows": 3}),
        help_text=_("Bob plans it, and writes no code until you approve the plan."),
    )


@requires(Scope.RUN)
def new_request(request: HttpRequest) -> HttpResponse:
    held = None if request.method == "POST" else request.session.pop(HELD, None)
    form = RequestForm(request.POST or None, initial=held or request.GET.dict(), label_suffix="")
    if form.is_valid():
        project, text = form.cleaned_data["project"], form.cleaned_data["request"]
        with suppress(BadInput):
            if request.user.has_perm(SETS_UP) and tree.detect(Path(project.path)).path == Request.Path.ONBOARDING:
                request.session[HELD] = {"project": project.pk, "request": text}
                return redirect("wizard", project.pk)
        try:
            return redirect(f"/?run={starting.ask(project, text, actor_of(request)).pk}")
        except ValidationError as error:
            form.add_error(None, error)
    return page(request, "request", frame() | {"form": form}, code=400 if form.errors else 200)
