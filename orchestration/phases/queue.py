"""Checking the rest of the merge queue while its first task is checked, each change on top of those before it.

Only passes are kept, by their trees. A later landing finds its proof waiting if all before it landed as foreseen;
otherwise it runs the checks itself. So nothing is blamed here, and nothing lands on a guess.
"""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from django.db import connection

from orchestration.checks import prove
from orchestration.engine.job import Interrupted, Job
from orchestration.engine.schedule import order_of
from orchestration.phases.stacking import stack
from sdd.models import CheckRun, Task

logger = logging.getLogger(__name__)

WORTHWHILE_SECONDS = 1  # Quicker checks keep up one at a time.


@contextmanager
def checking_ahead(job: Job, tree: str) -> Iterator[None]:
    """Around the checks of `tree`, which the job's task would land."""
    last = CheckRun.objects.filter(story=job.story, name__in=job.config.checks).order_by("-pk")
    slow = sum(last.values_list("seconds", flat=True)[: len(job.config.checks)]) > WORTHWHILE_SECONDS
    if not slow or prove.cached(job, tree, job.config.checks):
        yield
        return
    queue = [each.pk for each in order_of(job.story).landings() if each.pk != job.task.pk]
    rows = Task.objects.in_bulk(queue := queue[: job.config.checks_at_once - 1])
    behind = [rows[pk] for pk in queue]
    job.clone.need(*(task.commit for task in behind))
    with ThreadPoolExecutor(len(behind) + 1, "queue") as pool:

        def foresee() -> None:
            with _on_the_side():
                landings = stack(job, job.clone.scratch(tree, job.story.head), behind, [job.task])
                for run in [
                    pool.submit(_check, job, task, *landing) for task, landing in zip(behind, landings, strict=False)
                ]:
                    run.result()

        foreseen = pool.submit(foresee)
        try:
            yield
        finally:
            foreseen.result()


def _check(job: Job, task: Task, tree: str, commit: str) -> None:
    with _on_the_side():
        if not prove.cached(job, tree, job.config.checks):
            runs = prove.try_out(job, tree, commit, job.config.setup, job.config.checks, twice=False)
            if all(run.green for run in runs):
                prove.record(job, task, tree, runs)


@contextmanager
def _on_the_side() -> Iterator[None]:
    try:
        with suppress(Interrupted):
            yield
    except Exception:
        logger.exception("A queued change could not be checked in advance.")
    finally:
        connection.close()
