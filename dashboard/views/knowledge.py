"""The Knowledge page: search, entries, graph, health and chat."""

import math
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard.access import PERMISSIONS, requires
from dashboard.inputs import optional_id
from dashboard.models import Scope
from dashboard.views.frame import frame, page
from kb import curation, entries, graph
from kb.entries import Fact
from kb.models import TYPES, Curation, Entry, Message
from orchestration.knowledge import chat, curating, service
from sdd.errors import BadInput
from sdd.models import Project

TABS = {"search": _("Search"), "entries": _("Entries"), "graph": _("Graph"), "health": _("Health"), "chat": _("Chat")}
RINGS = {0: (0, 0), 1: (24, 25), 2: (42, 44)}  # how far from the middle each hop is drawn, in per cent


class Asked(forms.Form):
    project = forms.ModelChoiceField(Project.objects.all(), required=False)
    tab = forms.ChoiceField(required=False, choices=TABS.items())
    q = forms.Field(required=False)
    type = forms.ChoiceField(required=False, choices=[(name, name) for name in TYPES])
    status = forms.ChoiceField(required=False, choices=Entry.Status)
    entry = optional_id()


@requires(Scope.READ)
def knowledge(request: HttpRequest) -> HttpResponse:
    if not (form := Asked(request.GET)).is_valid():
        return page(request, "problem", {"form": form}, part="problem", code=400)
    asked, projects = form.cleaned_data, list(Project.objects.order_by("name"))
    notice = Message.objects.filter(unread=True).select_related("project").last()
    project = asked["project"] or (notice.project if notice else max(projects, key=lambda each: each.pk, default=None))
    tab = asked["tab"] or ("chat" if notice and not asked["project"] else "search")
    context: dict[str, Any] = {"projects": projects, "project": project, "tab": tab, "tabs": TABS, "asked": asked}
    if project and request.method == "POST":
        if not request.user.has_perm(PERMISSIONS[Scope.RUN]):
            raise PermissionDenied
        try:
            if said := _act(request, project):
                messages.success(request, said)
            return redirect(request.get_full_path())
        except BadInput as error:
            context |= {"problem": str(error).strip(), "typed": request.POST.get("text", "")}
    if project:
        service.refresh(project)
        context |= _tab(request, project, tab, asked)
    return page(request, "knowledge", frame() | context, code=400 if "problem" in context else 200)


def _act(request: HttpRequest, project: Project) -> str:
    name, text, number = request.user.get_username(), request.POST.get("text", ""), request.POST.get("id", "")
    chosen = {"project": project, "pk": number if number.isdecimal() and len(number) < 19 else 0}
    match request.POST.get("do"):
        case "say":
            chat.say(project, name, text)
        case "add":
            kind = request.POST.get("type", "")
            if not 0 < len(text.strip()) <= entries.LONGEST:
                raise BadInput(gettext("Write what is to be remembered."), "")
            outcome = service.add(project, [Fact(text, kind if kind in TYPES else "note")], source="chat", by=name)
            if outcome.refused:
                raise BadInput(gettext("That holds what looks like a secret, so it is not kept."), "")
            return gettext("Done.") if outcome.added else gettext("That is known already.")
        case "archive" | "restore" as action:
            entries.shelve(get_object_or_404(Entry, **chosen), archived=action == "archive")
        case "curate":
            return str(curating.curate(project))
        case "undo":
            restored = curation.undo(get_object_or_404(Curation, **chosen))
            return gettext("Entries put back: %(count)s.") % {"count": restored}
        case "skills":
            return gettext("Skills proposed: %(count)s.") % {"count": len(curating.propose_skills(project))}
        case "reindex":
            return service.reindex(project)
    return ""


def _tab(request: HttpRequest, project: Project, tab: str, asked: dict[str, Any]) -> dict[str, Any]:
    known = Entry.objects.filter(project=project).select_related("task").order_by("-updated_at", "-pk")
    match tab:
        case "search" if asked["q"]:
            return {"found": service.find(project, asked["q"], request.user.get_username(), limit=12, wait=True)}
        case "entries":
            chosen = known.filter(**{name: asked[name] for name in ("type", "status") if asked[name]})
            shown = Paginator(chosen, 30).get_page(request.GET.get("page"))
            return {"shown": shown, "types": TYPES, "statuses": Entry.Status.choices}
        case "graph":
            middle = (
                get_object_or_404(known, pk=asked["entry"]) if asked["entry"] else known.filter(Entry.SERVED).first()
            )
            return {"middle": middle, **_drawing(graph.related([middle]) if middle else [])}
        case "health":
            return {
                "health": service.overview(project),
                "curations": Curation.objects.filter(project=project).order_by("-pk")[:10],
            }
        case "chat":
            said = Message.objects.filter(project=project)
            said.filter(unread=True).update(unread=False)
            return {"said": list(said.order_by("-pk")[:40])[::-1]}
    return {}


def _drawing(relations: list[graph.Relation]) -> dict[str, Any]:
    places: dict[Entry | None, tuple[str, str]] = {}
    for hops, (across, down) in RINGS.items():
        ring = [each.entry for each in relations if each.hops == hops]
        for number, entry in enumerate(ring):
            angle = 2 * math.pi * (number + hops / 3) / len(ring)
            places[entry] = f"{50 + across * math.cos(angle):.1f}", f"{50 + down * math.sin(angle):.1f}"
    return {
        "nodes": [(each, places[each.entry]) for each in relations],
        "edges": [(*places[each.via], *places[each.entry]) for each in relations if each.via],
    }
