from django.db import models
from django.db.models import Q
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from orchestration.models.runs import Session
from sdd.models import Story, Task


class Checkpoint(models.Model):
    """A question for a person. It holds no worker, takes its first answer, and is never answered by a timeout."""

    class Kind(models.TextChoices):
        BLOCKED = "blocked", _("Blocked task")
        COST = "C001", _("Cost (C001)")
        RISK = "C002", _("High risk (C002)")
        CHOICE = "C003", _("A choice (C003)")
        ERRORS = "C004", _("Repeated errors (C004)")
        DESTRUCTIVE = "C005", _("Destructive action (C005)")
        SCOPE = "C006", _("Scope has grown (C006)")
        ACCESS = "C007", _("Missing access (C007)")
        CHECKS = "checks", _("Checks cannot prove the work")
        CAP = "cap", _("A cap is reached")
        TESTS = "tests", _("Changed tests")
        DROPPED = "dropped", _("Lines lost in a merge")
        BY_HAND = "by_hand", _("A step for a person")
        NO_TESTS = "no_tests", _("No tests")
        SANDBOX = "sandbox", _("No sandbox")
        COMPLETION = "completion", _("Completion criteria")
        PLAN = "plan", _("Plan")
        GO = "go", _("Go on?")

    class Option(models.TextChoices):
        GO = "go", _("Go")
        GO_ALWAYS = "go-always", _("Go, for the whole epic")
        PAUSE = "pause", _("Pause")
        REVIEW = "review", _("Review")
        REVISE = "revise", _("Revise")
        REPLY = "reply", _("Reply")
        DEBTS = "debts", _("Debts")
        FEATURE = "feature", _("Feature")
        RETRY = "retry", _("Retry")
        CONTINUE = "continue", _("Continue")
        ACCEPT = "accept", _("Accept")
        SKIP = "skip", _("Skip")
        SKIP_ALONE = "skip-alone", _("Skip alone")
        ABORT = "abort", _("Abort")

    session = models.ForeignKey(Session, models.CASCADE, related_name="checkpoints", verbose_name=_("run"))
    task = models.ForeignKey(
        Task, models.CASCADE, null=True, blank=True, related_name="checkpoints", verbose_name=_("task")
    )
    story = models.ForeignKey(Story, models.CASCADE, related_name="checkpoints", verbose_name=_("story"))
    kind = models.CharField(_("kind"), max_length=20, choices=Kind)
    key = models.CharField(max_length=100, db_index=True, help_text="All work that waits for it resumes together.")
    wording = models.JSONField(help_text="Its sentences and their facts, kept apart so that they can be translated.")
    gate = models.CharField(_("gate"), max_length=50, blank=True)
    problems = models.JSONField(default=list, blank=True)
    options = models.JSONField(help_text="Pairs of an option and what it does.")
    waives = models.JSONField(default=dict, blank=True, help_text="The check results that `accept` goes on with.")
    grants = models.JSONField(default=list, blank=True, help_text="The signals that `go` allows.")
    commit = models.CharField(_("commit"), max_length=64, blank=True)
    pause_at = models.DateTimeField(null=True, blank=True, db_index=True, help_text="If nobody has answered by then.")
    timed_out = models.BooleanField(default=False, help_text="The run paused for want of an answer.")
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)
    answer = models.CharField(_("answer"), max_length=20, blank=True, db_index=True)
    comment = models.TextField(_("comment"), blank=True)
    answered_by = models.TextField(_("answered by"), blank=True)
    answered_at = models.DateTimeField(_("answered at"), null=True, blank=True)

    class Meta:
        verbose_name = _("checkpoint")
        verbose_name_plural = _("checkpoints")
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["session", "key"], condition=Q(answer=""), name="one_open_checkpoint_per_key"
            )
        ]

    def __str__(self) -> str:
        return f"c{self.pk}: {self.get_kind_display()}"

    @property
    def reason(self) -> str:
        return self._say("reason")

    @property
    def suggestion(self) -> str:
        return self._say("suggestion")

    @property
    def offered(self) -> dict[str, str]:
        return {} if self.answer else {option: gettext(effect) for option, effect in self.options}

    def _say(self, sentence: str) -> str:
        facts = self.wording["facts"] | {"gate": gettext(self.gate) if self.gate else ""}
        return str(gettext(self.wording[sentence]) % facts)
