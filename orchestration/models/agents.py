from pathlib import Path

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from orchestration.config import Agent as AgentSettings
from sdd.models import Project


class Agent(models.Model):
    """An agent that is set up in the admin. A repository's own settings and definitions win over it."""

    name = models.SlugField(
        _("name"),
        max_length=100,
        help_text=_("A role (default, dev, qa, review, quality_gate), one of Bob's team, or a new name."),
    )
    project = models.ForeignKey(
        Project,
        models.CASCADE,
        null=True,
        blank=True,
        help_text=_("Empty means every project."),
        verbose_name=_("project"),
    )
    adapter = models.CharField(
        _("adapter"), max_length=20, choices=[(name, name) for name in ("claude", "codex", "command")]
    )
    model = models.CharField(_("model"), max_length=200, blank=True)
    command = models.CharField(_("command"), max_length=2000, blank=True)
    instructions = models.TextField(_("instructions"), blank=True)

    class Meta:
        verbose_name = _("agent")
        verbose_name_plural = _("agents")
        constraints = [
            models.UniqueConstraint(fields=["name", "project"], name="one_agent_per_name_and_project"),
            models.UniqueConstraint(fields=["name"], condition=Q(project=None), name="one_shared_agent_per_name"),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def settings(self) -> AgentSettings:
        return AgentSettings.model_validate({"adapter": self.adapter, "model": self.model, "command": self.command})

    @classmethod
    def for_checkout(cls, path: Path) -> list["Agent"]:
        """A project's own come last, and so win."""
        found = cls.objects.filter(Q(project=None) | Q(project__path=str(path)))
        return sorted(found, key=lambda agent: agent.project_id is not None)
