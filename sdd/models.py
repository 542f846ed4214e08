from pathlib import PurePosixPath

from django.db import models

from sdd.gates import MAX_CORRECTIONS
from sdd.plan import Mark
from sdd.verdicts import Judgement


class Status(models.TextChoices):
    PENDING = "pending"  # for its dependencies, its files or a slot
    RUNNING = "running"
    WAITING = "waiting"  # for a person, through no fault of the work
    BLOCKED = "blocked"  # for a person, because the gates keep refusing it
    DONE = "done"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"


FINAL = [Status.DONE, Status.SKIPPED, Status.CANCELLED]


class Phase(models.TextChoices):
    # A task's.
    DEVELOP = "develop"
    FIX = "fix"
    REPAIR = "repair"
    CHECK = "check"
    QA = "qa", "QA"
    REVIEW = "review", "Tech review"
    LAND = "land"
    # A story's.
    PREPARE = "prepare"
    DEVELOPMENT = "development"
    QUALITY_GATE = "quality_gate"
    RECORD = "record"
    DELIVER = "deliver"
    PUSH = "push"


class Project(models.Model):
    name = models.TextField()
    path = models.TextField(unique=True, help_text="The user's checkout.")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class Epic(models.Model):
    project = models.ForeignKey(Project, models.PROTECT, related_name="epics")
    title = models.TextField()
    format = models.CharField(max_length=20)
    source = models.TextField(help_text="The plan, as the user has it.")
    plan_path = models.TextField(help_text="The plan, on the branch.")
    tag = models.TextField(blank=True)
    plan_files = models.JSONField(default=list)
    documents = models.JSONField(default=dict, blank=True)
    user_stories = models.JSONField(default=dict, blank=True)
    base = models.CharField(max_length=64, help_text="The user's commit that the work started from.")
    branch = models.TextField()
    delivered = models.CharField(max_length=64, blank=True, help_text="Where that branch stands in the checkout.")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.title

    def beside_plan(self, name: str) -> str:
        return (PurePosixPath(self.plan_path).parent / name).as_posix()


class Work(models.Model):
    """What stories and tasks share: a place in a pipeline."""

    title = models.TextField()
    status = models.CharField(max_length=20, choices=Status, default=Status.PENDING)
    phase = models.CharField(max_length=20, choices=Phase)
    errors = models.PositiveSmallIntegerField(default=0)
    last_error = models.TextField(blank=True)
    waits_for = models.CharField(max_length=100, blank=True, help_text="The key of the checkpoint that holds it.")
    not_before = models.DateTimeField(null=True, blank=True, help_text="When a usage limit resets.")

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.title


class Story(Work):
    epic = models.ForeignKey(Epic, models.CASCADE, related_name="stories")
    head = models.CharField(max_length=64, help_text="The tip of its branch. Git's refs follow this.")
    completion = models.JSONField(default=list, blank=True, help_text="The plan's completion criteria.")
    proven = models.JSONField(default=list, blank=True)
    recorded_blocks = models.JSONField(default=dict, blank=True, help_text="The blocks written into the plan so far.")

    class Meta:
        verbose_name_plural = "stories"


class Task(Work):
    story = models.ForeignKey(Story, models.CASCADE, related_name="tasks")
    key = models.CharField("id", max_length=200, help_text="As the plan spells it.")
    mark = models.CharField("mark in the plan", max_length=20, default=Mark.OPEN.value)
    digest = models.CharField(max_length=64, blank=True, help_text="Of the plan's text. Empty if Dera added the task.")
    depends_on = models.JSONField(default=list, blank=True)
    rank = models.PositiveIntegerField(default=1, help_text="Tasks on the longest chain that starts here.")
    agent = models.TextField(blank=True)

    source = models.TextField(blank=True)
    objective = models.TextField(blank=True)
    description = models.TextField(blank=True)
    criteria = models.JSONField(default=list, blank=True)
    files = models.JSONField(default=list, blank=True)
    references = models.JSONField(default=list, blank=True)
    tests = models.TextField(blank=True)
    checklist = models.JSONField(default=list, blank=True)
    user_stories = models.JSONField(default=list, blank=True)

    revision = models.PositiveIntegerField(default=0, help_text="Rises with each executor run, which voids verdicts.")
    base = models.CharField(max_length=64, blank=True)
    commit = models.CharField(
        max_length=64, blank=True, help_text="Its change. Once it has landed, this is on the branch."
    )
    changed = models.JSONField(default=list, blank=True)
    conflicts = models.JSONField(default=list, blank=True)
    conversation = models.CharField(max_length=100, blank=True)
    feedback = models.JSONField(default=dict, blank=True, help_text="What the next fix or repair has to mend.")
    guidance = models.TextField(blank=True)
    corrections = models.PositiveSmallIntegerField(default=0)
    correction_limit = models.PositiveSmallIntegerField(default=MAX_CORRECTIONS)
    repairs = models.PositiveSmallIntegerField(default=0, help_text="In a row, without the checks passing.")
    blocked_by = models.CharField(max_length=50, blank=True)
    exempt = models.BooleanField(default=False, help_text="This revision changes no code, so it needs no verdicts.")
    may_be_empty = models.BooleanField(default=False, help_text="A person says that the branch already satisfies it.")
    landed_checks = models.ManyToManyField("CheckRun", blank=True, related_name="+")

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["story", "key"], name="one_task_per_id")]

    def __str__(self) -> str:
        return f"{self.key} {self.title}"

    @property
    def work_ref(self) -> str:
        """Where the edits that will be its next revision are saved, under refs/dera/."""
        return f"tasks/{self.pk}/{self.revision + 1}"


class Verdict(models.Model):
    story = models.ForeignKey(Story, models.CASCADE, related_name="verdicts")
    task = models.ForeignKey(Task, models.CASCADE, null=True, blank=True, related_name="verdicts")
    gate = models.CharField(max_length=20, choices=Phase)
    revision = models.PositiveIntegerField(default=0)
    commit = models.CharField(max_length=64)
    passed = models.BooleanField()
    reply = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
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
        PASSED = "passed"
        FLAKY = "flaky", "Passed on a second run (flaky)"
        OLD_FAILURES = "old_failures", "No new failures"
        FAILED = "failed"
        NO_TESTS = "no_tests", "Ran no test"
        MISSING = "missing", "Command not found"
        TIMED_OUT = "timed_out"

    GREEN = [Result.PASSED, Result.FLAKY, Result.OLD_FAILURES]

    story = models.ForeignKey(Story, models.CASCADE, related_name="check_runs")
    task = models.ForeignKey(Task, models.CASCADE, null=True, blank=True, related_name="check_runs")
    tree = models.CharField(max_length=64, db_index=True)
    name = models.TextField()
    command = models.TextField(blank=True)
    result = models.CharField(max_length=20, choices=Result)
    failures = models.JSONField(default=list, blank=True, help_text="The tests that failed, where the runner says.")
    output = models.TextField(blank=True)
    seconds = models.FloatField(default=0)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.name}: {self.get_result_display().lower()}"

    @property
    def green(self) -> bool:
        return self.result in self.GREEN
