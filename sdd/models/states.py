"""Where a story or a task can stand."""

from django.db import models
from django.utils.translation import gettext_lazy as _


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
