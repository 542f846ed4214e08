"""Bob's pages: a new request, the onboarding wizard, and an epic's documents."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext_lazy as _

from dashboard import starting
from dashboard.access import actor_of, requires
from dashboard.models import Scope
from dashboard.views.frame import frame, page
from orchestration import doctor
from orchestration.bob import asks, drafts, editing, onboarding, requests, tree
from orchestration.engine.states import Refused
from orchestration.models import Request, Session
from sdd.errors import BadInput
from sdd.formats import story_file
from sdd.models import Project

SETS_UP = "sdd.change_project"  # Its commands are run on this machine.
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


@requires(Scope.READ)
def plan(request: HttpRequest, pk: int) -> HttpResponse:
    session = get_object_or_404(Session.objects.select_related("epic__project"), epic=pk)
    documents = list(session.epic.documents.exclude(text=""))
    first = next((each for each in documents if each.label == drafts.STORY), documents[0] if documents else None)
    shown = next((each for each in documents if str(each.pk) == request.GET.get("document")), first)
    text, problem = shown.text if shown else "", ""
    if request.method == "POST" and shown:
        try:
            editing.save(shown, text := request.POST.get("text", ""), actor_of(request))
            return redirect(f"{request.path}?document={shown.pk}")
        except (BadInput, Refused) as error:
            problem = str(error)
    context = {
        "session": session,
        "documents": [(each, each.path.removeprefix(f"{session.request.folder}/")) for each in documents],
        "shown": shown,
        "parts": story_file.split(text) if shown and shown.label == drafts.STORY and not problem else ("", text),
        "text": text,
        "problem": problem,
        "editable": editing.is_open(session),
        "editing": bool(problem) or "edit" in request.GET,
        "checkpoints": session.checkpoints.filter(answer="", key__in=[asks.PLAN, asks.CHOICE, "go"]),
    }
    return page(request, "plan", frame() | context, code=400 if problem else 200)
