"""The terms and vectors of some documents, as arrays in memory. A child process may build them: no Django here."""

import itertools
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from agents.knowledge import postings
from agents.knowledge.terms import Vocabulary

_VECTORS_AT_ONCE = 1024  # as floats, these still fit the processor's cache


class Segment:
    """Its passages are numbered through, document after document. Documents can be removed, but none added."""

    def __init__(self, stored: Iterable[tuple[int, bytes]]) -> None:
        """`stored` has the id and the postings of each document's index."""
        self.ranges: dict[int, range] = {}
        numbers: dict[str, int] = defaultdict(itertools.count().__next__)
        terms, passages, counts = [np.empty(0, np.uint32)], [np.empty(0, np.uint32)], [np.empty(0, np.uint8)]
        self.size = 0
        for index_id, data in stored:
            document = postings.unpack(data)
            own = self.ranges[index_id] = range(self.size, self.size + len(document.postings_in_passage))
            self.size = own.stop
            renumbered = np.fromiter(map(numbers.__getitem__, document.terms), np.uint32)
            terms.append(renumbered[np.asarray(document.term_numbers)])
            passages.append(np.repeat(np.arange(own.start, own.stop, dtype=np.uint32), document.postings_in_passage))
            counts.append(np.array(document.counts, np.uint8))
        self._invert(numbers, np.concatenate(terms), np.concatenate(passages), np.concatenate(counts))
        self._index_ids = list(self.ranges)
        self._firsts = np.array([own.start for own in self.ranges.values()])
        self.is_live = np.ones(self.size, bool)
        self.forget_vectors()

    def _invert(self, numbers: dict[str, int], terms: np.ndarray, passages: np.ndarray, counts: np.ndarray) -> None:
        ordered = sorted(numbers)
        self.vocabulary = Vocabulary(ordered)
        places = np.argsort([numbers[term] for term in ordered]).astype(np.uint32)
        terms = places[terms]
        # Sorting each posting as one number is several times as fast as argsort.
        keys = terms.astype(np.uint64)
        keys <<= 32
        keys |= passages << 8 | counts
        keys.sort()
        self._passages, self._counts = keys.astype(np.uint32) >> 8, keys.astype(np.uint8)
        self._starts = np.concatenate([[0], np.cumsum(np.bincount(terms, minlength=len(ordered)))])
        self.lengths = np.bincount(passages, counts, self.size).astype(np.float32)

    def remove(self, index_id: int) -> None:
        own = self.ranges.pop(index_id)
        self.is_live[own.start : own.stop] = False

    def locate(self, passage: int) -> tuple[int, int]:
        """The id of a passage's index, and its number there."""
        place = int(np.searchsorted(self._firsts, passage, "right")) - 1
        return self._index_ids[place], passage - int(self._firsts[place])

    def frequencies(self, matches: dict[int, float]) -> tuple[np.ndarray, np.ndarray]:
        """The passages that hold any of these terms, and how often, with each term counting for its share."""
        totals = np.zeros(self.size, np.float32)
        for term, share in matches.items():
            own = slice(self._starts[term], self._starts[term + 1])
            totals[self._passages[own]] += self._counts[own] * np.float32(share)
        holders = np.flatnonzero((totals > 0) & self.is_live)
        return holders, totals[holders]

    def forget_vectors(self) -> None:
        self.vector_counts: dict[int, int] = {}
        self._vectors = np.zeros((self.size, 0), np.int8)
        self._scales = np.zeros(self.size, np.float32)

    def add_vectors(self, index_id: int, first: int, vectors: np.ndarray) -> None:
        if not self._vectors.size:
            self._vectors = np.zeros((self.size, vectors.shape[1]), np.int8)
        at = self.ranges[index_id][first]
        self._vectors[at : at + len(vectors)] = vectors
        self._scales[at : at + len(vectors)] = 1 / np.linalg.norm(vectors.astype(np.float32), axis=1).clip(1)
        self.vector_counts[index_id] = first + len(vectors)

    def similarities(self, query: np.ndarray) -> np.ndarray:
        """Each passage's cosine with a vector of length 1. It is -1 for those that have no vector."""
        products = np.zeros(self.size, np.float32)
        if self._vectors.size:
            for first in range(0, self.size, _VECTORS_AT_ONCE):
                rows = slice(first, first + _VECTORS_AT_ONCE)
                # Not `@`, whose threads would spin on every core.
                products[rows] = np.einsum("ij,j->i", self._vectors[rows].astype(np.float32), query)
        return np.where(self.is_live & (products != 0), products * self._scales, -1)
