from functools import cached_property
from pathlib import Path

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from orchestration.config import Agent as AgentSettings
from orchestration.config import Config
from orchestration.git.checkout import Checkout
from orchestration.git.clone import Clone
from sdd.models import Epic, Phase, Project, Story, Task


def clone_of(project: Project) -> Clone:
    return Clone(settings.DERA_HOME / "projects" / str(project.pk))


class Session(models.Model):
    """One run of an epic, with the settings that it began with and what people have allowed since."""

    class Status(models.TextChoices):
        RUNNING = "running", _("Running")
        WAITING = "waiting", _("Waiting")  # nothing can advance without a person
        PAUSED = "paused", _("Paused")
        DONE = "done", _("Done")
        INCOMPLETE = "incomplete", _("Incomplete")  # it ended with tasks that were skipped
        ABORTED = "aborted", _("Aborted")

    ACTIVE = [Status.RUNNING, Status.WAITING]
    UNFINISHED = [*ACTIVE, Status.PAUSED]

    epic = models.OneToOneField(Epic, models.CASCADE, related_name="session", verbose_name=_("epic"))
    status = models.CharField(_("status"), max_length=20, choices=Status, default=Status.RUNNING, db_index=True)
    configuration = models.JSONField(default=dict)
    agent = models.TextField(_("agent"), blank=True)  # The executor of tasks that name none.
    definitions = models.JSONField(default=dict, blank=True)
    prompts = models.JSONField(default=dict, blank=True, help_text="The project's overrides.")
    search_path = models.TextField(help_text="The PATH of the shell that started it.")
    author = models.JSONField(default=list)
    push = models.BooleanField(default=False)
    pushed = models.BooleanField(default=False)
    has_tests = models.BooleanField(default=True, help_text="False until a test suite is on the branch.")
    old_failures = models.JSONField(default=dict, blank=True, help_text="Tests that already fail on the branch.")
    waived = models.JSONField(default=dict, blank=True, help_text="Check results that a person chose to go on with.")
    unconfined = models.BooleanField(default=False, help_text="A person chose to go on without the sandbox.")
    started_at = models.DateTimeField(_("started at"), auto_now_add=True)
    ended_at = models.DateTimeField(_("ended at"), null=True, blank=True)

    class Meta:
        verbose_name = _("run")
        verbose_name_plural = _("runs")

    def __str__(self) -> str:
        return gettext("Run %(number)s: %(title)s") % {"number": self.pk, "title": self.epic}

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
    token = models.CharField(max_length=32, blank=True)
    host = models.TextField(blank=True)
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

    class Meta:
        verbose_name = _("cost")
        verbose_name_plural = _("costs")

    def __str__(self) -> str:
        return f"{self.adapter}: {'unknown' if self.usd is None else f'${self.usd:.2f}'}"


class Checkpoint(models.Model):
    """A question for a person. It holds no worker, never times out, and takes its first answer."""

    class Kind(models.TextChoices):
        BLOCKED = "blocked", _("Blocked task")
        ERRORS = "C004", _("Repeated errors (C004)")
        DESTRUCTIVE = "C005", _("Destructive action (C005)")
        ACCESS = "C007", _("Missing access (C007)")
        CHECKS = "checks", _("Checks cannot prove the work")
        NO_TESTS = "no_tests", _("No tests")
        SANDBOX = "sandbox", _("No sandbox")
        COMPLETION = "completion", _("Completion criteria")

    class Option(models.TextChoices):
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
    kind = models.CharField(_("kind"), max_length=20, choices=Kind)
    key = models.CharField(max_length=100, help_text="All work that waits for this key resumes with the answer.")
    wording = models.JSONField(help_text="Its sentences and their facts, kept apart so that they can be translated.")
    gate = models.CharField(_("gate"), max_length=50, blank=True)
    problems = models.JSONField(default=list, blank=True)
    options = models.JSONField(help_text="Pairs of an option and what it does.")
    waives = models.JSONField(default=dict, blank=True, help_text="The check results that `accept` goes on with.")
    commit = models.CharField(_("commit"), max_length=64, blank=True)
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


class Event(models.Model):
    """Numbered by its key, append-only, and written in the transaction of the change that it tells of."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="events", verbose_name=_("run"))
    task = models.ForeignKey(Task, models.CASCADE, null=True, blank=True, related_name="events", verbose_name=_("task"))
    kind = models.CharField(_("kind"), max_length=30, db_index=True)
    message = models.TextField(_("message"))
    actor = models.TextField(_("who"), blank=True)  # Who decided it, if a person or a token did.
    data = models.JSONField(default=dict, blank=True)
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)

    class Meta:
        verbose_name = _("event")
        verbose_name_plural = _("events")
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.message


class Decision(Event):
    """The audit trail: the events that a person or a token caused."""

    class Meta:
        proxy = True
        verbose_name = _("decision")
        verbose_name_plural = _("audit trail")


class CiResult(models.Model):
    session = models.ForeignKey(Session, models.CASCADE, related_name="ci_results", verbose_name=_("run"))
    commit = models.CharField(_("commit"), max_length=64)
    name = models.CharField(_("name"), max_length=200)
    passed = models.BooleanField(_("passed"))
    log = models.TextField(_("log"), blank=True)
    url = models.URLField(max_length=1000, blank=True)
    repair = models.ForeignKey(
        Task, models.SET_NULL, null=True, blank=True, related_name="ci_results", verbose_name=_("repair")
    )
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)

    class Meta:
        verbose_name = _("CI result")
        verbose_name_plural = _("CI results")

    def __str__(self) -> str:
        return f"{self.name} on {self.commit[:10]}"


class Agent(models.Model):
    """An agent that is set up in the admin. A repository's own settings and definitions win over it."""

    name = models.SlugField(
        _("name"),
        max_length=100,
        help_text=_("A role (default, dev, qa, review, quality_gate), or a name for tasks to use."),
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
