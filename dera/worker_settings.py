"""A worker serves no pages, so it starts sooner and stays smaller without their apps."""

from dera.settings import *  # noqa: F403

INSTALLED_APPS = ["sdd", "kb", "orchestration"]
