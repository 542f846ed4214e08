"""One project's passages in memory: BM25 postings, vectors, and the ranking that fuses the two."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

K1, B = 0.9, 0.4  # Anserini's defaults, which suit short passages
DEPTH = 50  # Cosines are scaled between the best one and this one.
SEGMENTS = 8
Row = tuple[int, bool, bytes, bytes]  # a chunk's id, whether it is live, its terms and its vector


class Damaged(Exception):
    pass


class Segment(NamedTuple):
    keys: np.ndarray  # a term in the high half and a position in the low, sorted
    counts: np.ndarray


class Index:
    def __init__(self) -> None:
        self.positions: dict[int, int] = {}
        self.ids: list[int] = []
        self.segments: list[Segment] = []
        self.alive, self.embedded = np.zeros(0, bool), np.zeros(0, bool)
        self.lengths, self.vectors = np.zeros(0, np.float32), np.zeros((0, 0), np.float32)

    def update(self, rows: Sequence[Row]) -> None:
        """Take in new chunks, and what has changed in known ones. Only the new ones' postings are sorted."""
        new = [row for row in rows if row[0] not in self.positions and row[1]]
        if any(len(terms) % 4 for _, _, terms, _ in new):
            raise Damaged("a chunk's terms are cut short")
        start, lengths = len(self.ids), np.array([len(terms) // 4 for _, _, terms, _ in new], np.int64)
        self.ids += [row[0] for row in new]
        self.positions |= {row[0]: position for position, row in enumerate(new, start)}
        self.lengths = np.concatenate([self.lengths, lengths.astype(np.float32)])
        self.alive, self.embedded = (np.pad(flags, (0, len(new))) for flags in (self.alive, self.embedded))
        if new:
            terms = np.frombuffer(b"".join(row[2] for row in new), "<u4").astype(np.uint64)
            places = np.repeat(np.arange(start, len(self.ids), dtype=np.uint64), lengths)
            keys, counts = np.unique(terms << np.uint64(32) | places, return_counts=True)
            self.segments.append(Segment(keys, counts.astype(np.float32)))
        if len(self.segments) > SEGMENTS:
            self._merge_small_segments()
        for chunk, live, _, vector in rows:
            if (position := self.positions.get(chunk)) is not None:
                self.alive[position] = live
                if live and vector:
                    self._set_vector(position, vector)

    def search(
        self, words: Sequence[tuple[int, ...]], vector: np.ndarray | None, weight: float, limit: int
    ) -> list[tuple[int, float, float, int, float | None]]:
        """The best chunks: id, score, the query's words matched (as a share by rarity, and a count), and cosine."""
        if not self.alive.any():
            return []
        scores, shares, matched = self._keywords(words)
        scores /= scores.max() or 1
        embedded, cosines = self.embedded & self.alive, None
        if vector is not None and embedded.any():
            if len(vector) != self.vectors.shape[1]:
                raise Damaged("the vectors are not this model's")
            cosines = self.vectors[: len(self.ids)] @ vector
            cosines = np.pad(cosines, (0, len(self.ids) - len(cosines)))
            if not np.abs(cosines).max() < 1.01:
                raise Damaged("a vector is not of unit length")
            known = cosines[embedded]
            depth = max(len(known) - 1 - DEPTH, 0)
            floor = np.partition(known, depth)[depth]
            scaled = np.clip((cosines - floor) / (known.max() - floor or 1), 0, 1)
            # The last term puts the chunks that tie at nothing in order. One that awaits its vector goes by its words.
            fused = weight * scaled + (1 - weight) * scores + 1e-4 * (cosines + 1)
            scores = np.where(embedded, fused, scores)
        least = np.partition(scores, -min(limit, len(scores)))[-min(limit, len(scores))]
        found = np.flatnonzero((scores >= least) & (scores > 0))
        return [
            (
                self.ids[at],
                float(scores[at]),
                float(shares[at]),
                int(matched[at]),
                float(cosines[at]) if cosines is not None and embedded[at] else None,
            )
            for at in found[np.argsort(-scores[found], kind="stable")][:limit]
        ]

    def _keywords(self, words: Sequence[tuple[int, ...]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A word has a stem for each language, and they share its weight."""
        scores, shares, matched = np.zeros((3, len(self.ids)), np.float32)
        total, whole, mean = int(np.count_nonzero(self.alive)), 0.0, float(self.lengths[self.alive].mean()) or 1
        norms = K1 * (1 - B) + K1 * B / mean * self.lengths

        def idf(holders: int) -> float:
            return math.log(1 + (total - holders + 0.5) / (holders + 0.5))

        for terms in words:
            holds = np.zeros(len(self.ids), bool)
            for term in terms:
                at, counts = self._postings(term)
                np.add.at(scores, at, idf(len(at)) / len(terms) * (K1 + 1) * counts / (counts + norms[at]))
                holds[at] = True
            rarity = idf(int(np.count_nonzero(holds)))
            shares += holds * np.float32(rarity)
            matched += holds
            whole += rarity
        return scores, shares / (whole or 1), matched

    def _postings(self, term: int) -> tuple[np.ndarray, np.ndarray]:
        bounds = np.array([term << 32, term << 32 | 0xFFFFFFFF], np.uint64)
        spans = [(segment, slice(*segment.keys.searchsorted(bounds))) for segment in self.segments]
        at = np.concatenate([segment.keys[span] for segment, span in spans]).astype(np.uint32).astype(np.intp)
        counts, alive = np.concatenate([segment.counts[span] for segment, span in spans]), self.alive[at]
        return at[alive], counts[alive]

    def _merge_small_segments(self) -> None:
        self.segments.sort(key=lambda segment: -len(segment.keys))
        keys, counts = (np.concatenate(parts) for parts in zip(*self.segments[SEGMENTS // 2 :], strict=True))
        order = np.argsort(keys, kind="stable")
        self.segments[SEGMENTS // 2 :] = [Segment(keys[order], counts[order])]

    def _set_vector(self, position: int, vector: bytes) -> None:
        width = self.vectors.shape[1] or len(vector) // 4
        if len(vector) != 4 * width:
            raise Damaged("the vectors differ in length")
        if position >= len(self.vectors):  # With room to spare, so that one more entry does not copy them all.
            grown = np.zeros((len(self.ids) * 3 // 2 + 16, width), np.float32)
            grown[: len(self.vectors)] = self.vectors.reshape(len(self.vectors), width)
            self.vectors = grown
        self.vectors[position], self.embedded[position] = np.frombuffer(vector, "<f4"), True
