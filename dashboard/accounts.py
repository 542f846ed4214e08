"""Logging in with an e-mail address and a password."""

from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import User
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render


class EmailBackend(ModelBackend):
    """Sessions name their backend, so one that began with a sign-in link is no good where this is the only one."""

    def authenticate(self, request: HttpRequest | None, username: str | None = None, *args: Any, **kwargs: Any) -> Any:
        return super().authenticate(request, _known(username or ""), *args, **kwargs)


def who_tries(request: HttpRequest, credentials: dict[str, str] | None) -> str:
    """Failures count against the account, however its name was typed."""
    return _known((credentials or request.POST).get("username", ""))


def locked_out(request: HttpRequest, *_: Any) -> HttpResponse:
    return render(request, "locked_out.html", status=429)


def _known(typed: str) -> str:
    named = User.objects.filter(Q(username__iexact=typed) | Q(email__iexact=typed) & ~Q(email=""))
    return named.order_by("pk").values_list("username", flat=True).first() or typed.lower()[:150]
