from django.contrib.admin.views.decorators import staff_member_required
from django.contrib.auth import login
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_safe

from dashboard import signin
from orchestration.models import Checkpoint


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    connection.ensure_connection()
    return JsonResponse({"status": "ok"})


@never_cache
@require_GET
def sign_in(request: HttpRequest, token: str) -> HttpResponse:
    if user := signin.redeem(token):
        login(request, user)
    return redirect("home") if request.user.is_authenticated else render(request, "link_used.html", status=403)


@staff_member_required
def home(request: HttpRequest) -> HttpResponse:
    """What needs a person, or else what is going on."""
    asking = Checkpoint.objects.filter(answer="").exists()
    return redirect("admin:orchestration_checkpoint_changelist" if asking else "admin:sdd_task_changelist")
