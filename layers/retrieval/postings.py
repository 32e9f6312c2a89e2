"""Looks terms and names up in the segments of a project's indexes, and says where in the corpus they are."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from ...vaults.index.segments import POSTING, Segment, key_of, keys_of

Positions = NDArray[np.intp]


class Postings(NamedTuple):
    """The live chunks that hold some terms, by term and then by position. The arrays run in step."""

    terms: Positions
    """The term's place among those that were asked for."""
    positions: Positions
    stored: np.ndarray
    """As `POSTING` describes it."""


class Part(NamedTuple):
    """A segment, with what it takes to read it."""

    db: apsw.Connection
    segment: Segment
    positions: Positions
    """Where each of its chunks is in the corpus; -1 for one that is not alive."""


class Lexicon:
    """The segments of a corpus as it is at one moment."""

    def __init__(self, parts: Sequence[Part], chunk_count: int) -> None:
        self._parts = parts
        self._positions = np.concatenate([np.zeros(0, np.intp), *(part.positions for part in parts)])
        self._firsts = np.array([0, *accumulate(len(part.positions) for part in parts)][:-1], np.intp)
        self._has_dead = bool((self._positions < 0).any())
        self.chunk_count = chunk_count

    def counts(self, terms: Iterable[str]) -> list[int]:
        """How many chunks hold each term. It reads no postings."""
        keys = keys_of([term.encode("utf-8", "surrogatepass") for term in terms])
        return sum((part.segment.counts_of(keys) for part in self._parts), np.zeros(len(keys), int)).tolist()

    def count(self, term: str) -> int:
        """The same for one term."""
        key = key_of(term)
        return sum([part.segment.count_of(key) for part in self._parts])

    def idf(self, term: str) -> float:
        """How rare a term is in this corpus."""
        return idf(self.count(term), self.chunk_count)

    def postings(self, *terms: str) -> Postings:
        """The chunks that hold each of some terms."""
        runs = [segment.read(db, key) for key in map(key_of, terms) for db, segment, _ in self._parts]
        stored = np.frombuffer(b"".join(runs), POSTING)
        sizes = np.array(list(map(len, runs)), np.intp).reshape(len(terms), len(self._parts)) // POSTING.itemsize
        owners = np.arange(len(terms)).repeat(sizes.sum(axis=1))
        if len(self._parts) == 1:
            positions = self._positions.take(stored["chunk"])
        else:
            positions = self._positions.take(np.tile(self._firsts, len(terms)).repeat(sizes.ravel()) + stored["chunk"])
        if len(self._parts) == 1 and not self._has_dead:
            return Postings(owners, positions, stored)
        kept = (positions >= 0).nonzero()[0]
        kept = kept.take((owners << 32 | positions).take(kept).argsort(kind="stable"))  # vaults' edits interleave
        return Postings(owners.take(kept), positions.take(kept), stored.take(kept))

    def holding(self, name: str) -> list[int]:
        """The chunks under one key, such as a `name_key`, in no order. For a few, it is quicker than `postings`."""
        key, found = key_of(name), []
        for db, segment, positions in self._parts:
            if stored := segment.read(db, key):
                found += positions.take(np.frombuffer(stored, POSTING)["chunk"]).tolist()
        return [position for position in found if position >= 0]


def idf(containing: int, total: int) -> float:
    """How rare a term is that `containing` of `total` chunks hold: its inverse document frequency.

    It is FTS5's, but for a term in half of all chunks: FTS5 gives that nothing, which flattens a small project.
    """
    odds = (total - containing + 0.5) / (containing + 0.5)
    return max(math.log(odds), 0.1 * math.log1p(odds))
