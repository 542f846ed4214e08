"""Stories and their tasks."""

from pathlib import PurePosixPath
from typing import Any

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from sdd.drafts import StorySpec
from sdd.gates import MAX_CORRECTIONS
from sdd.models.epics import Epic
from sdd.models.states import Phase, Status
from sdd.plan import Mark, adapter_of

QUEUE_ORDER = ["-priority", "-rank", "pk"]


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

    # Rises with each executor run, which voids verdicts.
    revision = models.PositiveIntegerField(_("revision"), default=0)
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
    went_ahead = models.BooleanField(default=False, help_text="Its base may hold work that is on no branch.")
    ahead_of = models.JSONField(default=list, blank=True, help_text="The unlanded tasks that it was judged on top of.")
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
