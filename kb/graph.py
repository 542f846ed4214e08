"""Related knowledge: what shares a task, a story, a file or an epic with an entry, or took its place."""

from typing import Any, NamedTuple

from django.db.models import Q

from kb.models import Entry, EntryFile

HOPS, MOST = 2, 40


class Relation(NamedTuple):
    entry: Entry
    via: Entry | None  # the one that it was reached from
    link: str
    hops: int


def related(seeds: list[Entry]) -> list[Relation]:
    """Of the served entries, those within two hops. The closest kinds of link come first."""
    found = {entry.pk: Relation(entry, None, "", 0) for entry in seeds[:MOST]}
    for hop in range(1, HOPS + 1):
        # The first hop leaves room for the second.
        room = len(found) + MOST * hop // HOPS
        frontier = [each.entry for each in found.values() if each.hops == hop - 1]
        for link in ("supersedes", "task", "story", "file", "epic"):
            for entry in frontier:
                if (condition := _linked(entry, link)) is not None and len(found) < room:
                    others = Entry.objects.filter(Entry.SERVED, condition, project=entry.project_id)
                    for other in others.exclude(pk__in=found).order_by("-pk")[: room - len(found)]:
                        found[other.pk] = Relation(other, entry, link, hop)
    return list(found.values())


def by_type(relations: list[Relation]) -> dict[str, list[dict[str, Any]]]:
    grouped: dict[str, list[dict[str, Any]]] = {}
    for entry, via, link, hops in relations:
        facts = {"id": entry.pk, "title": entry.title, "via": via and via.pk, "link": link, "hops": hops}
        grouped.setdefault(entry.type, []).append(facts)
    return grouped


def _linked(entry: Entry, link: str) -> Q | None:
    if link == "file":
        paths = list(entry.files.values_list("path", flat=True))
        return Q(pk__in=EntryFile.objects.filter(path__in=paths).values("entry")) if paths else None
    if link == "supersedes":  # An entry inherits the tasks of those that it replaced.
        tasks = list(entry.supersedes.exclude(task=None).values_list("task", flat=True))
        return Q(pk=entry.superseded_by_id) | Q(task__in=tasks) if tasks or entry.superseded_by_id else None
    value = getattr(entry, f"{link}_id")
    return Q(**{link: value}) if value else None
