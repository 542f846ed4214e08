"""A project, its epics, and what planning wrote for them."""

from pathlib import Path

from django.db import models
from django.utils.translation import gettext_lazy as _


class Project(models.Model):
    name = models.CharField(_("name"), max_length=255)
    path = models.CharField(
        _("path"), max_length=1000, unique=True, help_text=_("The repository's folder on this machine.")
    )
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)

    class Meta:
        verbose_name = _("project")
        verbose_name_plural = _("projects")

    def __str__(self) -> str:
        return self.name

    @classmethod
    def at(cls, root: Path) -> "Project":
        return cls.objects.get_or_create(path=str(root), defaults={"name": root.name})[0]


class Epic(models.Model):
    project = models.ForeignKey(Project, models.PROTECT, related_name="epics", verbose_name=_("project"))
    title = models.TextField(_("title"))
    format = models.CharField(_("format"), max_length=20)
    source = models.TextField(_("source"), blank=True)  # The plan, as the user has it. A request has none.
    tag = models.TextField(_("tag"), blank=True)
    user_stories = models.JSONField(default=dict, blank=True)
    base = models.CharField(_("base"), max_length=64)  # The user's commit that the work started from.
    target = models.TextField(blank=True, help_text="The branch that the user was on.")
    branch = models.TextField(_("branch"))
    delivered = models.CharField(_("delivered"), max_length=64, blank=True)  # Where that branch stands in the checkout.
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)

    class Meta:
        verbose_name = _("epic")
        verbose_name_plural = _("epics")

    def __str__(self) -> str:
        return self.title


class Document(models.Model):
    """What planning wrote. It is a draft, which a person may edit, until it is committed on the epic's branch."""

    epic = models.ForeignKey(Epic, models.CASCADE, related_name="documents", verbose_name=_("epic"))
    path = models.CharField(_("path"), max_length=500)
    label = models.CharField(max_length=30)
    text = models.TextField(_("text"), blank=True, help_text="Empty for a file that is to be removed.")
    committed = models.BooleanField(default=False)

    class Meta:
        verbose_name = _("document")
        verbose_name_plural = _("documents")
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["epic", "path"], name="one_document_per_path")]

    def __str__(self) -> str:
        return self.path
