"""An epic's page and its report."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from dashboard import cards, epics
from dashboard.access import requires
from dashboard.models import Scope
from dashboard.views.frame import frame, page, shared
from orchestration import summary
from orchestration.models import Session
from sdd.report import completion


@require_safe
@requires(Scope.READ)
@shared
def epic(request: HttpRequest, pk: int) -> HttpResponse:
    session = get_object_or_404(Session.objects.select_related("epic__project"), epic=pk)
    context = frame()
    if "report" in request.GET:
        report = summary.markdown(summary.summarise(session))
        return page(request, "report", context | {"session": session, "report": report})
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
        "completion": completion(session.trunk),
    }
    return page(request, "epic", context)
