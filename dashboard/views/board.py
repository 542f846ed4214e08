from typing import Any

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from dashboard import cards
from dashboard.access import requires
from dashboard.evidence import dossier, transcripts
from dashboard.inputs import optional_id
from dashboard.models import Scope
from dashboard.views.frame import frame, page, part_of, shared
from orchestration.bob import status, surface
from orchestration.engine import steering
from orchestration.models import Checkpoint, Output, Session
from sdd.models import Project, Task

CARDS, MOST_CARDS, RUNS = 25, 1000, 50
TABS = {
    "overview": _("Overview"),
    "transcript": _("Transcript"),
    "diff": _("Diff"),
    "checks": _("Checks"),
    "history": _("History"),
}
STATES = {"stopped": _("Needs a person"), "running": _("Running"), "done": _("Done"), "out": _("Left out")}


class Query(forms.Form):
    """All that the board's URL can say."""

    q = forms.CharField(required=False, max_length=200)
    state = forms.ChoiceField(required=False, choices=STATES.items())
    agent = forms.CharField(required=False, max_length=200)
    limit = forms.IntegerField(required=False, min_value=1, max_value=MOST_CARDS)
    tab = forms.ChoiceField(required=False, choices=TABS.items())
    project = optional_id()
    run = optional_id()
    task = optional_id()
    before = optional_id()
    after = optional_id()
    page = optional_id()


@require_safe
@requires(Scope.READ)
@shared
def board(request: HttpRequest) -> HttpResponse:
    form, part = Query(request.GET), part_of(request)
    if not form.is_valid():
        return page(request, "problem", {"form": form}, part="problem", code=400)
    asked = form.cleaned_data
    if part in {"panel", "panel-live"}:
        return page(request, "board", _panel(asked), part=part.replace("-", "_"))
    context = frame() | _board(asked) | _choices(asked) | {"asked": asked}
    if part != "live":
        context |= _panel(asked)
    return page(request, "board", context)


def _board(asked: dict[str, Any]) -> dict[str, Any]:
    scope = {"epic__project": asked["project"], "pk": asked["run"]}
    sessions = Session.objects.filter(**{name: value for name, value in scope.items() if value is not None})
    limit = asked["limit"] or CARDS
    return {
        "empty": not Session.objects.exists(),
        "columns": cards.columns(_tasks(sessions, asked), limit, left_out=asked["state"] == "out"),
        "next_limit": min(limit * 4, MOST_CARDS) if limit < MOST_CARDS else None,
        "totals": cards.totals(sessions),
        "pipelines": cards.pipelines(sessions),
        "agents": status.working_agents(),
        "alerts": surface.in_order(Checkpoint.objects.filter(answer="").select_related("session")[:50])[:3],
    }


def _tasks(sessions: QuerySet[Session], asked: dict[str, Any]) -> QuerySet[Task]:
    tasks = cards.tasks_of(sessions).filter(cards.STATES.get(asked["state"], Q()))
    for word in asked["q"].split():
        tasks = tasks.filter(Q(key__iexact=word) | Q(title__icontains=word))
    if agent := asked["agent"]:
        usual = sessions.filter(agent__in=[agent, ""] if agent == "dev" else [agent])
        tasks = tasks.filter(Q(agent=agent) | Q(agent="", story__epic__session__in=usual))
    return tasks


def _choices(asked: dict[str, Any]) -> dict[str, Any]:
    """The executors are those of the runs that are offered, and the one that is chosen."""
    runs = list(Session.objects.select_related("epic").order_by("-pk")[:RUNS])
    tasks = Task.objects.filter(story__epic__in=[run.epic_id for run in runs])
    named = {*tasks.values_list("agent", flat=True).order_by().distinct(), *(run.agent for run in runs)}
    if asked["agent"]:
        named.add(asked["agent"])
    return {
        "projects": Project.objects.order_by("name"),
        "runs": runs,
        "executors": sorted({name or "dev" for name in named}),
        "states": STATES,
    }


def _panel(asked: dict[str, Any]) -> dict[str, Any]:
    if asked["task"] is None:
        return {}
    task = get_object_or_404(Task, pk=asked["task"])
    card, tab = cards.cards([task])[task.pk], asked["tab"] or "overview"
    context = {"open": card, "task": task, "tab": tab, "tabs": TABS, "actions": steering.offered(task, card.session)}
    match tab:
        case "overview":
            kept = dossier.latest_work(task, card.session.clone)[1]
            return context | dossier.judged(task) | {"kept": kept, "told": dossier.told(task)}
        case "history":
            return context | dossier.history(task)
        case "checks":
            return context | {"check_runs": task.check_runs.order_by("-pk")[:20]}
        case "diff":
            return context | dossier.diff(card.session, task, asked["page"])
    output = Output.objects.filter(attempt__task=task)
    return context | {"transcript": transcripts.page(output, before=asked["before"], after=asked["after"])}
