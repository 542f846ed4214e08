"""The wizard that sets up a project."""

from pathlib import Path
from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext_lazy as _

from dashboard.access import requires
from dashboard.models import Scope
from dashboard.views.frame import frame, page
from orchestration import doctor
from orchestration.bob import onboarding
from sdd.errors import BadInput
from sdd.models import Project

SETS_UP = "sdd.change_project"  # Its commands are run on this machine.


class WizardForm(forms.Form):
    profile = forms.ChoiceField(
        label=_("When an AI writes code for you, which describes you best?"),
        widget=forms.RadioSelect,
        choices=[
            ("bob", _("Assisted (recommended): I cannot tell whether the code is right.")),
            ("advanced", _("Advanced: I can spot what is wrong, and mend it.")),
        ],
    )
    github = forms.BooleanField(
        label=_("Make a private repository on GitHub, and push my commits there"), required=False
    )

    def __init__(self, data: Any, found: onboarding.Survey) -> None:
        super().__init__(data, initial={"profile": found.profile, **found.commands}, label_suffix="")
        self.commands = list(found.commands)
        for key, command in found.commands.items():
            widget = forms.Textarea({"rows": 3}) if "\n" in command else forms.TextInput()
            self.fields[key] = forms.CharField(label=key, required=False, max_length=5000, widget=widget)
        if found.remote:
            del self.fields["github"]

    def command_fields(self) -> list[forms.BoundField]:
        return [self[key] for key in self.commands]


@requires(Scope.RUN)
def wizard(request: HttpRequest, pk: int) -> HttpResponse:
    if not request.user.has_perm(SETS_UP):
        raise PermissionDenied
    project = get_object_or_404(Project, pk=pk)
    root, form, problem = Path(project.path), None, ""
    try:
        form = WizardForm(request.POST or None, onboarding.survey(root))
        if form.is_valid():
            typed = {key: form.cleaned_data[key].replace("\r\n", "\n") for key in form.commands}
            onboarding.write(root, form.cleaned_data["profile"], typed)
            if form.cleaned_data.get("github"):
                onboarding.create_on_github(root)
            return redirect(f"/{'request' if form.cleaned_data['profile'] == 'bob' else 'start'}/?project={pk}")
    except BadInput as error:
        problem = str(error)
    context = {"project": project, "form": form, "problem": problem, "tools": doctor.tools()}
    return page(request, "wizard", frame() | context, code=400 if problem or (form and form.errors) else 200)
