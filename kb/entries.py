"""How entries come to be, change state and go. No model is involved."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db.models import F, QuerySet
from django.db.models.functions import Least
from django.utils import timezone

from kb import library, secrets
from kb.models import Entry, EntryFile, Library
from sdd.models import Project
from sdd.text import printable

Status = Entry.Status
Blobs = Mapping[str, tuple[str, str]]  # by path: the file as it is, and as it was without the change

TITLE, SUMMARY, LONGEST = 80, 1200, 100_000
CONFIRMED = 10  # confidence that an entry gains when other work finds the same


@dataclass
class Fact:
    text: str
    type: str = "note"
    ref: str = ""
    files: Blobs = field(default_factory=dict)
    name: str = ""  # by which a refusal is told, if it has no ref


@dataclass
class Outcome:
    added: int = 0
    updated: int = 0
    duplicates: int = 0
    refused: list[str] = field(default_factory=list)


def add(project: Project, facts: Sequence[Fact], *, source: str, **fields: Any) -> Outcome:
    """A text that is known already is a duplicate. A ref that is known has its entry updated in place."""
    outcome, slots, made = Outcome(), Counter[str](), []
    for batch in library.batches(facts):
        texts = [f"{printable(fact.ref)}\n{printable(fact.text)}" for fact in batch]
        for fact, found in zip(batch, secrets.find_each(texts), strict=True):
            slots[fact.ref] += 1
            if found:
                outcome.refused.append(secrets.masked(fact.ref, (secret.text for secret in found)) or fact.name)
            else:
                entry = Entry(project=project, type=fact.type, ref=printable(fact.ref), source=source, **fields)
                entry.slot = slots[fact.ref] if fact.ref else 0
                made.append((_written(entry, fact.text), fact.files))
    # A text that moves to another ref is no duplicate of the entry that it leaves.
    leaving = {old.pk for some in library.batches(made) for old in _outdated(project, some).values()}
    for some in library.batches(made):
        _store(project, some, leaving, outcome)
    return outcome


def confirm(project: Project, claims: Mapping[Entry, Blobs]) -> None:
    """Their work has landed. One that says what is known already stands behind that entry, and vouches for it."""
    with library.writing(project):
        for entry, files in claims.items():
            twin = Entry.objects.filter(Entry.SERVED, project=project, hash=entry.hash).exclude(pk=entry.pk).first()
            if twin:
                entry.status, entry.superseded_by = Status.SUPERSEDED, twin
                Entry.objects.filter(pk=twin.pk).update(confidence=Least(F("confidence") + CONFIRMED, 100))
            entry.claimed = False
            entry.save()
            _link([(entry, files), (twin, files)] if twin else [(entry, files)])
        _changed(project, claims)


def set_status(project: Project, entries: QuerySet[Entry], status: str, *, restore: bool = False) -> int:
    """With `restore`, the entries that only stood behind these are served again."""
    with library.writing(project):
        chosen = list(entries.filter(project=project).exclude(status=status))
        for batch in library.batches(chosen):
            Entry.objects.filter(pk__in=[entry.pk for entry in batch]).update(status=status, superseded_by=None)
        library.index(project, [_in(entry, status) for entry in chosen])
        if restore:
            for batch in library.batches(chosen):
                behind = Entry.objects.filter(superseded_by__in=batch, status=Status.SUPERSEDED)
                confirm(project, {_in(entry, Status.ACTIVE): {} for entry in behind})
    return len(chosen)


def shelve(entry: Entry, *, archived: bool) -> None:
    """A person's word. An entry that they restore is theirs, and stays whatever becomes of its epic."""
    itself = Entry.objects.filter(pk=entry.pk)
    with library.writing(entry.project):
        if not archived:
            itself.exclude(status=Status.ACTIVE).update(claimed=False, epic=None)
        set_status(entry.project, itself, Status.ARCHIVED if archived else Status.ACTIVE)


def _in(entry: Entry, status: str) -> Entry:
    entry.status, entry.superseded_by = status, None
    return entry


def _written(entry: Entry, text: str) -> Entry:
    entry.body = unicodedata.normalize("NFC", printable(text)).replace("\r\n", "\n").strip()[:LONGEST]
    entry.title, entry.summary = entry.body.partition("\n")[0][:TITLE].strip(), entry.body[:SUMMARY]
    entry.hash = hashlib.sha256(" ".join(entry.body.split()).encode()).hexdigest()
    return entry


def _outdated(project: Project, made: list[tuple[Entry, Blobs]]) -> dict[int, Entry]:
    """By position in `made`, the entry whose source now says something else."""
    standing = Entry.objects.filter(project=project, status__in=[Status.ACTIVE, Status.SUPERSEDED])
    same_ref = standing.filter(ref__in=[entry.ref for entry, _ in made if entry.ref]).defer("body", "summary")
    held = {(entry.source, entry.ref, entry.slot): entry for entry in same_ref}
    pairs = ((held.get((entry.source, entry.ref, entry.slot)), entry) for entry, _ in made)
    return {at: old for at, (old, entry) in enumerate(pairs) if old and old.hash != entry.hash}


def _store(project: Project, made: list[tuple[Entry, Blobs]], leaving: set[int], outcome: Outcome) -> None:
    with library.writing(project):
        kept = Entry.objects.filter(project=project).exclude(status=Status.OBSOLETE)
        same_text = kept.filter(hash__in=[entry.hash for entry, _ in made]).order_by("-status")  # An active one wins.
        known = {_identity(entry): entry for entry in same_text if entry.pk not in leaving}
        outdated, new, updated, restated = _outdated(project, made), [], [], []
        for at, (entry, files) in enumerate(made):
            old, twin = outdated.get(at), known.setdefault(_identity(entry), entry)
            if twin is not entry:
                outcome.duplicates += 1
                if old:
                    set_status(project, kept.filter(pk=old.pk), Status.OBSOLETE)
                if twin.pk and not entry.epic_id and not entry.claimed and _restate(twin, entry, files):
                    restated.append((twin, files))
            elif old:
                entry.pk, entry.created_at = old.pk, old.created_at
                entry.save()
                leaving.discard(old.pk)
                updated.append((entry, files))
            else:
                new.append((entry, files))
        Entry.objects.bulk_create(entry for entry, _ in new)
        EntryFile.objects.filter(entry__in=[entry for entry, _ in updated]).delete()
        _link(list(dict([*new, *updated, *restated]).items()))
        _changed(project, [entry for entry, _ in new + updated + restated])
    outcome.added += len(new)
    outcome.updated += len(updated)


def _restate(twin: Entry, said: Entry, files: Blobs) -> bool:
    """What a person says again holds today, and outlives any epic. True if that changes the entry."""
    if twin.status == Status.ARCHIVED and said.ref and said.ref == twin.ref:  # It is only the same import again.
        return False
    now: dict[str, Any] = {
        "status": Status.ACTIVE,
        "superseded_by_id": None,
        "epic_id": None,
        "confidence": max(twin.confidence, said.confidence),
        "type": twin.type if said.type == "note" else said.type,
    }
    if differing := [name for name, value in now.items() if getattr(twin, name) != value]:
        vars(twin).update(now)
        twin.save(update_fields=differing)
    return bool(differing or files)


def _identity(entry: Entry) -> tuple[str, object]:
    """Each task's claim is kept until it lands, since any one of them may be the only one that does."""
    return entry.hash, (entry.task_id, entry.story_id) if entry.claimed else None


def _link(entries: Sequence[tuple[Entry, Blobs]]) -> None:
    linked = [(entry, files) for entry, files in entries if files]
    EntryFile.objects.filter(entry__in=[entry for entry, _ in linked]).delete()
    EntryFile.objects.bulk_create(
        EntryFile(entry=entry, path=path, blob=blob, before=before)
        for entry, files in linked
        for path, (blob, before) in files.items()
    )


def _changed(project: Project, entries: Iterable[Entry]) -> None:
    if served := [entry for entry in entries if not entry.claimed]:
        library.index(project, served)
        Library.objects.filter(project=project).update(changed_at=timezone.now())
