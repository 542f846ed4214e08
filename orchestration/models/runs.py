import json
from functools import cached_property, lru_cache
from pathlib import Path

from django.conf import settings
from django.db import models
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from orchestration.config import Config
from orchestration.git.checkout import Checkout
from orchestration.git.clone import Clone
from sdd.models import Epic, Project, Story, Task

BOB = "bob"  # the format of an epic that began as a request


def clone_of(project: Project) -> Clone:
    return Clone(settings.DERA_HOME / "projects" / str(project.pk), settings.GIT_URL)


@lru_cache(maxsize=64)
def _config(text: str) -> Config:
    """The engine asks for it many times in each step. Nobody changes the object."""
    return Config.model_validate_json(text)


def this_root() -> str:
    return str(settings.ROOT_ID)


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
    home = models.CharField(max_length=100, default=this_root, help_text="The runtime root beside its repository.")
    roams = models.BooleanField(default=False, help_text="Its tasks may run on other machines.")
    author = models.JSONField(default=list)
    app = models.TextField(blank=True, help_text="Whose settings apply, in a monorepo.")
    yes = models.BooleanField(default=False, help_text="Routine questions answer themselves.")
    educational = models.BooleanField(null=True, blank=True, help_text="Null leaves it to the settings.")
    chosen_look_ahead = models.PositiveSmallIntegerField(
        null=True, blank=True, help_text="Null leaves it to the settings."
    )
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
        return _config(json.dumps(self.configuration))

    @property
    def trunk(self) -> Story:
        return self.epic.stories.get(key="")

    @property
    def stories(self) -> models.QuerySet[Story]:
        """All but the trunk."""
        return self.epic.stories.exclude(key="").order_by("pk")

    @property
    def tasks(self) -> models.QuerySet[Task]:
        # With a join, SQLite would look for those of one status among the tasks of all runs.
        return Task.objects.filter(story__in=Story.objects.filter(epic=self.epic_id))

    @property
    def look_ahead(self) -> int:
        return self.config.look_ahead if self.chosen_look_ahead is None else self.chosen_look_ahead

    @property
    def is_confined(self) -> bool:
        return self.config.sandbox.enabled and not self.unconfined

    @property
    def is_away(self) -> bool:
        """From this process, its repository is on another machine."""
        return self.roams and self.home != this_root()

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
