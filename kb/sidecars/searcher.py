"""Holds the embedding model, and the index of each project that has been searched."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from kb.sidecars import serve
from kb.sidecars.index import Index, Row

if TYPE_CHECKING:
    from kb.sidecars.encoder import Encoder


class Service:
    def __init__(self) -> None:
        self.indexes: dict[int, tuple[str, int, Index]] = {}  # by project: epoch, version and index
        self.encoder: Encoder | None = None
        self.model = self.state = ""

    @property
    def busy(self) -> bool:
        return self.state == "loading"

    def load(self, model: str) -> str:
        """Never waits. Gives `loading`, `ready`, or what went wrong, after which the next call tries again."""
        if model != self.model:
            self.model, self.state, self.encoder = model, "loading", None
            threading.Thread(target=self._load, args=(model,), daemon=True).start()
        state = self.state
        if state not in {"loading", "ready"}:
            self.model = ""
        return state

    def embed(self, texts: list[str]) -> list[bytes] | None:
        return self.encoder.many(texts) if self.encoder else None

    def version(self, project: int, epoch: str) -> int:
        held, version, _ = self.indexes.get(project, ("", -1, None))
        if held != epoch:
            self.indexes[project], version = (epoch, -1, Index()), -1
        return version

    def update(self, project: int, version: int, rows: Sequence[Row]) -> int:
        """Gives the number of live chunks."""
        epoch, _, index = self.indexes[project]
        index.update(rows)
        self.indexes[project] = epoch, version, index
        return int(index.alive.sum())

    def search(self, project: int, text: str, words: list[tuple[int, ...]], weight: float, limit: int) -> list[Any]:
        vector = self.encoder.one(text) if self.encoder and weight else None
        return self.indexes[project][2].search(words, vector, weight, limit)

    def _load(self, model: str) -> None:
        try:
            from kb.sidecars.encoder import Encoder  # Keyword search does without these libraries.

            self.encoder, self.state = Encoder(model), "ready"
        except Exception as error:
            self.state = f"{type(error).__name__}: {error}".splitlines()[0][:300]


if __name__ == "__main__":
    serve(Service())
