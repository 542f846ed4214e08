from typing import Any

from django.contrib.auth.models import AnonymousUser
from rest_framework import authentication, exceptions, permissions, throttling
from rest_framework.request import Request

from dashboard import access
from dashboard.access import Caller
from dashboard.models import Scope


class BearerAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[AnonymousUser, Caller] | None:
        if "Authorization" not in request.headers:
            return None
        if caller := access.from_header(request.headers["Authorization"]):
            return AnonymousUser(), caller
        raise exceptions.AuthenticationFailed("This token is unknown, expired or revoked.")

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


def caller_of(request: Request) -> Caller:
    if caller := request.auth or access.from_user(request.user):
        return caller
    raise exceptions.NotAuthenticated


class Scoped(permissions.BasePermission):
    """Reading takes `read`. Anything else takes the view's `write_scope`."""

    def has_permission(self, request: Request, view: Any) -> bool:
        needed = Scope.READ if request.method in permissions.SAFE_METHODS else getattr(view, "write_scope", Scope.RUN)
        self.message = f"This takes the scope `{needed}`."
        return needed in caller_of(request).scopes


class CallerThrottle(throttling.SimpleRateThrottle):
    scope = "caller"

    def get_cache_key(self, request: Request, view: Any) -> str:
        return f"throttle-{caller_of(request).key}"
