"""What is known, and the files that it is about."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from kb.models.base import Owned
from sdd.models import Epic, Story, Task

TYPES = """
    decision spec issue goal plan architecture business-rule code-change dependency integration bug fix test review vuln
    doc research user-context history command file-structure ui-pattern stack env-config note
""".split()  # noqa: SIM905


class Entry(Owned):
    class Status(models.TextChoices):
        ACTIVE = "active", _("Active")
        SUPERSEDED = "superseded", _("Superseded")
        OBSOLETE = "obsolete", _("Obsolete")
        ARCHIVED = "archived", _("Archived")

    type = models.CharField(_("type"), max_length=20, choices=[(name, name) for name in TYPES], default="note")
    title = models.TextField(_("title"))
    summary = models.TextField(_("summary"), help_text="What agents are shown.")
    body = models.TextField(_("text"))
    status = models.CharField(_("status"), max_length=20, choices=Status, default=Status.ACTIVE)
    claimed = models.BooleanField(_("unlanded"), default=False, help_text="Nobody is told until its work has landed.")
    confidence = models.PositiveSmallIntegerField(_("confidence"), default=70)
    hash = models.CharField(max_length=64)
    source = models.CharField(_("source"), max_length=20, help_text="task, chat, import, editor or dera")
    ref = models.CharField("ref", max_length=500, blank=True)
    slot = models.PositiveIntegerField(default=0, help_text="Tells apart the lines of one import that share a ref.")
    agent = models.TextField(_("agent"), blank=True)
    epic = models.ForeignKey(Epic, models.SET_NULL, null=True, blank=True, related_name="+", verbose_name=_("epic"))
    story = models.ForeignKey(Story, models.SET_NULL, null=True, blank=True, related_name="+", verbose_name=_("story"))
    task = models.ForeignKey(Task, models.SET_NULL, null=True, blank=True, related_name="+", verbose_name=_("task"))
    revision = models.PositiveIntegerField(default=0, help_text="Of its task, when it was claimed.")
    superseded_by = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="supersedes")
    updated_at = models.DateTimeField(default=timezone.now)

    SERVED = models.Q(status=Status.ACTIVE, claimed=False)

    class Meta:
        verbose_name = _("entry")
        verbose_name_plural = _("entries")
        indexes = [
            models.Index(fields=["project", "hash"]),
            models.Index(fields=["project", "ref"]),
            models.Index(fields=["project", "-updated_at"]),
            models.Index(fields=["project", "status", "claimed", "type"]),
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def key(self) -> str:
        return f"entry:{self.pk}"


class EntryFile(models.Model):
    """A file that an entry is about, as it was then."""

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="files")
    path = models.CharField(max_length=1000, db_index=True)
    blob = models.CharField(max_length=64, blank=True, help_text="Empty if there was no such file.")
    before = models.CharField(max_length=64, blank=True, help_text="Without the change that the entry came from.")

    def __str__(self) -> str:
        return self.path
