"""Looks terms and names up in the segments of a project's indexes, and says where in the corpus they are."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from ...vaults.errors import DamagedIndexError
from ...vaults.index.segments import POSTING, Segment, key_of, keys_of

Positions = NDArray[np.intp]


class Postings(NamedTuple):
    """The live chunks that hold some terms, by term and then by position. The arrays run in step."""

    terms: Positions
    """The term's place among those that were asked for."""
    positions: Positions
    stored: np.ndarray
    """As `POSTING` describes it."""

    def take(self, chosen: Positions) -> "Postings":
        """Some of them."""
        return Postings(*(array.take(chosen) for array in self))


class Part(NamedTuple):
    """A segment, with what it takes to read it."""

    db: apsw.Connection
    segment: Segment
    positions: NDArray[np.int32]
    """Where each of its chunks is in the corpus; -1 for one that had gone before it could be loaded."""


class Lexicon:
    """The segments of a corpus as it is at one moment."""

    def __init__(self, parts: Sequence[Part], alive: NDArray[np.bool_], chunk_count: int) -> None:
        self.chunk_count = chunk_count
        self._parts = parts
        self._firsts = [0, *accumulate(len(part.positions) for part in parts)][:-1]
        self._positions = np.concatenate([np.zeros(0, np.intp), *(part.positions for part in parts)], dtype=np.intp)
        """For the chunks of one segment after another; -1 for those that are not alive."""
        self._positions[~np.append(alive, False).take(self._positions)] = -1
        live_count = np.count_nonzero(self._positions >= 0)
        if live_count != np.count_nonzero(alive):
            raise DamagedIndexError("it has lost a segment")
        self._has_dead = live_count < len(self._positions)
        self._is_in_order = len({id(part.db) for part in parts}) < 2  # the edits of several vaults interleave

    def counts(self, terms: Iterable[str]) -> list[int]:
        """How many chunks hold each term. It reads no postings."""
        keys = keys_of([term.encode("utf-8", "surrogatepass") for term in terms])
        return sum((part.segment.counts_of(keys) for part in self._parts), np.zeros(len(keys), int)).tolist()

    def count(self, term: str) -> int:
        """The same for one term."""
        key, total = key_of(term), 0
        for part in self._parts:
            total += part.segment.count_of(key)
        return total

    def postings(self, *terms: str) -> Postings:
        """The chunks that hold each of some terms."""
        runs = [segment.read(db, key) for key in map(key_of, terms) for db, segment, _ in self._parts]
        stored = np.frombuffer(b"".join(runs), POSTING)
        sizes = np.array(list(map(len, runs)), np.intp).reshape(len(terms), len(self._parts)) // POSTING.itemsize
        owners = np.arange(len(terms)).repeat(sizes.sum(axis=1))
        chunks = stored["chunk"]
        if len(self._parts) > 1:
            chunks = chunks + np.array(self._firsts * len(terms), np.intp).repeat(sizes.ravel())
        found = Postings(owners, self._positions.take(chunks), stored)
        if self._has_dead and len(live := (found.positions >= 0).nonzero()[0]) < len(stored):
            found = found.take(live)
        return found if self._is_in_order else found.take((found.terms << 32 | found.positions).argsort(kind="stable"))

    def holding(self, name: str) -> list[int]:
        """The chunks under one key, such as a `name_key`, in no order. For a few, it is quicker than `postings`."""
        key, found = key_of(name), []
        for (db, segment, _), first in zip(self._parts, self._firsts, strict=True):
            if stored := segment.read(db, key):
                found += self._positions[first:].take(np.frombuffer(stored, POSTING)["chunk"]).tolist()
        return [position for position in found if position >= 0]


def idf(containing: np.ndarray, total: int) -> NDArray[np.float64]:
    """How rare each term is that `containing` of `total` chunks hold: its inverse document frequency.

    It is FTS5's, but for a term in half of all chunks: FTS5 gives that nothing, which flattens a small project.
    """
    odds = (total - containing + 0.5) / (containing + 0.5)
    return np.maximum(np.log(odds), 0.1 * np.log1p(odds))
