"""Vannevar's work, its cost, and the chat with him."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from kb.models.base import Decided, Owned


class Skill(Decided):
    name = models.SlugField(_("name"), max_length=64)
    role = models.CharField(_("role"), max_length=30)
    trigger = models.TextField(_("when to use it"))
    summary = models.TextField(_("summary"))
    instructions = models.TextField(_("instructions"))

    class Meta:
        verbose_name = _("skill")
        verbose_name_plural = _("skills")
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_skill_per_name")]

    def __str__(self) -> str:
        return self.name


class Curation(Owned):
    changes = models.JSONField(default=list, help_text="Each entry's id, with its fields before and after.")
    gaps = models.JSONField(default=list)
    report = models.TextField(_("report"))
    undone = models.BooleanField(_("undone"), default=False)

    class Meta:
        verbose_name = _("curation")
        verbose_name_plural = _("curations")

    def __str__(self) -> str:
        return "Merged {merged}, retired {retired}, re-summarised {summarised}".format(**self.counts)

    @property
    def counts(self) -> dict[str, int]:
        kinds = [change["kind"] for change in self.changes]
        return {kind: kinds.count(kind) for kind in ("merged", "retired", "summarised")}


class ModelRun(Owned):
    """What one of Vannevar's answers cost. An unknown price is null, never 0."""

    purpose = models.CharField(_("purpose"), max_length=20)
    model = models.TextField(_("model"))
    tokens = models.PositiveBigIntegerField(default=0)
    usd = models.FloatField(null=True, blank=True)

    class Meta:
        verbose_name = _("Vannevar's run")
        verbose_name_plural = _("Vannevar's runs")

    def __str__(self) -> str:
        return f"{self.purpose} by {self.model}"


class Message(Owned):
    """A line of the project's chat with Vannevar."""

    author = models.TextField(_("who"))
    text = models.TextField(_("text"))
    sources = models.JSONField(default=list)
    card = models.JSONField(default=dict, help_text="The overview, if that is the answer.")
    unread = models.BooleanField(default=False, db_index=True, help_text="A notice that nobody has seen.")

    def __str__(self) -> str:
        return self.text[:80]
