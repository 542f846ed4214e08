"""Getting worktrees ready for the first tasks, while the base is being checked."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from django.db import connection

from orchestration.checks.install import set_up
from orchestration.checks.prove import commands
from orchestration.engine.job import Interrupted, Job
from orchestration.git.pool import borrow
from sdd.models import FINAL, Task

logger = logging.getLogger(__name__)

AT_ONCE = 2


@contextmanager
def warming(job: Job) -> Iterator[None]:
    """As many as the block has time for. None is begun after it, so this holds nothing up for long."""
    unfinished = Task.objects.exclude(status__in=FINAL)
    wanted = min(job.config.max_parallel, unfinished.filter(story__epic=job.story.epic_id).count())
    setup, reserved, over = commands(job, job.story.head)[0], reserved_for(job), threading.Event()

    def warm() -> None:
        try:
            if not over.is_set():
                with lock:
                    worktree = held.enter_context(borrow(job.clone, "work", "", reserved))
                set_up(job, worktree, job.story.head, setup)
        except Interrupted:
            over.set()
        except Exception:
            logger.exception("A worktree could not be made ready in advance.")
        finally:
            connection.close()

    lock = threading.Lock()
    with ExitStack() as held, ThreadPoolExecutor(AT_ONCE, "warming") as pool:
        for _ in range(wanted):
            pool.submit(warm)
        try:
            yield
        finally:
            over.set()


def reserved_for(job: Job) -> set[str]:
    """The owners of worktrees whose tasks have begun and not ended."""
    unfinished = Task.objects.filter(story__epic__project=job.session.epic.project_id).exclude(status__in=FINAL)
    return {f"task-{pk}" for pk in unfinished.filter(attempts__isnull=False).values_list("pk", flat=True).distinct()}
