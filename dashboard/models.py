import hashlib
import secrets
from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from orchestration.models import Session


def digest_of(secret: str) -> str:
    """The secrets are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class SignInLink(models.Model):
    """A link that signs the local operator in once. Only a hash of its token is stored."""

    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Sign-in link until {self.expires_at}"


class Scope(models.TextChoices):
    READ = "read", _("Read everything")
    RUN = "run", _("Start and steer work")
    ANSWER = "answer", _("Answer checkpoints")


def usual_scopes() -> list[str]:
    return [Scope.READ.value, Scope.RUN.value]


def usual_expiry() -> datetime:
    return timezone.now() + timedelta(days=90)


def validate_scopes(scopes: list[str]) -> None:
    if not set(scopes) <= set(Scope.values):
        raise ValidationError(f"Choose from {', '.join(Scope.values)}.")


class Token(models.Model):
    name = models.CharField(_("name"), max_length=100)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField(_("begins with"), max_length=12, editable=False)
    scopes = models.JSONField(_("scopes"), default=usual_scopes, validators=[validate_scopes])
    expires_at = models.DateTimeField(_("expires at"), default=usual_expiry)
    revoked_at = models.DateTimeField(_("revoked at"), null=True, blank=True, editable=False)
    used_at = models.DateTimeField(_("last used"), null=True, blank=True, editable=False)

    class Meta:
        verbose_name = _("API token")
        verbose_name_plural = _("API tokens")

    def __str__(self) -> str:
        return self.name

    def new_secret(self) -> str:
        secret = f"dera_{secrets.token_urlsafe(32)}"
        self.digest, self.hint = digest_of(secret), secret[:9]
        return secret

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at <= timezone.now() else "active"


class IdempotencyKey(models.Model):
    """A caller's name for one request to start work, so that sending it again starts nothing."""

    caller = models.CharField(max_length=50)
    key = models.CharField(max_length=255)
    request = models.JSONField()
    session = models.ForeignKey(Session, models.CASCADE, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["caller", "key"], name="one_request_per_key")]

    def __str__(self) -> str:
        return self.key
