"""What reviewers and checks made of the work."""

import json
import zlib

from django.db import models
from django.utils.translation import gettext_lazy as _

from sdd.cases import Case
from sdd.models.states import Phase
from sdd.models.work import Story, Task
from sdd.verdicts import Judgement


class Verdict(models.Model):
    story = models.ForeignKey(Story, models.CASCADE, related_name="verdicts", verbose_name=_("story"))
    task = models.ForeignKey(
        Task, models.CASCADE, null=True, blank=True, related_name="verdicts", verbose_name=_("task")
    )
    gate = models.CharField(_("gate"), max_length=20, choices=Phase)
    revision = models.PositiveIntegerField(_("revision"), default=0)
    commit = models.CharField(_("commit"), max_length=64)
    passed = models.BooleanField(_("passed"))
    reply = models.JSONField()
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)

    class Meta:
        verbose_name = _("verdict")
        verbose_name_plural = _("verdicts")
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.get_gate_display()}: {self.word}"

    @property
    def judgement(self) -> Judgement:
        return Judgement.model_validate(self.reply)

    @property
    def word(self) -> str:
        return str(self.reply["verdict"]) if self.passed else "rejected"


class CheckRuns(models.Manager["CheckRun"]):
    def get_queryset(self) -> models.QuerySet["CheckRun"]:
        return super().get_queryset().defer("report")


class CheckRun(models.Model):
    """One of the project's checks, run by Dera on one tree."""

    class Result(models.TextChoices):
        PASSED = "passed", _("Passed")
        FLAKY = "flaky", _("Passed on a second run (flaky)")
        OLD_FAILURES = "old_failures", _("No new failures")
        FAILED = "failed", _("Failed")
        NO_TESTS = "no_tests", _("Ran no test")
        MISSING = "missing", _("Command not found")
        TIMED_OUT = "timed_out", _("Timed out")
        REPRODUCED = "reproduced", _("Failed without the fix, as it should")

    GREEN = [Result.PASSED, Result.FLAKY, Result.OLD_FAILURES]

    story = models.ForeignKey(Story, models.CASCADE, related_name="check_runs", verbose_name=_("story"))
    task = models.ForeignKey(
        Task, models.CASCADE, null=True, blank=True, related_name="check_runs", verbose_name=_("task")
    )
    tree = models.CharField(_("tree"), max_length=64, db_index=True)
    name = models.TextField(_("name"))
    command = models.TextField(_("command"), blank=True)
    result = models.CharField(_("result"), max_length=20, choices=Result)
    failures = models.JSONField(default=list, blank=True, help_text="The tests that failed, where the runner says.")
    output = models.TextField(blank=True)
    report = models.BinaryField(default=bytes, help_text="What became of each test, as compressed JSON.")
    seconds = models.FloatField(default=0)
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)

    objects = CheckRuns()

    class Meta:
        verbose_name = _("check run")
        verbose_name_plural = _("check runs")
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.name}: {self.get_result_display().lower()}"

    @property
    def green(self) -> bool:
        return self.result in self.GREEN

    @property
    def cases(self) -> list[Case] | None:
        """None if the runner wrote no report."""
        return [Case(*case) for case in json.loads(zlib.decompress(self.report))] if self.report else None

    @cases.setter
    def cases(self, cases: list[Case] | None) -> None:
        self.report = b"" if cases is None else zlib.compress(json.dumps(cases).encode())
