"""Stretches of phases, as Celery chains that carry ids alone."""

import logging
import uuid
from collections.abc import Sequence

from django.conf import settings
from django.utils.module_loading import import_string

from orchestration.models import Attempt, Session
from sdd.models import Phase, Story, Task

logger = logging.getLogger(__name__)

STEP = "dera.step"
POLL = "dera.poll"
# What follows while all goes well. Any other turn ends the chain, and `advance` builds the next one.
FOLLOWS: dict[str, str] = {
    Phase.DEVELOP: Phase.CHECK,
    Phase.FIX: Phase.CHECK,
    Phase.REPAIR: Phase.CHECK,
    Phase.CHECK: Phase.QA,
    Phase.QA: Phase.REVIEW,
}


def start(session: Session, story: Story, task: Task | None, phase: str, *, ahead: bool = False) -> None:
    """It is sent once it has a worker."""
    Attempt.objects.create(session=session, story=story, task=task, phase=phase, stretch=uuid.uuid4(), ahead=ahead)


def publish(attempt: Attempt) -> None:
    phases = [attempt.phase]
    while phases[-1] in FOLLOWS:
        phases.append(FOLLOWS[phases[-1]])
    send(attempt.worker, STEP, [(str(attempt.stretch), str(phase)) for phase in phases])


def send(root: str, name: str, calls: Sequence[tuple[str | int, ...]]) -> None:
    # Loaded on first use: most commands, and a web server at rest, send nothing.
    from celery import chain
    from kombu.exceptions import OperationalError
    from redis.exceptions import RedisError

    app = import_string(settings.DERA_CELERY_APP)
    try:
        chain(*(app.signature(name, args=args, immutable=True, queue=f"dera.{root}") for args in calls)).apply_async(
            retry=False
        )
    except (OperationalError, RedisError) as error:
        logger.info("The broker is down (%s). The reconciler will send %s again.", error, calls[0])
