"""What search reads, and what it has been asked."""

import uuid

from django.db import models
from django.utils.translation import gettext_lazy as _

from kb.models.base import Owned
from sdd.models import Project, Task


class Library(models.Model):
    """The state of one project's index. Writers take this row's lock, so versions commit in order."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="library")
    epoch = models.UUIDField(default=uuid.uuid4, help_text="Changes when the chunks are made anew.")
    version = models.PositiveBigIntegerField(default=0)
    size = models.IntegerField(default=0, help_text="Live chunks. An index that counts otherwise is damaged.")
    documents = models.JSONField(default=dict, help_text="The size and time of each indexed file.")
    cursor = models.PositiveBigIntegerField(default=0, help_text="The last event that has been learned from.")
    changed_at = models.DateTimeField(null=True, blank=True, help_text="Of the last entry that awaits curation.")
    curated_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return str(self.project)


class Chunk(models.Model):
    """A passage as search sees it. It is derived from its source, and can be made again."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    source = models.CharField(max_length=1100, help_text="entry:ID, block:SLUG, doc:PATH or chat:ID")
    title = models.TextField(blank=True)
    text = models.TextField()
    terms = models.BinaryField()
    vector = models.BinaryField(default=b"")
    model = models.CharField(max_length=300, blank=True, help_text="That made the vector.")
    live = models.BooleanField(default=True, help_text="A dropped one stays, so that every process learns of it.")
    version = models.PositiveBigIntegerField()

    class Meta:
        indexes = [
            models.Index(fields=["project", "version"]),
            models.Index(fields=["project", "source"]),
            models.Index(fields=["project", "model"], condition=models.Q(live=True), name="live_chunks_by_model"),
        ]

    def __str__(self) -> str:
        return self.source


class Query(Owned):
    class Purpose(models.TextChoices):
        SEARCH = "search", _("Search")
        BRIEF = "brief", _("Brief")
        CONSULT = "consult", _("Consult")

    purpose = models.CharField(_("purpose"), max_length=10, choices=Purpose, default=Purpose.SEARCH)
    asker = models.TextField(_("who"), blank=True)
    task = models.ForeignKey(Task, models.SET_NULL, null=True, blank=True, related_name="+", verbose_name=_("task"))
    text = models.TextField(_("text"))
    mode = models.CharField(_("mode"), max_length=10)
    hits = models.JSONField(default=list)
    sufficient = models.BooleanField(_("sufficient"))

    class Meta:
        verbose_name = _("query")
        verbose_name_plural = _("query log")

    def __str__(self) -> str:
        return self.text[:80]
