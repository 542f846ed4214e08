import json
import zlib
from pathlib import Path, PurePosixPath
from typing import Any

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from sdd.cases import Case
from sdd.drafts import StorySpec
from sdd.gates import MAX_CORRECTIONS
from sdd.plan import Mark, adapter_of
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
    PLAN = "plan", _("Plan")  # the only phase of a planning step
    REPRODUCE = "reproduce", _("Reproduce")
    DEVELOP = "develop", _("Develop")
    FIX = "fix", _("Fix")
    REPAIR = "repair", _("Repair")
    CHECK = "check", _("Check")
    QA = "qa", _("QA")
    REVIEW = "review", _("Tech review")
    LAND = "land", _("Land")
    ATTACH = "attach", _("With a person")  # an attempt's alone: the task stays in the phase that it was in
    # A story's.
    PREPARE = "prepare", _("Prepare")
    PLANNING = "planning", _("Planning")
    DOCUMENTS = "documents", _("Documents")
    VALIDATION = "validation", _("Validation")
    REDRAFT = "redraft", _("Redraft")
    DEVELOPMENT = "development", _("Development")
    SELF_HEALING = "self_healing", _("Self-healing")
    QUALITY_GATE = "quality_gate", _("Quality gate")
    JOIN = "join", _("Join")
    RECORD = "record", _("Record")
    CATCH_UP = "catch_up", _("Catch up")
    DELIVER = "deliver", _("Deliver")
    PUSH = "push", _("Push")
    CHECKPOINT = "checkpoint", _("Checkpoint")


EDITING = [Phase.REPRODUCE, Phase.DEVELOP, Phase.FIX, Phase.REPAIR]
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

    @classmethod
    def at(cls, root: Path) -> "Project":
        return cls.objects.get_or_create(path=str(root), defaults={"name": root.name})[0]


class Epic(models.Model):
    project = models.ForeignKey(Project, models.PROTECT, related_name="epics", verbose_name=_("project"))
    title = models.TextField(_("title"))
    format = models.CharField(_("format"), max_length=20)
    source = models.TextField(_("source"), blank=True)  # The plan, as the user has it. A request has none.
    tag = models.TextField(_("tag"), blank=True)
    user_stories = models.JSONField(default=dict, blank=True)
    base = models.CharField(_("base"), max_length=64)  # The user's commit that the work started from.
    target = models.TextField(blank=True, help_text="The branch that the user was on.")
    branch = models.TextField(_("branch"))
    delivered = models.CharField(_("delivered"), max_length=64, blank=True)  # Where that branch stands in the checkout.
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)

    class Meta:
        verbose_name = _("epic")
        verbose_name_plural = _("epics")

    def __str__(self) -> str:
        return self.title


class Work(models.Model):
    """What stories and tasks share: a place in a pipeline."""

    title = models.TextField(_("title"))
    status = models.CharField(_("status"), max_length=20, choices=Status, default=Status.PENDING)
    phase = models.CharField(_("phase"), max_length=20, choices=Phase)
    errors = models.PositiveSmallIntegerField(default=0)
    last_error = models.TextField(_("last error"), blank=True)
    waits_for = models.CharField(max_length=100, blank=True, help_text="The key of the checkpoint that holds it.")
    not_before = models.DateTimeField(null=True, blank=True, help_text="When a usage limit resets.")
    depends_on = models.JSONField(default=list, blank=True)
    files = models.JSONField(default=list, blank=True)
    feedback = models.JSONField(default=dict, blank=True, help_text="What its next try has to mend.")
    guidance = models.TextField(_("guidance"), blank=True)
    base = models.CharField(_("base"), max_length=64, blank=True)
    changed = models.JSONField(default=list, blank=True)
    notes = models.TextField(blank=True, help_text="What its executors said at the end.")
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.title


class Story(Work):
    """An epic's first story has no key. It is the trunk: its branch is the epic's, and the others join it.

    An imported plan is a trunk alone, unless it is made of stories. In an epic that Bob plans, the trunk's tasks are
    planning steps and repairs.
    """

    epic = models.ForeignKey(Epic, models.CASCADE, related_name="stories", verbose_name=_("epic"))
    key = models.CharField("id", max_length=200, blank=True)
    head = models.CharField(_("head"), max_length=64, blank=True)  # The tip of its branch. Git's refs follow this.
    completion = models.JSONField(default=list, blank=True, help_text="What its quality gate judges.")
    proven = models.JSONField(default=list, blank=True)

    format = models.CharField(max_length=20, blank=True, help_text="Of its task plan, if it has one.")
    plan_path = models.TextField(blank=True, help_text="That plan, on the branch.")
    plan_files = models.JSONField(default=list, blank=True)
    plan_edits = models.JSONField(default=dict, blank=True, help_text="Its files as last edited, or null if deleted.")
    plan_commit = models.CharField(max_length=64, blank=True, help_text="The user's, if it holds only those edits.")
    plan_parents = models.JSONField(default=dict, blank=True, help_text="Its items that have steps below them.")
    plan_digests = models.JSONField(default=dict, blank=True, help_text="Of its files as the user last gave them.")
    documents = models.JSONField(default=dict, blank=True)
    recorded_blocks = models.JSONField(default=dict, blank=True, help_text="The blocks written into the plan so far.")

    # What the checks make of its tip, to which its tasks are held.
    has_tests = models.BooleanField(default=True, help_text="False until a test suite is on the branch.")
    old_failures = models.JSONField(default=dict, blank=True, help_text="Tests that already fail on the branch.")
    unmet = models.JSONField(default=dict, blank=True, help_text="The results that are not green.")
    waived = models.JSONField(default=dict, blank=True, help_text="Those that a person chose to go on with.")

    draft = models.JSONField(default=dict, blank=True)
    executor = models.TextField(_("executor"), blank=True)
    quality_gate = models.TextField(_("quality gate"), blank=True)
    validated = models.BooleanField(default=False, help_text="The product owner passed this very draft in planning.")
    rounds = models.JSONField(default=dict, blank=True, help_text="How often each phase has sent it back.")
    scanner = models.TextField(blank=True, help_text="What self-healing scanned it with.")
    findings = models.JSONField(default=list, blank=True, help_text="What self-healing left for the gate.")
    joined = models.BooleanField(_("joined"), default=False)
    started_at = models.DateTimeField(_("started at"), null=True, blank=True)

    class Meta:
        verbose_name = _("story")
        verbose_name_plural = _("stories")
        constraints = [models.UniqueConstraint(fields=["epic", "key"], name="one_story_per_id")]

    def __str__(self) -> str:
        return f"{self.key} {self.title}".strip()

    @property
    def spec(self) -> StorySpec:
        return StorySpec.model_validate(self.draft)

    @property
    def baseline(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("has_tests", "old_failures", "unmet", "waived")}

    def edited_for(self, task: "Task | None") -> dict[str, str]:
        """The task's file and the documents, as last edited. A worktree may be from before that."""
        own = self.beside_plan(task.source) if task and task.source else self.plan_path
        return {path: text for path in [own, *self.documents.values()] if (text := self.plan_edits.get(path))}

    def beside_plan(self, name: str) -> str:
        return (PurePosixPath(self.plan_path).parent / name).as_posix()

    def sent_back(self, phase: str) -> dict[str, int]:
        """`rounds`, with one more for this phase."""
        return {**self.rounds, phase: self.rounds.get(phase, 0) + 1}


class Document(models.Model):
    """What planning wrote. It is a draft, which a person may edit, until it is committed on the epic's branch."""

    epic = models.ForeignKey(Epic, models.CASCADE, related_name="documents", verbose_name=_("epic"))
    path = models.CharField(_("path"), max_length=500)
    label = models.CharField(max_length=30)
    text = models.TextField(_("text"), blank=True, help_text="Empty for a file that is to be removed.")
    committed = models.BooleanField(default=False)

    class Meta:
        verbose_name = _("document")
        verbose_name_plural = _("documents")
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["epic", "path"], name="one_document_per_path")]

    def __str__(self) -> str:
        return self.path


class Task(Work):
    story = models.ForeignKey(Story, models.CASCADE, related_name="tasks", verbose_name=_("story"))
    key = models.CharField("id", max_length=200, help_text="As the plan spells it.")
    mark = models.CharField("mark in the plan", max_length=20, default=Mark.OPEN.value)
    digest = models.CharField(max_length=64, blank=True, help_text="Of the plan's text. Empty if Dera added the task.")
    rank = models.PositiveIntegerField(default=1, help_text="Tasks on the longest chain that starts here.")
    priority = models.IntegerField(default=0, help_text="Set by a person, and ahead of the rank.")
    agent = models.TextField(_("agent"), blank=True)
    model = models.TextField(blank=True, help_text="The one that the plan names for its executor.")
    role = models.CharField(max_length=30, blank=True, help_text="Set on a planning step, which changes no code.")

    source = models.TextField(_("source"), blank=True)
    objective = models.TextField(_("objective"), blank=True)
    description = models.TextField(blank=True)
    criteria = models.JSONField(default=list, blank=True)
    references = models.JSONField(default=list, blank=True)
    tests = models.TextField(blank=True)
    checklist = models.JSONField(default=list, blank=True)
    user_stories = models.JSONField(default=list, blank=True)
    steps = models.JSONField(default=dict, blank=True, help_text="The plan's items that it groups, with their marks.")
    step_digests = models.JSONField(default=list, blank=True, help_text="Of those that it is to do.")
    by_hand = models.BooleanField(default=False, help_text="Only a person can do it.")

    revision = models.PositiveIntegerField(
        _("revision"), default=0
    )  # Rises with each executor run, which voids verdicts.
    commit = models.CharField(
        max_length=64, blank=True, help_text="Its change. Once it has landed, this is on the branch."
    )
    added = models.PositiveIntegerField(default=0)
    removed = models.PositiveIntegerField(default=0)
    checks = models.CharField(max_length=20, blank=True, help_text="How this revision fared in them, in a word.")
    conflicts = models.JSONField(default=list, blank=True)
    clashes = models.JSONField(
        default=list, blank=True, help_text="Its base, its commit and the branch's, at each repair."
    )
    saved = models.JSONField(default=dict, blank=True, help_text="Its unfinished edits, for another machine.")
    ahead_of = models.JSONField(default=list, blank=True, help_text="The tasks that it began on before they landed.")
    patient = models.BooleanField(default=False, help_text="It waits for its dependencies, whatever `look_ahead` says.")
    doubts = models.JSONField(default=list, blank=True, help_text="What a person has to allow before it lands.")
    consults = models.JSONField(default=dict, blank=True, help_text="The knowledge base's answers, by agent.")
    conversation = models.CharField(max_length=100, blank=True)
    corrections = models.PositiveSmallIntegerField(_("corrections"), default=0)
    correction_limit = models.PositiveSmallIntegerField(default=MAX_CORRECTIONS)
    repairs = models.PositiveSmallIntegerField(default=0, help_text="In a row, without the checks passing.")
    blocked_by = models.CharField(max_length=50, blank=True)
    exempt = models.BooleanField(default=False, help_text="This revision changes no code, so it needs no verdicts.")
    may_be_empty = models.BooleanField(default=False, help_text="The branch may satisfy it as it is.")
    optional = models.BooleanField(default=False)  # A person asked for it, and may take that back.
    reproduces = models.BooleanField(default=False, help_text="Its tests have to fail without its code.")
    carries = models.CharField(max_length=64, blank=True, help_text="A commit that it merges into the branch.")
    shelved = models.BooleanField(default=False, help_text="It landed on a story that was then left out.")
    landed_checks = models.ManyToManyField("CheckRun", blank=True, related_name="+")

    class Meta:
        verbose_name = _("task")
        verbose_name_plural = _("tasks")
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["story", "key"], name="one_task_per_id")]
        # Nearly all tasks are done, so each order in which those are read needs an index of its own.
        indexes = [models.Index(fields=["status", order]) for order in ("-updated_at", "story")]

    def __str__(self) -> str:
        return self.title if self.role else f"{self.key} {self.title}"

    def model_for(self, adapter: str | None) -> str:
        """A plan that was written for one CLI may be run with another, which does not know its models."""
        return self.model if adapter_of(self.model) == adapter else ""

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
