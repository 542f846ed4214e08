from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from dashboard.access import requires
from dashboard.models import Scope
from dashboard.views.frame import frame, page, shared
from orchestration.models import Checkpoint


@require_safe
@requires(Scope.READ)
@shared
def inbox(request: HttpRequest) -> HttpResponse:
    waiting = Checkpoint.objects.filter(answer="").select_related("session__epic__project", "story", "task")
    return page(request, "inbox", frame() | {"shown": Paginator(waiting, 25).get_page(request.GET.get("page"))})
