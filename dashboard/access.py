"""Who is calling, and what they may do. Every door asks here."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache

from dashboard.models import Scope, Token, digest_of
from orchestration.engine.states import Actor

PERMISSIONS = {
    Scope.READ: "sdd.view_task",
    Scope.RUN: "orchestration.change_session",
    Scope.ANSWER: "orchestration.change_checkpoint",
}
View = Callable[..., HttpResponse]


@dataclass(frozen=True)
class Caller:
    key: str
    name: str
    scopes: frozenset[str]
    is_token: bool = False

    @property
    def actor(self) -> Actor:
        return Actor(self.name, may_answer=Scope.ANSWER in self.scopes, is_token=self.is_token)


def from_user(user: Any) -> Caller | None:
    if not user.is_authenticated:
        return None
    scopes = frozenset(scope.value for scope, permission in PERMISSIONS.items() if user.has_perm(permission))
    return Caller(f"user-{user.pk}", user.get_username(), scopes)


def from_header(authorization: str) -> Caller | None:
    scheme, _, secret = authorization.partition(" ")
    token = Token.objects.filter(digest=digest_of(secret.strip())).first() if scheme.lower() == "bearer" else None
    if token is None or token.state != "active":
        return None
    if not token.used_at or timezone.now() - token.used_at > timedelta(minutes=1):
        Token.objects.filter(pk=token.pk).update(used_at=timezone.now())
    return Caller(f"token-{token.pk}", token.name, frozenset(token.scopes), is_token=True)


def actor_of(request: HttpRequest) -> Actor:
    return Actor(request.user.get_username(), may_answer=request.user.has_perm(PERMISSIONS[Scope.ANSWER]))


def requires(scope: Scope) -> Callable[[View], View]:
    """For pages, which take a login and never a token."""

    def decorate(view: View) -> View:
        @never_cache
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            if not request.user.is_authenticated:
                partial = "HX-Request" in request.headers
                login = redirect_to_login("/" if partial else request.get_full_path())
                return HttpResponse(status=401, headers={"HX-Redirect": login.url}) if partial else login
            if not request.user.has_perm(PERMISSIONS[scope]):
                raise PermissionDenied
            return view(request, *args, **kwargs)

        return guarded

    return decorate
