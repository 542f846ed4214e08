"""The worker's thread that learns from runs, gives new passages their vectors, and has curation run when it is due."""

import logging
import os
import time
from pathlib import Path

from django.db import connection

from kb import curation, library
from kb.models import Library
from orchestration import layers
from orchestration.knowledge import curating, service
from orchestration.models import Event, last_event
from sdd.errors import BadInput
from sdd.models import Project

logger = logging.getLogger(__name__)

REST = 2
EMBEDDED_IN_TURN = 256  # Then the other projects have theirs.


def run_forever() -> None:
    keeper = Keeper()
    while True:
        try:
            time.sleep(0 if keeper.tend() else REST)
        except Exception:
            logger.exception("The knowledge base's keeper failed, and will try again.")
            connection.close()
            time.sleep(REST * 10)


class Keeper:
    def __init__(self) -> None:
        self.event = last_event()  # What is older is learned when its project is next searched.
        self.embedded: dict[int, list[object]] = {}

    def tend(self) -> bool:
        """True if there is more to do at once."""
        seen, self.event = self.event, last_event()
        if seen != self.event:
            active = Event.objects.filter(pk__gt=seen).values("session__epic__project")
            for project in Project.objects.filter(pk__in=active):
                service.refresh(project)
        more = False
        for pk, *state in Library.objects.values_list("project", "epoch", "version"):
            if self.embedded.get(pk) != state:
                more |= library.embed(Project.objects.get(pk=pk), wait=True, most=EMBEDDED_IN_TURN) > 0
                self.embedded[pk] = state
        for due in curation.due().select_related("project"):
            if Library.objects.filter(pk=due.pk, changed_at=due.changed_at).update(changed_at=None):  # One worker wins.
                _curate(due.project)
        return more


def _curate(project: Project) -> None:
    try:
        if os.environ.get("DERA_KB_CURATION") != "0" and layers.resolve(Path(project.path)).config.kb.curation:
            curating.curate(project)
    except BadInput as reason:
        logger.warning("%s was not curated. %s", project, reason)
