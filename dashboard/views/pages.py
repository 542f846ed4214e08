"""The inbox, an epic's page, and the health check."""

from django.core.paginator import Paginator
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from dashboard import cards, epics
from dashboard.access import requires
from dashboard.models import Scope
from dashboard.views.frame import frame, page, shared
from orchestration import summary
from orchestration.models import Checkpoint, Session
from sdd.report import completion


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    connection.ensure_connection()
    return JsonResponse({"status": "ok"})


@require_safe
@requires(Scope.READ)
@shared
def inbox(request: HttpRequest) -> HttpResponse:
    waiting = Checkpoint.objects.filter(answer="").select_related("session__epic__project", "story", "task")
    return page(request, "inbox", frame() | {"shown": Paginator(waiting, 25).get_page(request.GET.get("page"))})


@require_safe
@requires(Scope.READ)
@shared
def epic(request: HttpRequest, pk: int) -> HttpResponse:
    session = get_object_or_404(Session.objects.select_related("epic__project"), epic=pk)
    if "report" in request.GET:
        return page(
            request,
            "epic",
            frame() | {"session": session, "report": summary.markdown(summary.summarise(session))},
            part="report",
        )
    context, story = frame(), session.trunk
    stories = list(session.stories.defer("draft", "notes"))
    listed = session.tasks.filter(role="") if stories else session.tasks
    tasks = list(
        listed.only("story", "key", "role", "title", "status", "phase", "mark", "depends_on", "corrections", "revision")
    )
    epics.link_stories(stories, tasks)
    by_key, runs = {task.key: task for task in tasks}, Session.objects.filter(pk=session.pk)
    context |= {
        "session": session,
        "pipelines": cards.pipelines(runs),
        "stories": stories,
        "totals": cards.totals(runs),
        "graph": epics.graph(tasks),
        "timeline": epics.timeline(session),
        "first_pass": epics.first_pass(tasks),
        "by_agent": epics.spending(session, "agent"),
        "by_phase": epics.spending(session, "phase"),
        "user_stories": {name: [by_key[key] for key in keys] for name, keys in session.epic.user_stories.items()},
        "completion": completion(story),
    }
    return page(request, "epic", context)
