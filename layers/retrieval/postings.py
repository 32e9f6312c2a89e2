"""Keeps each term's occurrences in memory, so that BM25 can be scored one term at a time.

One ORed MATCH with `bm25()` takes tens of milliseconds on a large project. BM25 is a sum over terms, so we fetch each
term's occurrences from FTS5 once and keep them as arrays. Frequencies are patched after an edit. Exact scores are never
kept, because every edit moves the mean length and the idf.
"""

import math
from bisect import bisect_left
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...vaults.index.schema import CHUNK_SHIFT, COLUMN_SHIFT, COLUMNS
from ...vaults.limits import MAX_POINTER_LINES, MAX_POSTINGS_BYTES
from .corpus import Corpus, Positions
from .packed_postings import PackedPostings

K1, B = 1.2, 0.75
COLUMN_WEIGHTS = (3.0, 1.0, 1.0, 1.0)
IN_NAME, IN_SCOPE, IN_PATH, IN_BODY = 1, 2, 4, 8

_WEIGHTS = np.array(COLUMN_WEIGHTS, np.float32)
_BITS = np.array([IN_NAME, IN_SCOPE, IN_PATH, IN_BODY], np.uint8)
_WITHIN_CHUNK, _OFFSET = (1 << CHUNK_SHIFT) - 1, (1 << COLUMN_SHIFT) - 1
_BYTES_PER_ENTRY = 23
"""In both forms of a term's postings together."""
_MOST_PACKED_BYTES = 0.6 * MAX_POSTINGS_BYTES
_FEWEST_PACKED = 100
"""A term in fewer chunks is quickly read from the index again."""
_MOST_PATCHED = 2000
_LENGTH_STEP = 1.25
_ENTRIES_PER_TERM = 50
"""A term's overhead, so that rare terms are evicted too."""

Floats = NDArray[np.float32]


class Postings(NamedTuple):
    """The live chunks that hold a term, in order."""

    positions: NDArray[np.int32]
    frequencies: Floats
    """Weighted by column."""
    columns: NDArray[np.uint8]
    """Where in each chunk the term is, as bits such as `IN_NAME`."""
    lines: NDArray[np.uint32]
    """The lines of each chunk that hold the term, as bits. The lowest is its first line."""
    version: int
    corpus_size: int
    """How many positions the corpus had then."""


class WeightedPostings(NamedTuple):
    """A term's postings in the forms that scoring needs."""

    positions: NDArray[np.int32]
    columns: NDArray[np.uint8]
    lines: NDArray[np.uint32]
    running_sum: Floats
    """The frequencies summed up to each entry, which gives that of any run of chunks by one subtraction."""
    chunk_bm25: Floats
    """BM25 without the idf, for a mean length that is rounded so that most edits leave it as it is."""
    files: NDArray[np.int32]
    file_bm25: Floats
    name_share: float
    """From 0 to 1: how much the project uses the term in names and paths, as it does its own subjects."""


def idf(containing: int, total: int) -> float:
    """How rare a term is that `containing` of `total` chunks hold: its inverse document frequency.

    It is FTS5's, but for a term in half of all chunks: FTS5 gives that nothing, which flattens a small project.
    """
    odds = (total - containing + 0.5) / (containing + 0.5)
    return max(math.log(odds), 0.1 * math.log1p(odds))


def saturate(frequencies: np.ndarray, relative_lengths: np.ndarray) -> np.ndarray:
    """BM25's term-frequency part: repeats count for less and less, and for less in a long text."""
    return frequencies * (K1 + 1) / (frequencies + K1 * (1 - B + B * relative_lengths))


class Lexicon:
    """A cache of postings by term, patched after each edit. When it is full, the least used are packed or dropped."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._loads = self._version = self._corpus_size = self._entries = 0
        self._postings: OrderedDict[str, Postings] = OrderedDict()
        self._weighted: dict[str, WeightedPostings] = {}
        self._packed: dict[str, PackedPostings] = {}
        self._packed_bytes = 0
        self._means = 0.0, 0.0
        self._appended: dict[str, list[int]] = defaultdict(list)
        """Each term's occurrences in the chunks that were added since loading."""

    def postings(self, term: str) -> Postings:
        """The chunks that hold a term now."""
        corpus = self._corpus
        if self._version != corpus.version:
            self._catch_up()
        found = self._postings.get(term)
        if found is not None and found.version == corpus.version:
            self._postings.move_to_end(term)
            return found
        old, weighed = found or self._unpack(term), self._weighted.get(term)
        self._drop(term)
        found = self._fetch(term) if old is None else self._patch(term, old)
        self._postings[term] = found
        if old and weighed and found.positions is old.positions:
            self._weighted[term] = weighed
        self._entries += len(found.positions) + _ENTRIES_PER_TERM
        while _BYTES_PER_ENTRY * self._entries + self._packed_bytes > MAX_POSTINGS_BYTES and len(self._postings) > 1:
            self._evict(next(iter(self._postings)))
        return found

    def idf(self, term: str) -> float:
        """How rare a term is in this corpus."""
        return idf(len(self.postings(term).positions), self._corpus.count)

    def weighted_postings(self, term: str) -> WeightedPostings:
        """A term's postings, ready for scoring."""
        postings = self.postings(term)
        if term not in self._weighted:
            self._weighted[term] = self._weigh(postings)
        return self._weighted[term]

    def unprepared_terms(self, terms: Iterable[str]) -> list[str]:
        """The terms that a query would have to wait for, if there is room: never fetched, or in chunks added since."""
        if self._version != self._corpus.version:
            self._catch_up()

        if self._packed_bytes >= _MOST_PACKED_BYTES:
            return []

        def is_prepared(term: str) -> bool:
            if term in self._weighted:
                return not self._occurrences_since(term, self._postings[term])
            return term in self._packed

        return [term for term in terms if not is_prepared(term)]

    def _evict(self, term: str) -> None:
        """Frees a term's arrays. It is packed only once: an older packed form is patched like any other."""
        postings = self._postings[term]
        has_room = self._packed_bytes < _MOST_PACKED_BYTES
        if has_room and term not in self._packed and len(postings.positions) >= _FEWEST_PACKED:
            self._packed[term] = PackedPostings(postings[:4], postings.corpus_size)
            self._packed_bytes += self._packed[term].size
        self._drop(term)

    def _unpack(self, term: str) -> Postings | None:
        if (packed := self._packed.get(term)) is None:
            return None
        positions, frequencies, columns, lines = packed.arrays()
        return Postings(positions, frequencies, columns, lines, 0, packed.corpus_size)

    def _drop(self, term: str) -> None:
        self._weighted.pop(term, None)
        if (dropped := self._postings.pop(term, None)) is not None:
            self._entries -= len(dropped.positions) + _ENTRIES_PER_TERM

    def _catch_up(self) -> None:
        corpus = self._corpus
        size = len(corpus.alive)
        means = _round_length(corpus.mean_length), _round_length(corpus.mean_file_length)
        if means != self._means:
            self._means, self._weighted = means, {}
        if self._loads != corpus.loads or not self._postings or size - self._corpus_size > _MOST_PATCHED:
            self._postings.clear()
            self._weighted.clear()
            self._packed.clear()
            self._appended.clear()
            self._entries = self._packed_bytes = 0
        else:
            new = self._corpus_size + np.flatnonzero(corpus.alive[self._corpus_size :])
            for position, row in sorted(corpus.fetch(new.tolist(), *COLUMNS).items()):
                self._record_new_chunk(position, row)
        self._loads, self._version, self._corpus_size = corpus.loads, corpus.version, size

    def _record_new_chunk(self, position: int, row: tuple[str, ...]) -> None:
        for column, text in enumerate(row):
            for occurrence, term in enumerate(text.split(), (position << CHUNK_SHIFT) + (column << COLUMN_SHIFT)):
                self._appended[term].append(occurrence)

    def _occurrences_since(self, term: str, old: Postings) -> list[int]:
        appended = self._appended.get(term, [])
        return appended[bisect_left(appended, old.corpus_size << CHUNK_SHIFT) :]

    def _fetch(self, term: str) -> Postings:
        """Reads a term's postings from the indexes."""
        parts = [np.zeros(0, np.int64)]
        for source in self._corpus.sources:
            if listed := source.reader.occurrences(term):
                stored = np.fromstring(listed, np.int64, sep=",")
                parts.append((source.positions_of(stored >> CHUNK_SHIFT) << CHUNK_SHIFT) + (stored & _WITHIN_CHUNK))
        arrays = _by_chunk(self._corpus, np.sort(np.concatenate(parts), kind="stable"))
        return self._without_dead(arrays)

    def _patch(self, term: str, old: Postings) -> Postings:
        """Brings postings up to date: adds the new chunks and drops the dead ones."""
        arrays: list[np.ndarray] = [old.positions, old.frequencies, old.columns, old.lines]
        if added := self._occurrences_since(term, old):
            pairs = zip(arrays, _by_chunk(self._corpus, np.array(added, np.int64)), strict=True)
            arrays = [np.concatenate(pair) for pair in pairs]
        return self._without_dead(arrays)

    def _without_dead(self, arrays: list[np.ndarray]) -> Postings:
        live = self._corpus.alive.take(arrays[0])
        positions, frequencies, columns, lines = arrays if live.all() else [array[live] for array in arrays]
        return Postings(positions, frequencies, columns, lines, self._corpus.version, self._corpus_size)

    def _weigh(self, postings: Postings) -> WeightedPostings:
        corpus = self._corpus
        positions, frequencies, columns = postings[:3]
        chunk_bm25 = saturate(frequencies, np.divide(corpus.length.take(positions), self._means[0], dtype=np.float32))
        running_sum = np.zeros(len(positions) + 1, np.float32)
        frequencies.cumsum(out=running_sum[1:])
        owners = corpus.file_of.take(positions)
        starts = _run_starts(owners)
        files = owners[starts]
        file_bm25 = saturate(np.add.reduceat(frequencies, starts), corpus.file_length[files] / self._means[1])
        name_share = math.sqrt((np.count_nonzero(columns != IN_BODY) + 0.3) / (len(columns) + 2))
        return WeightedPostings(
            positions,
            columns,
            postings.lines,
            running_sum,
            chunk_bm25,
            files.astype(np.int32),
            file_bm25.astype(np.float32),
            name_share,
        )


def _by_chunk(corpus: Corpus, occurrences: NDArray[np.int64]) -> list[np.ndarray]:
    """Sums ordered occurrences up for each chunk, as the four arrays of `Postings`."""
    positions, columns = occurrences >> CHUNK_SHIFT, (occurrences >> COLUMN_SHIFT) & 3
    first_lines = corpus.first_line[positions]
    terms_before = corpus.terms_before_line[first_lines] + (occurrences & _OFFSET).astype(np.uint32)
    lines = corpus.terms_before_line.searchsorted(terms_before, "right") - 1 - first_lines
    line_bits = np.where(_BITS[columns] == IN_BODY, 1 << lines.clip(0, MAX_POINTER_LINES), 0).astype(np.uint32)
    starts = _run_starts(positions)
    return [
        positions[starts].astype(np.int32),
        np.add.reduceat(_WEIGHTS[columns], starts),
        np.bitwise_or.reduceat(_BITS[columns], starts),
        np.bitwise_or.reduceat(line_bits, starts),
    ]


def _round_length(length: float) -> float:
    return _LENGTH_STEP ** round(math.log(length, _LENGTH_STEP))


def _run_starts(values: Positions) -> Positions:
    """The index at which each run of equal values begins."""
    changes = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    return changes.nonzero()[0]
