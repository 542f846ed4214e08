"""The documents that Bob has written for an epic, to read and edit."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from dashboard.access import actor_of, requires
from dashboard.models import Scope
from dashboard.views.frame import frame, page
from orchestration.bob import asks, drafts, editing
from orchestration.engine.states import Refused
from orchestration.models import Session
from sdd.errors import BadInput
from sdd.formats import story_file


@requires(Scope.READ)
def plan(request: HttpRequest, pk: int) -> HttpResponse:
    session = get_object_or_404(Session.objects.select_related("epic__project"), epic=pk)
    documents = list(session.epic.documents.exclude(text=""))
    first = next((each for each in documents if each.label == drafts.STORY), documents[0] if documents else None)
    shown = next((each for each in documents if str(each.pk) == request.GET.get("document")), first)
    text, problem = shown.text if shown else "", ""
    if request.method == "POST" and shown:
        text = request.POST.get("text", "")
        try:
            editing.save(shown, text, actor_of(request))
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
