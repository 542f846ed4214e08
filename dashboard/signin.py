"""One-time sign-in links. Agents can reach loopback too, so coming from there proves nothing."""

import secrets
from datetime import timedelta

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.utils import timezone

from dashboard.models import SignInLink, digest_of

PATH = "sign-in"
LIFETIME = timedelta(days=1)


def new_link(base_url: str) -> str:
    token, now = secrets.token_urlsafe(24), timezone.now()
    SignInLink.objects.filter(expires_at__lt=now).delete()
    SignInLink.objects.create(digest=digest_of(token), expires_at=now + LIFETIME)
    return f"{base_url}/{PATH}/{token}"


def redeem(token: str) -> User | None:
    spent, _ = SignInLink.objects.filter(digest=digest_of(token), expires_at__gt=timezone.now()).delete()
    if not spent:
        return None
    rights = {"is_staff": True, "is_superuser": True, "password": make_password(None)}
    return User.objects.get_or_create(username="operator", defaults=rights)[0]
