"""One-time sign-in links. Agents can reach loopback too, so coming from there proves nothing."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from dashboard.models import SignInLink, digest_of

PATH = "sign-in"
LIFETIME = timedelta(days=1)


def new_link(base_url: str) -> str:
    token, now = secrets.token_urlsafe(24), timezone.now()
    SignInLink.objects.filter(expires_at__lt=now).delete()
    SignInLink.objects.create(digest=digest_of(token), expires_at=now + LIFETIME)
    return f"{base_url}/{PATH}/{token}"


def has_accounts() -> bool:
    """Whether somebody who can add others has a password."""
    return User.objects.filter(is_superuser=True, is_active=True).exclude(password__startswith="!").exists()


def way_in(base_url: str, *, passwords: bool | None = None) -> str:
    """A new link; or, for a server that takes passwords and has an account, its plain address."""
    closed = (settings.PASSWORDS if passwords is None else passwords) and has_accounts()
    return base_url if closed else new_link(base_url)


def unspent(token: str) -> QuerySet[SignInLink]:
    return SignInLink.objects.filter(digest=digest_of(token), expires_at__gt=timezone.now())


def redeem(token: str) -> User | None:
    spent, _ = unspent(token).delete()
    if not spent:
        return None
    rights = {"is_staff": True, "is_superuser": True, "password": make_password(None)}
    return User.objects.get_or_create(username="operator", defaults=rights)[0]
