from datetime import timedelta

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from orchestration.models.runs import Session
from sdd.models import Phase, Story, Task

LIVE = Q(ended_at=None)


class Attempt(models.Model):
    """One go at one phase. It is live from when it is queued, and its `token` is the lease of whoever runs it."""

    class Outcome(models.TextChoices):
        PASSED = "passed", _("Passed")
        REJECTED = "rejected", _("Rejected")  # spends a correction
        NEEDS_REPAIR = "needs_repair", _("Needs repair")
        ERROR = "error", _("Error")  # is retried once
        WAITING = "waiting", _("Waiting")  # for a person or a usage limit; spends nothing, nor do those below
        OVERTAKEN = "overtaken", _("Overtaken")
        INTERRUPTED = "interrupted", _("Interrupted")
        LOST = "lost", _("Lost")

    session = models.ForeignKey(Session, models.CASCADE, related_name="attempts", verbose_name=_("run"))
    story = models.ForeignKey(Story, models.CASCADE, related_name="attempts", verbose_name=_("story"))
    task = models.ForeignKey(
        Task, models.CASCADE, null=True, blank=True, related_name="attempts", verbose_name=_("task")
    )
    phase = models.CharField(_("phase"), max_length=20, choices=Phase)
    stretch = models.UUIDField(help_text="Names the Celery chain that carries it.")
    ahead = models.BooleanField(default=False, help_text="It builds on work that has not landed.")
    token = models.CharField(max_length=32, blank=True)
    worker = models.CharField(max_length=100, blank=True, help_text="The runtime root that it is given to.")
    process = models.TextField(blank=True)
    agent = models.TextField(_("agent"), blank=True)
    pid = models.PositiveIntegerField(null=True, blank=True, help_text="Of its agent.")
    outcome = models.CharField(_("outcome"), max_length=20, choices=Outcome, blank=True)
    failure = models.CharField(_("failure"), max_length=30, blank=True)
    published_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(_("started at"), null=True, blank=True)
    heartbeat_at = models.DateTimeField(null=True, blank=True)
    ended_at = models.DateTimeField(_("ended at"), null=True, blank=True, db_index=True)

    class Meta:
        verbose_name = _("attempt")
        verbose_name_plural = _("attempts")
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["stretch", "phase"], name="one_attempt_per_message"),
            models.UniqueConstraint(fields=["task"], condition=LIVE, name="one_live_attempt_per_task"),
            models.UniqueConstraint(
                fields=["story", "phase"],
                condition=LIVE & (Q(task=None) | Q(phase=Phase.LAND)),
                name="one_live_attempt_per_story_phase",
            ),
        ]

    def __str__(self) -> str:
        return f"Attempt {self.pk} ({self.phase})"


class Output(models.Model):
    """A batch of an agent's transcript, as [kind, text] pairs."""

    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="output")
    entries = models.JSONField()
    size = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["pk"]
        indexes = [models.Index(fields=["attempt"], condition=Q(size__gt=0), name="output_still_kept")]

    def __str__(self) -> str:
        return "\n".join(text if kind in {"message", "output"} else f"[{kind}] {text}" for kind, text in self.entries)


class Cost(models.Model):
    """What one agent run used. An unknown price is null, never 0."""

    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="costs")
    adapter = models.CharField(_("adapter"), max_length=20)
    model = models.TextField(_("model"), blank=True)
    conversation = models.CharField(max_length=100, blank=True, db_index=True)
    input_tokens = models.PositiveBigIntegerField(_("input tokens"), default=0)
    output_tokens = models.PositiveBigIntegerField(_("output tokens"), default=0)
    usd = models.FloatField(null=True, blank=True)
    agent = models.TextField(_("agent"), blank=True)
    seconds = models.FloatField(null=True, blank=True, help_text="Null while it runs.")
    allowed_usd = models.FloatField(default=0, help_text="Its share of the caps.")
    allowed_seconds = models.FloatField(default=0)
    created_at = models.DateTimeField(_("created at"), auto_now_add=True, db_index=True)

    class Meta:
        verbose_name = _("cost")
        verbose_name_plural = _("costs")

    def __str__(self) -> str:
        return f"{self.adapter}: {'unknown' if self.usd is None else f'${self.usd:.2f}'}"


class Pause(models.Model):
    """A provider whose usage limit is reached, for every run on this root."""

    provider = models.CharField(max_length=1000, unique=True)
    until = models.DateTimeField()

    def __str__(self) -> str:
        return self.provider


class Worker(models.Model):
    """The process that runs phases for one runtime root."""

    root = models.CharField(max_length=100, unique=True)
    host = models.TextField(_("machine"))
    joined = models.BooleanField(_("joined"), default=False, help_text="It is no server's own.")
    version = models.CharField(_("version"), max_length=50, blank=True)
    slots = models.PositiveSmallIntegerField(_("slots"))
    confines = models.BooleanField(default=True, help_text="The sandbox starts there.")
    draining = models.BooleanField(default=False)
    seen_at = models.DateTimeField(_("last seen"))

    class Meta:
        verbose_name = _("worker")
        verbose_name_plural = _("workers")

    def __str__(self) -> str:
        return self.host

    @staticmethod
    def present() -> Q:
        """By the database's clock, which all machines share."""
        return Q(seen_at__gt=Now() - timedelta(seconds=settings.LEASE_SECONDS))
