"""Vannevar's pass over recent entries: merging, retiring and tightening. All of it can be undone."""

import re
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone
from pydantic import Field

from kb import entries, library, secrets, words
from kb.models import Curation, Entry, Library
from kb.oracle import Oracle, Unavailable
from sdd.drafts import Lines, Shape, Text
from sdd.errors import BadInput
from sdd.models import Project

Status = Entry.Status

DEBOUNCE, COOLDOWN = timedelta(minutes=4), timedelta(minutes=30)
FEWEST, BATCH, SHOWN, GAPS = 4, 60, 300, 30
# A weak model must not be able to empty the base, or to write what no entry said.
ALIKE, FAITHFUL, RETIRED = 0.5, 0.7, 0.25
NEGATION = re.compile(r"\b(not|no|never|cannot|without|avoid|não|nunca|sem|evite)\b|n['’]t\b", re.IGNORECASE)
UNDONE = ["status", "superseded_by_id", "summary"]


class Merge(Shape):
    keep: int
    drop: list[int]


class Summary(Shape):
    id: int
    summary: Text


class Plan(Shape):
    merges: list[Merge] = []
    obsolete: list[int] = Field([], description="The ids of entries that a newer one contradicts.")
    summaries: list[Summary] = []
    gaps: Lines = []


def due() -> QuerySet[Library]:
    now = timezone.now()
    rested = Q(curated_at=None) | Q(curated_at__lte=now - COOLDOWN)
    return Library.objects.filter(rested, changed_at__lte=now - DEBOUNCE)


def run(project: Project, ask: Oracle) -> Curation:
    Library.objects.filter(project=project).update(changed_at=None, curated_at=timezone.now())
    standing = Entry.objects.filter(project=project, claimed=False, status__in=[Status.ACTIVE, Status.SUPERSEDED])
    batch = list(standing.order_by("-updated_at", "-pk")[:BATCH])
    if len(batch) < FEWEST:
        raise Unavailable(f"There is nothing to curate: that takes {FEWEST} entries.")
    shown = [
        {"id": e.pk, "type": e.type, "title": e.title, "summary": e.summary[:SHOWN], "ref": e.ref}
        | {"epic": e.epic_id, "status": e.status}
        for e in batch
    ]
    plan = ask("curate", Plan, entries=shown)
    plan.summaries = [each for each in plan.summaries if not secrets.find(each.summary)]
    gaps = [secrets.scrub(gap)[:SHOWN] for gap in dict.fromkeys(plan.gaps)][:GAPS]
    with library.writing(project):
        # An entry that has changed while the model thought is no longer the one that it judged.
        judged = {entry.pk: entry.hash for entry in batch}
        active = {e.pk: e for e in standing.filter(pk__in=judged, status=Status.ACTIVE) if e.hash == judged[e.pk]}
        changes = _apply(plan, active, most_retired=int(RETIRED * len(batch)))
        library.index(project, Entry.objects.filter(pk__in=[change["id"] for change in changes]))
        curation = Curation(project=project, changes=changes, gaps=gaps)
        curation.report = _report(curation)
        curation.save()
    return curation


def undo(curation: Curation) -> int:
    """Gives how many entries were put back. One that has changed again since is left as it is."""
    with library.writing(curation.project):
        if not Curation.objects.filter(pk=curation.pk, undone=False).update(undone=True):
            raise BadInput("This curation has been undone already.", "")
        return _put_back(curation, curation.changes)


def reconsider(project: Project, since: datetime) -> None:
    """Entries that came at that time have been withdrawn, and may be what contradicted those that were retired."""
    with library.writing(project):
        for curation in Curation.objects.filter(project=project, created_at__gte=since, undone=False):
            if _put_back(curation, [change for change in curation.changes if change["kind"] == "retired"]):
                Library.objects.filter(project=project).update(changed_at=timezone.now())


def _put_back(curation: Curation, changes: list[dict[str, Any]]) -> int:
    restored, untouched = 0, Entry.objects.filter(updated_at__lte=curation.created_at)
    for change in reversed(changes):
        restored += untouched.filter(pk=change["id"], hash=change["hash"], **change["after"]).update(**change["before"])
    library.index(curation.project, Entry.objects.filter(pk__in=[change["id"] for change in changes]))
    return restored


def _apply(plan: Plan, active: dict[int, Entry], most_retired: int) -> list[dict[str, Any]]:
    changes, keepers = list[dict[str, Any]](), set[int]()

    def change(entry: Entry, kind: str, **fields: Any) -> None:
        before = {name: getattr(entry, name) for name in UNDONE}
        Entry.objects.filter(pk=entry.pk).update(**fields)
        changes.append({"id": entry.pk, "kind": kind, "hash": entry.hash, "before": before, "after": before | fields})

    for merge in plan.merges:
        for pk in merge.drop:
            both = {pk, merge.keep} <= active.keys() and pk != merge.keep and pk not in keepers
            if (
                both
                and _stands_for(active[merge.keep].body, active[pk].body)
                and words.shared(active[pk].body, active[merge.keep].body) >= ALIKE
            ):
                change(active.pop(pk), "merged", status=Status.SUPERSEDED, superseded_by_id=merge.keep)
                keepers.add(merge.keep)
    for pk in [pk for pk in dict.fromkeys(plan.obsolete) if pk in active and pk not in keepers][:most_retired]:
        change(active.pop(pk), "retired", status=Status.OBSOLETE)
    for each in plan.summaries:
        entry = active.pop(each.id, None)
        shorter = entry and 0 < len(each.summary) < len(entry.summary) and _stands_for(each.summary, entry.summary)
        if entry and shorter and words.shared(each.summary, entry.body) >= FAITHFUL:
            change(entry, "summarised", summary=each.summary[: entries.SUMMARY])
    return changes


def _stands_for(text: str, other: str) -> bool:
    """It has the numbers of `other`, and denies something only if that does."""
    numbers, others = (set(re.findall(r"\b\d+\b", each)) for each in (text, other))
    return others <= numbers and bool(NEGATION.search(text)) == bool(NEGATION.search(other))


def _report(curation: Curation) -> str:
    known = Entry.objects.filter(project=curation.project, claimed=False)
    active, retired = known.filter(status=Status.ACTIVE).count(), known.exclude(status=Status.ACTIVE).count()
    titles = dict(known.filter(pk__in=[change["id"] for change in curation.changes]).values_list("pk", "title"))
    parts = [
        "# KB health",
        f"Curated by @vannevar on {timezone.localdate()}: {active} active, {retired} retired.",
        f"This pass: {str(curation).lower()}.",
        "\n".join(f"- {change['kind']}: {titles[change['id']]}" for change in curation.changes),
        "## Coverage gaps",
        "\n".join(f"- {gap}" for gap in curation.gaps) or "None found.",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
