"""Writing a project's index: each source's passages, and their vectors."""

import re
import struct
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from django.db import transaction
from django.db.models import QuerySet

from kb import model, words
from kb.models import Block, Chunk, Entry, Library
from sdd.models import Project

Item = TypeVar("Item")
Sources = Mapping[str, tuple[str, str]]  # a title and a text, by source

PASSAGE = 1200  # characters, which is about what the model reads
SEPARATORS = [r"\n(?=#{1,6} )", r"\n\s*\n", r"(?<=[.!?])\s|\n", r"\s"]
BATCH = 500
EMBEDDED_AT_ONCE = 32


def of(project: Project) -> Library:
    return Library.objects.get_or_create(project=project)[0]


@contextmanager
def writing(project: Project) -> Iterator[Library]:
    """A transaction that makes one new version of the index. Nested ones share the outer one's lock."""
    of(project)
    with transaction.atomic():
        yield Library.objects.select_for_update().defer("documents").get(project=project)


def put(project: Project, sources: Sources) -> None:
    """Index these texts in place of what their sources had. A passage that stays keeps its vector."""
    wanted = dict.fromkeys(
        (source, title, passage) for source, (title, text) in sources.items() for passage in passages(text)
    )
    with writing(project) as library:
        held = {
            (source, title, text): pk
            for batch in batches(sources)
            for pk, source, title, text in _live(project)
            .filter(source__in=batch)
            .values_list("pk", "source", "title", "text")
        }
        gone, version = [pk for key, pk in held.items() if key not in wanted], library.version + 1
        for pks in batches(gone):
            Chunk.objects.filter(pk__in=pks).update(live=False, text="", terms=b"", vector=b"", version=version)
        new = [_chunk(project, version, *key) for key in wanted if key not in held]
        Chunk.objects.bulk_create(new, BATCH)
        if new or gone:
            Library.objects.filter(pk=library.pk).update(version=version, size=library.size + len(new) - len(gone))


def drop(project: Project, sources: Iterable[str]) -> None:
    put(project, dict.fromkeys(sources, ("", "")))


def index(project: Project, entries: Iterable[Entry]) -> None:
    """Only what is served is in the index, so nothing else can surface."""
    put(project, {entry.key: ("", _text(entry)) for entry in entries})


def rebuild(project: Project, *, keep_vectors: bool = True) -> None:
    """From the entries and blocks. Documents and chat are indexed anew when they are next looked at."""
    before, chunks = of(project).version, _all_chunks(project, keep_vectors)  # Other writers do not wait for this.
    with writing(project) as library:
        chunks = chunks if library.version == before else _all_chunks(project, keep_vectors)
        Chunk.objects.filter(project=project).delete()
        Chunk.objects.bulk_create(chunks, BATCH)
        Library.objects.filter(pk=library.pk).update(epoch=uuid.uuid4(), version=1, size=len(chunks), documents={})


def holds(project: Project, prefix: str) -> bool:
    return _live(project).filter(source__startswith=prefix).exists()


def unembedded(project: Project) -> QuerySet[Chunk]:
    name, live = model.name(), _live(project).values("pk")
    # As two ranges, which the database finds in its index. For one condition it would read every row.
    others = live.filter(model__lt=name).union(live.filter(model__gt=name), all=True)
    return Chunk.objects.filter(pk__in=others) if name else Chunk.objects.none()


def embed(
    project: Project, *, wait: bool, most: int | None = None, progress: Callable[[int], None] | None = None
) -> int:
    """Give vectors to the chunks that lack one. With `wait`, even if the model has to be fetched first."""
    done = 0
    while most is None or done < most:
        chunks = list(unembedded(project).only("title", "text")[:EMBEDDED_AT_ONCE])
        if not chunks:
            break
        vectors = model.embed([f"{chunk.title}\n{chunk.text}".strip() for chunk in chunks], wait=wait)
        if vectors is None:
            break
        with writing(project) as library:
            for chunk, vector in zip(chunks, vectors, strict=True):
                Chunk.objects.filter(pk=chunk.pk, live=True).update(
                    vector=vector, model=model.name(), version=library.version + 1
                )
            Library.objects.filter(pk=library.pk).update(version=library.version + 1)
        done += len(chunks)
        if progress:
            progress(len(chunks))
    return done


def passages(text: str, depth: int = 0) -> list[str]:
    """Cut at headings, else at paragraphs, sentences or words, into as few pieces as fit."""
    text = text.strip()
    if len(text) <= PASSAGE:
        return [text] if text else []
    if depth == len(SEPARATORS):
        return [text[at : at + PASSAGE] for at in range(0, len(text), PASSAGE)]
    packed: list[str] = []
    glue = "\n\n" if depth < 2 else " "
    for part in (piece for each in re.split(SEPARATORS[depth], text) for piece in passages(each, depth + 1)):
        if packed and len(packed[-1]) + len(glue) + len(part) <= PASSAGE:
            packed[-1] += glue + part
        else:
            packed.append(part)
    return packed


def batches(items: Iterable[Item], size: int = BATCH) -> Iterator[list[Item]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def _all_chunks(project: Project, keep_vectors: bool) -> list[Chunk]:
    old = _live(project).exclude(model="").values_list("text", "model", "vector")
    vectors = {text: (name, bytes(vector)) for text, name, vector in old.iterator()} if keep_vectors else {}
    usual = Counter((name, len(vector)) for name, vector in vectors.values()).most_common(1)
    texts = [(e.key, "", _text(e)) for e in Entry.objects.filter(Entry.SERVED, project=project).order_by("pk")]
    texts += [(f"block:{block.slug}", block.title, block.body) for block in Block.objects.filter(project=project)]
    chunks = [_chunk(project, 1, source, title, part) for source, title, text in texts for part in passages(text)]
    for chunk in chunks:
        if (kept := vectors.get(chunk.text)) and (kept[0], len(kept[1])) == usual[0][0]:
            chunk.model, chunk.vector = kept
    return chunks


def _text(entry: Entry) -> str:
    if entry.status != Entry.Status.ACTIVE or entry.claimed:
        return ""
    return entry.body if entry.body.startswith(entry.summary) else f"{entry.summary}\n\n{entry.body}"


def _live(project: Project) -> QuerySet[Chunk]:
    return Chunk.objects.filter(project=project, live=True)


def _chunk(project: Project, version: int, source: str, title: str, text: str) -> Chunk:
    terms = [term for word in words.words(f"{title}\n{text}") for term in word]
    packed = struct.pack(f"<{len(terms)}I", *terms)
    return Chunk(project_id=project.pk, source=source, title=title, text=text, terms=packed, version=version)
