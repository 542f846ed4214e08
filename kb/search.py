"""Asking the knowledge base. Any text is a valid query."""

import logging
import threading
from dataclasses import dataclass, field
from typing import Any

from kb import library, model, secrets, words
from kb.models import Chunk, Entry, Library, Query
from kb.sidecars import SidecarError
from sdd.models import Project, Task
from sdd.text import printable

logger = logging.getLogger(__name__)

HITS, MOST_HITS = 6, 100
READ, WORDS = 4000, 100  # of a query: characters, and distinct words
DENSE_WEIGHT, IN_PORTUGUESE = 0.5, 0.25  # The default model was trained on English.
# A hit's match is the share of the query's words that it has, by their rarity; with a model, the mean of that and its
# cosine. These are the least for `sufficient`.
ON_TOPIC, ON_TOPIC_BY_WORDS = 0.35, 0.3
FED_AT_ONCE = 20_000

_searching = threading.Lock()


@dataclass
class Hit:
    source: str
    title: str
    text: str
    score: float
    share: float = 0
    words: int = 0
    cosine: float | None = None
    entry: Entry | None = None
    stale: list[str] = field(default_factory=list)  # its files that have changed since

    @property
    def kind(self) -> str:
        return self.entry.type if self.entry else self.source.partition(":")[0]

    @property
    def ref(self) -> str:
        return (self.entry and self.entry.ref) or self.source.removeprefix("doc:")

    @property
    def on_topic(self) -> bool:
        return self.share >= ON_TOPIC_BY_WORDS if self.cosine is None else (self.share + self.cosine) / 2 >= ON_TOPIC

    def as_json(self) -> dict[str, Any]:
        facts = {"ref": self.ref, "title": self.title, "score": round(self.score, 4), "type": self.kind}
        return facts | {"entry": self.entry and self.entry.pk, "stale": self.stale}


@dataclass
class Result:
    text: str
    hits: list[Hit]
    mode: str

    @property
    def sufficient(self) -> bool:
        """Whether anything here is on the question's topic. It cannot tell whether the answer itself is."""
        return any(hit.on_topic for hit in self.hits[:HITS])

    def as_json(self) -> dict[str, Any]:
        hits = [hit.as_json() | {"text": hit.text} for hit in self.hits]
        return {"sufficient": self.sufficient, "mode": self.mode, "hits": hits}

    def log(self, project: Project, asker: str, purpose: str = Query.Purpose.SEARCH, task: Task | None = None) -> None:
        facts = {"text": self.text, "mode": self.mode, "sufficient": self.sufficient, "purpose": purpose}
        Query.objects.create(project=project, asker=asker, task=task, hits=[h.as_json() for h in self.hits], **facts)


def search(project: Project, text: str, *, limit: int = HITS, wait: bool = False) -> Result:
    """Without `wait`, keywords alone answer while the model is not yet loaded."""
    text = printable(text).strip()[:READ]
    try:
        ranked, dense = _rank(project, text, limit, wait)
    except SidecarError as error:
        if "Damaged" in str(error):
            logger.warning("The index of %s is rebuilt. %s", project, error)
            library.rebuild(project, keep_vectors="vector" not in str(error))
        ranked, dense = _rank(project, text, limit, wait)
    chunks = Chunk.objects.filter(pk__in=[pk for pk, *_ in ranked], live=True).values_list(
        "pk", "source", "title", "text"
    )
    passages: dict[int, list[Any]] = {pk: rest for pk, *rest in chunks}
    hits: dict[str, Hit] = {}
    for pk, *measures in ranked:
        if pk in passages and len(hits) < limit:
            hits.setdefault(passages[pk][0], Hit(*passages[pk], *measures))
    ids = [int(source.removeprefix("entry:")) for source in hits if source.startswith("entry:")]
    for entry in Entry.objects.filter(Entry.SERVED, pk__in=ids).prefetch_related("files"):
        hit = hits[entry.key]
        hit.entry, hit.title = entry, entry.title
        hit.text = entry.summary if len(entry.body) <= library.PASSAGE else hit.text
    served = [hit for hit in hits.values() if hit.entry or not hit.source.startswith("entry:")]
    return Result(secrets.scrub(text), served, "hybrid" if dense else "keywords")


def _rank(project: Project, text: str, limit: int, wait: bool) -> tuple[list[Any], bool]:
    state = Library.objects.filter(project=project).values_list("epoch", "version", "size").first()
    if not state or not state[2] or not text:
        return [], False
    dense = model.ready(wait=wait)
    weight = 0.0
    if dense:
        weight = IN_PORTUGUESE if words.is_portuguese(text) else DENSE_WEIGHT
    with _searching:
        _feed(project, *state)
        asked = list(dict.fromkeys(words.words(text)))[:WORDS]
        # More chunks than hits, since several may be of one source.
        return model.searcher("search", project.pk, text, asked, weight, limit * 8), dense


def _feed(project: Project, epoch: object, version: int, size: int) -> None:
    """Hand the searcher the chunks that have changed since it last looked."""
    seen = model.searcher("version", project.pk, f"{epoch} {model.name()}")
    if seen >= version:
        return
    changed = Chunk.objects.filter(project=project, version__gt=seen).order_by("pk")
    rows = changed.values_list("pk", "live", "terms", "vector", "model").iterator(FED_AT_ONCE)
    name = model.name()
    usable = ((pk, live, bytes(terms), bytes(vector) if by == name else b"") for pk, live, terms, vector, by in rows)
    for batch in library.batches(usable, FED_AT_ONCE):
        model.searcher("update", project.pk, seen, batch)
    held = model.searcher("update", project.pk, version, [])
    if held != size and Library.objects.filter(project=project, epoch=str(epoch), version=version).exists():
        raise SidecarError(f"Damaged: it has {held} chunks of {size}")
