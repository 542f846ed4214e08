"""A task's transcript, a page at a time, however long it is."""

from dataclasses import dataclass
from itertools import groupby

from django.db.models import QuerySet

from orchestration.models import Attempt, Output

PAGE_CHARACTERS = 64_000
PAGE_BATCHES = 200


@dataclass(frozen=True)
class TranscriptPage:
    attempts: list[tuple[Attempt, list[tuple[str, str]]]]
    earlier: int | None  # the `before` of the page before this one
    later: int | None  # the `after` of the page after it


def page(output: QuerySet[Output], *, before: int | None = None, after: int | None = None) -> TranscriptPage:
    """The end of the transcript, unless a cursor is given."""
    window = output.filter(pk__gt=after).order_by("pk") if after is not None else output.order_by("-pk")
    if before:
        window = window.filter(pk__lt=before)
    chosen: list[int] = []
    size = 0
    for pk, batch_size in window.values_list("pk", "size")[:PAGE_BATCHES]:
        size += batch_size
        if size > PAGE_CHARACTERS and chosen:
            break
        chosen.append(pk)
    batches = Output.objects.filter(pk__in=chosen).select_related("attempt").order_by("pk")
    attempts = [
        (attempt, _joined([entry for batch in run for entry in batch.entries]))
        for attempt, run in groupby(batches, lambda batch: batch.attempt)
    ]
    first, last = min(chosen, default=before or 0), max(chosen, default=after or 0)
    earlier, later = output.filter(pk__lt=first).exists(), output.filter(pk__gt=last).exists()
    return TranscriptPage(attempts, first if earlier else None, last if later else None)


def _joined(entries: list[list[str]]) -> list[tuple[str, str]]:
    """Lines that a program printed one after another make one block."""
    blocks = []
    for kind, run in groupby(entries, lambda entry: entry[0]):
        texts = [text for _, text in run]
        if kind in {"output", "log"}:
            texts = ["\n".join(texts)]
        blocks += [(kind, text) for text in texts]
    return blocks
