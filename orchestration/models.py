from functools import cached_property
from pathlib import Path

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from orchestration.config import Config
from orchestration.git.checkout import Checkout
from orchestration.git.clone import Clone
from sdd.models import Epic, Phase, Project, Story, Task


def clone_of(project: Project) -> Clone:
    return Clone(settings.DERA_HOME / "projects" / str(project.pk))


class Session(models.Model):
    """One run of an epic, with the settings that it began with and what people have allowed since."""

    class Status(models.TextChoices):
        RUNNING = "running"
        WAITING = "waiting"  # nothing can advance without a person
        PAUSED = "paused"
        DONE = "done"
        INCOMPLETE = "incomplete"  # it ended with tasks that were skipped
        ABORTED = "aborted"

    ACTIVE = [Status.RUNNING, Status.WAITING]
    UNFINISHED = [*ACTIVE, Status.PAUSED]

    epic = models.OneToOneField(Epic, models.CASCADE, related_name="session")
    status = models.CharField(max_length=20, choices=Status, default=Status.RUNNING, db_index=True)
    configuration = models.JSONField(default=dict)
    agent = models.TextField(blank=True, help_text="The executor of tasks that name none.")
    definitions = models.JSONField(default=dict, blank=True)
    prompts = models.JSONField(default=dict, blank=True, help_text="The project's overrides.")
    search_path = models.TextField(help_text="The PATH of the shell that started it.")
    author = models.JSONField(default=list)
    push = models.BooleanField(default=False)
    has_tests = models.BooleanField(default=True, help_text="False until a test suite is on the branch.")
    old_failures = models.JSONField(default=dict, blank=True, help_text="Tests that already fail on the branch.")
    waived = models.JSONField(default=dict, blank=True, help_text="Check results that a person chose to go on with.")
    unconfined = models.BooleanField(default=False, help_text="A person chose to go on without the sandbox.")
    started_at = models.DateTimeField(auto_now_add=True)
    ended_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"Run {self.pk}: {self.epic}"

    @property
    def config(self) -> Config:
        return Config.model_validate(self.configuration)

    @property
    def story(self) -> Story:
        return self.epic.stories.get()

    @cached_property
    def clone(self) -> Clone:
        return clone_of(self.epic.project)

    @property
    def checkout(self) -> Checkout:
        return Checkout(Path(self.epic.project.path))


LIVE = Q(ended_at=None)


class Attempt(models.Model):
    """One go at one phase. It is live from when it is queued, and its `token` is the lease of whoever runs it."""

    class Outcome(models.TextChoices):
        PASSED = "passed"
        REJECTED = "rejected"  # spends a correction
        NEEDS_REPAIR = "needs_repair"
        ERROR = "error"  # is retried once
        WAITING = "waiting"  # for a person or a usage limit; spends nothing, nor do those below
        OVERTAKEN = "overtaken"
        INTERRUPTED = "interrupted"
        LOST = "lost"

    session = models.ForeignKey(Session, models.CASCADE, related_name="attempts")
    story = models.ForeignKey(Story, models.CASCADE, related_name="attempts")
    task = models.ForeignKey(Task, models.CASCADE, null=True, blank=True, related_name="attempts")
    phase = models.CharField(max_length=20, choices=Phase)
    stretch = models.UUIDField(help_text="Names the Celery chain that carries it.")
    token = models.CharField(max_length=32, blank=True)
    host = models.TextField(blank=True)
    process = models.TextField(blank=True)
    outcome = models.CharField(max_length=20, choices=Outcome, blank=True)
    failure = models.CharField(max_length=30, blank=True)
    published_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True, blank=True)
    heartbeat_at = models.DateTimeField(null=True, blank=True)
    ended_at = models.DateTimeField(null=True, blank=True, db_index=True)

    class Meta:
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

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return "\n".join(text if kind == "message" else f"[{kind}] {text}" for kind, text in self.entries)


class Cost(models.Model):
    """What one agent run used. An unknown price is null, never 0."""

    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="costs")
    adapter = models.CharField(max_length=20)
    model = models.TextField(blank=True)
    conversation = models.CharField(max_length=100, blank=True, db_index=True)
    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    usd = models.FloatField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.adapter}: {'unknown' if self.usd is None else f'${self.usd:.2f}'}"


class Checkpoint(models.Model):
    """A question for a person. It holds no worker, never times out, and takes its first answer."""

    class Kind(models.TextChoices):
        BLOCKED = "blocked", "Blocked task"
        ERRORS = "C004", "Repeated errors (C004)"
        ACCESS = "C007", "Missing access (C007)"
        CHECKS = "checks", "Checks cannot prove the work"
        NO_TESTS = "no_tests", "No tests"
        SANDBOX = "sandbox", "No sandbox"
        COMPLETION = "completion", "Completion criteria"

    class Option(models.TextChoices):
        RETRY = "retry"
        CONTINUE = "continue"
        ACCEPT = "accept"
        SKIP = "skip"
        SKIP_ALONE = "skip-alone"
        ABORT = "abort"

    session = models.ForeignKey(Session, models.CASCADE, related_name="checkpoints")
    task = models.ForeignKey(Task, models.CASCADE, null=True, blank=True, related_name="checkpoints")
    kind = models.CharField(max_length=20, choices=Kind)
    key = models.CharField(max_length=100, help_text="All work that waits for this key resumes with the answer.")
    reason = models.TextField()
    gate = models.CharField(max_length=50, blank=True)
    problems = models.JSONField(default=list, blank=True)
    suggestion = models.TextField()
    options = models.JSONField(help_text="Pairs of an option and what it does.")
    waives = models.JSONField(default=dict, blank=True, help_text="The check results that `accept` goes on with.")
    commit = models.CharField(max_length=64, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    answer = models.CharField(max_length=20, blank=True)
    comment = models.TextField(blank=True)
    answered_by = models.TextField(blank=True)
    answered_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["session", "key"], condition=Q(answer=""), name="one_open_checkpoint_per_key"
            )
        ]

    def __str__(self) -> str:
        return f"Checkpoint {self.pk}: {self.get_kind_display()}"

    @property
    def offered(self) -> dict[str, str]:
        return {} if self.answer else dict(self.options)


class Event(models.Model):
    """Numbered by its key, append-only, and written in the transaction of the change that it tells of."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="events")
    task = models.ForeignKey(Task, models.CASCADE, null=True, blank=True, related_name="events")
    kind = models.CharField(max_length=30)
    message = models.TextField()
    data = models.JSONField(default=dict, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.message
