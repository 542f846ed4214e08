"""A task's unfinished edits follow it from one machine to the next."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import Q, QuerySet

from orchestration.engine.job import Job
from orchestration.models import Attempt
from sdd.models import EDITING, Phase, Task


@contextmanager
def handing_on(job: Job) -> Iterator[None]:
    """However the block ends. A worker that has been replaced meanwhile shares its commit, and overrules nobody."""
    try:
        yield
    finally:
        task, ref = job.task, f"refs/dera/{job.task.work_ref}"
        if job.session.roams and (saved := job.clone.git.resolve(ref)) in job.clone.unshared:
            job.clone.share()
            if not _editors(job).filter(pk__gt=job.attempt.pk).exists():
                Task.objects.filter(pk=task.pk).update(saved={ref: saved})


def take_over(job: Job) -> None:
    ref = f"refs/dera/{job.task.work_ref}"
    last = _editors(job).exclude(pk=job.attempt.pk).last() if job.session.roams else None
    if last and last.worker != job.attempt.worker and (saved := Task.objects.get(pk=job.task.pk).saved.get(ref)):
        job.clone.need(saved)
        job.clone.keep(job.task.work_ref, saved)


def _editors(job: Job) -> QuerySet[Attempt]:
    return job.task.attempts.filter(Q(phase__in=EDITING, costs__isnull=False) | Q(phase=Phase.ATTACH))
