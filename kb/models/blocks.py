"""Synced blocks, with their versions and the changes proposed to them."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from kb.models.base import Decided, Owned


class Block(Owned):
    """A named text that is written once and stands wherever `{{kb:slug}}` does."""

    slug = models.SlugField(max_length=100)
    title = models.CharField(_("title"), max_length=200)
    body = models.TextField(_("text"))
    version = models.PositiveIntegerField(_("version"), default=0)

    class Meta:
        verbose_name = _("block")
        verbose_name_plural = _("blocks")
        constraints = [models.UniqueConstraint(fields=["project", "slug"], name="one_block_per_slug")]

    def __str__(self) -> str:
        return self.slug


class BlockVersion(models.Model):
    block = models.ForeignKey(Block, models.CASCADE, related_name="versions")
    version = models.PositiveIntegerField(_("version"))
    body = models.TextField(_("text"))
    author = models.TextField(_("who"))
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)

    class Meta:
        verbose_name = _("version")
        verbose_name_plural = _("versions")

    def __str__(self) -> str:
        return f"{self.block} v{self.version}"


class Proposal(Decided):
    slug = models.SlugField(max_length=100)
    body = models.TextField(_("text"))
    base_version = models.PositiveIntegerField(help_text="Of the block that it would replace; 0 for a new one.")
    agent = models.TextField(_("agent"))

    class Meta:
        verbose_name = _("block proposal")
        verbose_name_plural = _("block proposals")

    def __str__(self) -> str:
        return self.slug
