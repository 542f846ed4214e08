from pathlib import PurePosixPath

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from sdd.gates import MAX_CORRECTIONS
from sdd.plan import Mark
from sdd.verdicts import Judgement


class Status(models.TextChoices):
    PENDING = "pending", _("Pending")  # for its dependencies, its files or a slot
    RUNNING = "running", _("Running")
    PAUSED = "paused", _("Paused")  # by a person
    WAITING = "waiting", _("Waiting")  # for a person, through no fault of the work
    BLOCKED = "blocked", _("Blocked")  # for a person, because the gates keep refusing it
    DONE = "done", _("Done")
    SKIPPED = "skipped", _("Skipped")
    CANCELLED = "cancelled", _("Cancelled")


FINAL = [Status.DONE, Status.SKIPPED, Status.CANCELLED]


class Phase(models.TextChoices):
    # A task's.
    DEVELOP = "develop", _("Develop")
    FIX = "fix", _("Fix")
    REPAIR = "repair", _("Repair")
    CHECK = "check", _("Check")
    QA = "qa", _("QA")
    REVIEW = "review", _("Tech review")
    LAND = "land", _("Land")
    # A story's.
    PREPARE = "prepare", _("Prepare")
    DEVELOPMENT = "development", _("Development")
    QUALITY_GATE = "quality_gate", _("Quality gate")
    RECORD = "record", _("Record")
    DELIVER = "deliver", _("Deliver")
    PUSH = "push", _("Push")


EDITING = [Phase.DEVELOP, Phase.FIX, Phase.REPAIR]
QUEUE_ORDER = ["-priority", "-rank", "pk"]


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


class Epic(models.Model):
    project = models.ForeignKey(Project, models.PROTECT, related_name="epics", verbose_name=_("project"))
    title = models.TextField(_("title"))
    format = models.CharField(_("format"), max_length=20)
    source = models.TextField(_("source"))  # The plan, as the user has it.
    plan_path = models.TextField(help_text="The plan, on the branch.")
    tag = models.TextField(_("tag"), blank=True)
    plan_files = models.JSONField(default=list)
    documents = models.JSONField(default=dict, blank=True)
    user_stories = models.JSONField(default=dict, blank=True)
    base = models.CharField(_("base"), max_length=64)  # The user's commit that the work started from.
    branch = models.TextField(_("branch"))
    delivered = models.CharField(_("delivered"), max_length=64, blank=True)  # Where that branch stands in the checkout.
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)

    class Meta:
        verbose_name = _("epic")
        verbose_name_plural = _("epics")

    def __str__(self) -> str:
        return self.title

    def beside_plan(self, name: str) -> str:
        return (PurePosixPath(self.plan_path).parent / name).as_posix()


class Work(models.Model):
    """What stories and tasks share: a place in a pipeline."""

    title = models.TextField(_("title"))
    status = models.CharField(_("status"), max_length=20, choices=Status, default=Status.PENDING)
    phase = models.CharField(_("phase"), max_length=20, choices=Phase)
    errors = models.PositiveSmallIntegerField(default=0)
    last_error = models.TextField(_("last error"), blank=True)
    waits_for = models.CharField(max_length=100, blank=True, help_text="The key of the checkpoint that holds it.")
    not_before = models.DateTimeField(null=True, blank=True, help_text="When a usage limit resets.")

    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.title


class Story(Work):
    epic = models.ForeignKey(Epic, models.CASCADE, related_name="stories", verbose_name=_("epic"))
    head = models.CharField(_("head"), max_length=64)  # The tip of its branch. Git's refs follow this.
    completion = models.JSONField(default=list, blank=True, help_text="The plan's completion criteria.")
    proven = models.JSONField(default=list, blank=True)
    recorded_blocks = models.JSONField(default=dict, blank=True, help_text="The blocks written into the plan so far.")

    class Meta:
        verbose_name = _("story")
        verbose_name_plural = _("stories")


class Task(Work):
    story = models.ForeignKey(Story, models.CASCADE, related_name="tasks", verbose_name=_("story"))
    key = models.CharField("id", max_length=200, help_text="As the plan spells it.")
    mark = models.CharField("mark in the plan", max_length=20, default=Mark.OPEN.value)
    digest = models.CharField(max_length=64, blank=True, help_text="Of the plan's text. Empty if Dera added the task.")
    depends_on = models.JSONField(default=list, blank=True)
    rank = models.PositiveIntegerField(default=1, help_text="Tasks on the longest chain that starts here.")
    priority = models.IntegerField(default=0, help_text="Set by a person, and ahead of the rank.")
    agent = models.TextField(_("agent"), blank=True)

    source = models.TextField(_("source"), blank=True)
    objective = models.TextField(_("objective"), blank=True)
    description = models.TextField(blank=True)
    criteria = models.JSONField(default=list, blank=True)
    files = models.JSONField(default=list, blank=True)
    references = models.JSONField(default=list, blank=True)
    tests = models.TextField(blank=True)
    checklist = models.JSONField(default=list, blank=True)
    user_stories = models.JSONField(default=list, blank=True)

    revision = models.PositiveIntegerField(
        _("revision"), default=0
    )  # Rises with each executor run, which voids verdicts.
    base = models.CharField(_("base"), max_length=64, blank=True)
    commit = models.CharField(
        max_length=64, blank=True, help_text="Its change. Once it has landed, this is on the branch."
    )
    changed = models.JSONField(default=list, blank=True)
    added = models.PositiveIntegerField(default=0)
    removed = models.PositiveIntegerField(default=0)
    checks = models.CharField(max_length=20, blank=True, help_text="How this revision fared in them, in a word.")
    conflicts = models.JSONField(default=list, blank=True)
    conversation = models.CharField(max_length=100, blank=True)
    feedback = models.JSONField(default=dict, blank=True, help_text="What the next fix or repair has to mend.")
    guidance = models.TextField(_("guidance"), blank=True)
    corrections = models.PositiveSmallIntegerField(_("corrections"), default=0)
    correction_limit = models.PositiveSmallIntegerField(default=MAX_CORRECTIONS)
    repairs = models.PositiveSmallIntegerField(default=0, help_text="In a row, without the checks passing.")
    blocked_by = models.CharField(max_length=50, blank=True)
    exempt = models.BooleanField(default=False, help_text="This revision changes no code, so it needs no verdicts.")
    may_be_empty = models.BooleanField(default=False, help_text="A person says that the branch already satisfies it.")
    optional = models.BooleanField(default=False)  # A person asked for it, and may take that back.
    landed_checks = models.ManyToManyField("CheckRun", blank=True, related_name="+")

    class Meta:
        verbose_name = _("task")
        verbose_name_plural = _("tasks")
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["story", "key"], name="one_task_per_id")]
        indexes = [models.Index(fields=["status", "-updated_at"])]

    def __str__(self) -> str:
        return f"{self.key} {self.title}"

    @property
    def work_ref(self) -> str:
        """Where the edits that will be its next revision are saved, under refs/dera/."""
        return f"tasks/{self.pk}/{self.revision + 1}"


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
    seconds = models.FloatField(default=0)
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)

    class Meta:
        verbose_name = _("check run")
        verbose_name_plural = _("check runs")
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.name}: {self.get_result_display().lower()}"

    @property
    def green(self) -> bool:
        return self.result in self.GREEN
