"""Where a one-time link leads."""

from django.conf import settings
from django.contrib.auth import login
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from dashboard import signin
from dashboard.account_forms import FirstAccount
from dashboard.models import SignInLink


@never_cache
@sensitive_post_parameters()
@require_http_methods(["GET", "POST"])
def sign_in(request: HttpRequest, token: str) -> HttpResponse:
    user = None
    if not settings.PASSWORDS:
        user = signin.redeem(token)
    elif signin.unspent(token).exists() and not signin.has_accounts():
        form = FirstAccount(request.POST if request.method == "POST" else None)
        if not form.is_valid():
            return render(request, "first_account.html", {"form": form})
        with transaction.atomic():
            user = form.save() if SignInLink.objects.all().delete()[0] else None
    if user:
        login(request, user, settings.AUTHENTICATION_BACKENDS[-1])
    if request.user.is_authenticated:
        return redirect("home")
    return render(request, "link_used.html", {"passwords": settings.PASSWORDS}, status=403)
