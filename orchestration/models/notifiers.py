import re

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from orchestration import vault
from orchestration.models.events import last_event
from sdd.models import Project


class Notifier(models.Model):
    """Where news goes: an Apprise URL, or a Telegram bot and the one private chat that it serves."""

    name = models.SlugField(_("name"), max_length=100, unique=True)
    service = models.CharField(_("service"), max_length=100, blank=True, editable=False)
    sealed = models.TextField(editable=False, help_text="Its URL or token, under the vault key.")
    chat = models.PositiveBigIntegerField(
        _("Telegram chat"), null=True, blank=True, help_text=_("Your own user id. Leave it empty for an Apprise URL.")
    )
    project = models.ForeignKey(Project, models.SET_NULL, null=True, blank=True, editable=False, related_name="+")
    offset = models.PositiveBigIntegerField(default=0, editable=False, help_text="Telegram's next update.")
    cursor = models.PositiveBigIntegerField(default=last_event, editable=False, help_text="The last event sent.")
    failures = models.PositiveIntegerField(default=0, editable=False)
    retry_at = models.DateTimeField(null=True, blank=True, editable=False)
    last_error = models.TextField(_("last error"), blank=True, editable=False)

    class Meta:
        verbose_name = _("notifier")
        verbose_name_plural = _("notifiers")

    def __str__(self) -> str:
        return self.name

    def keep(self, secret: str) -> None:
        import apprise  # It loads a module for each of its services.

        secret = secret.strip().strip("\"'")
        if self.chat is not None and not re.fullmatch(r"[0-9]+:[\w-]+", secret, re.ASCII):
            raise ValidationError(_("That is no bot token. One looks like 123456:ABC-def."))
        service = (
            "Telegram" if self.chat is not None else getattr(apprise.Apprise.instantiate(secret), "service_name", "")
        )
        if not service:
            raise ValidationError(_("Apprise knows no such URL. One looks like ntfys://ntfy.example.com/topic."))
        self.service, self.sealed = str(service)[:100], vault.seal(secret)
        self.failures, self.retry_at, self.last_error = 0, None, ""
