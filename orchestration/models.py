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

BOB = "bob"  # the format of an epic that began as a request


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

    class Push(models.TextChoices):
        NO = "no"
        ASK = "ask"
        YES = "yes"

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
    app = models.TextField(blank=True, help_text="Whose settings apply, in a monorepo.")
    yes = models.BooleanField(default=False, help_text="Routine questions answer themselves.")
    educational = models.BooleanField(null=True, blank=True, help_text="Null leaves it to the settings.")
    granted = models.JSONField(default=list, blank=True, help_text="The signals that people have said GO to.")
    push = models.CharField(max_length=10, choices=Push, default=Push.NO)
    pushed = models.CharField(max_length=64, blank=True, help_text="The commit that the remote has.")
    remote_branch = models.TextField(blank=True)
    pull_request = models.TextField(_("pull request"), blank=True)
    poll_at = models.DateTimeField(null=True, blank=True, db_index=True, help_text="Null unless that is open.")
    comments_seen = models.JSONField(default=list, blank=True)
    archived = models.BooleanField(default=False, help_text="Bob no longer offers to go on with it.")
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
    def trunk(self) -> Story:
        return self.epic.stories.get(key="")

    @property
    def stories(self) -> models.QuerySet[Story]:
        """All but the trunk."""
        return self.epic.stories.exclude(key="").order_by("pk")

    @property
    def tasks(self) -> models.QuerySet[Task]:
        return Task.objects.filter(story__epic=self.epic_id)

    @property
    def is_bobs(self) -> bool:
        return self.epic.format == BOB

    @property
    def is_assisted(self) -> bool:
        return self.is_bobs and self.config.user_profile == "bob"

    @property
    def is_educational(self) -> bool:
        return self.config.educational_mode if self.educational is None else self.educational

    @property
    def command(self) -> str:
        """The one that goes on with it."""
        return f"dera run {self.epic.source}" if self.epic.source else f"dera bob --run {self.pk}"

    @cached_property
    def clone(self) -> Clone:
        return clone_of(self.epic.project)

    @property
    def checkout(self) -> Checkout:
        return Checkout(Path(self.epic.project.path))


class Request(models.Model):
    """What Bob was asked for, and how far planning has come."""

    class Path(models.TextChoices):
        ONBOARDING = "onboarding", _("Onboarding")
        BROWNFIELD = "brownfield", _("Brownfield")
        ENHANCEMENT = "enhancement", _("Enhancement")
        GREENFIELD = "greenfield", _("Greenfield")

    session = models.OneToOneField(Session, models.CASCADE, related_name="request")
    text = models.TextField(blank=True)
    path = models.CharField(max_length=20, choices=Path)
    stage = models.CharField(max_length=30, blank=True, help_text="The next one of its path.")
    folder = models.TextField(help_text="Of its stories, on the branch.")
    kind = models.CharField(max_length=20, default="new_feature")
    size = models.CharField(max_length=10, default="medium")
    risk = models.TextField(blank=True, help_text="Why it is high, if it is.")
    user_stories = models.JSONField(default=dict, blank=True)
    notes = models.JSONField(default=dict, blank=True, help_text="The user's uncommitted texts, for planners.")
    debts = models.JSONField(default=list, blank=True)
    analyses = models.JSONField(default=dict, blank=True)
    tradeoffs = models.JSONField(default=list, blank=True)
    validated = models.JSONField(default=list, blank=True, help_text="Digests of the drafts that the PO passed.")

    def __str__(self) -> str:
        return self.text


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
    agent = models.TextField(_("agent"), blank=True)
    seconds = models.FloatField(null=True, blank=True, help_text="Null while it runs, or if its worker was lost.")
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
        help_text=_("A role (default, dev, qa, review, quality_gate), one of Bob's team, or a new name."),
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
