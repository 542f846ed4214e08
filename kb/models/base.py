"""What several kinds of row have in common."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from sdd.models import Project


class Owned(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="+", verbose_name=_("project"))
    created_at = models.DateTimeField(_("created at"), default=timezone.now)

    class Meta:
        abstract = True


class Decided(Owned):
    """Something that an agent has proposed, and that does nothing until a person approves it."""

    class Status(models.TextChoices):
        PROVISIONAL = "provisional", _("Provisional")
        APPROVED = "approved", _("Approved")
        REJECTED = "rejected", _("Rejected")

    status = models.CharField(_("status"), max_length=20, choices=Status, default=Status.PROVISIONAL)
    decided_by = models.TextField(_("answered by"), blank=True)

    class Meta:
        abstract = True
