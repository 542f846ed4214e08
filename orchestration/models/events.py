from django.db import models
from django.utils.translation import gettext_lazy as _

from orchestration.models.runs import Session
from sdd.models import Task


class Event(models.Model):
    """Numbered by its key, append-only, and written in the transaction of the change that it tells of."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="events", verbose_name=_("run"))
    task = models.ForeignKey(Task, models.CASCADE, null=True, blank=True, related_name="events", verbose_name=_("task"))
    kind = models.CharField(_("kind"), max_length=30, db_index=True)
    message = models.TextField(_("message"))
    actor = models.TextField(_("who"), blank=True)  # Who decided it, if a person or a token did.
    data = models.JSONField(default=dict, blank=True)
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)

    class Meta:
        verbose_name = _("event")
        verbose_name_plural = _("events")
        ordering = ["pk"]
        indexes = [models.Index(fields=["session", "kind"])]

    def __str__(self) -> str:
        return self.message


def last_event() -> int:
    return Event.objects.values_list("pk", flat=True).last() or 0


class Decision(Event):
    """The audit trail: the events that a person or a token caused."""

    class Meta:
        proxy = True
        verbose_name = _("decision")
        verbose_name_plural = _("audit trail")


class CiResult(models.Model):
    session = models.ForeignKey(Session, models.CASCADE, related_name="ci_results", verbose_name=_("run"))
    commit = models.CharField(_("commit"), max_length=64)
    name = models.CharField(_("name"), max_length=200)
    passed = models.BooleanField(_("passed"))
    log = models.TextField(_("log"), blank=True)
    url = models.URLField(max_length=1000, blank=True)
    repair = models.ForeignKey(
        Task, models.SET_NULL, null=True, blank=True, related_name="ci_results", verbose_name=_("repair")
    )
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)

    class Meta:
        verbose_name = _("CI result")
        verbose_name_plural = _("CI results")

    def __str__(self) -> str:
        return f"{self.name} on {self.commit[:10]}"
