"""Postings in the form that ranking reads: for each term and name, the chunks that hold it.

Every transaction on an index adds a segment, made from the rows that it gives to FTS5. A segment never changes. The
chunks that were removed since stay in it until it is merged, but a later segment takes them off its keys' counts.
A reader holds the sorted keys in memory, and reads the postings by the page.
"""

import zlib
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial, reduce
from hashlib import blake2b
from itertools import chain, count, islice, pairwise
from typing import Any, NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from ..errors import DamagedIndexError
from .schema import COLUMN_WEIGHTS, SEARCHED_COLUMNS, checksum

POSTING = np.dtype([("chunk", "<u4"), ("lines", "<u4"), ("frequency", "<u2"), ("columns", "<u2")])
"""A chunk's place in the segment, its lines that hold the key, how often by `COLUMN_WEIGHTS`, and in which columns.

Lines and columns are sets of bits.
"""

_DIRECTORY = {"chunk_ids": "<i8", "keys": "<i8", "offsets": "<u4", "counts": "<i4"}
_PAGE_BYTES = 675 * POSTING.itemsize
"""Two fit in one of SQLite's pages."""
_SEGMENT_SHIFT = 32
"""A page's id is its segment's, and then its own number."""
_LINE_END, _COLUMN_END = b"$", b"#"
_LINE_BITS, _COLUMN_BITS, _CHUNK_BITS = 5, 3, 26
_WEIGHTS = np.array([*COLUMN_WEIGHTS, 1])
_BODY = SEARCHED_COLUMNS.index("body")
_INVERTED_AT_ONCE = 4000
"""Chunks."""
_MERGED_AT_ONCE = 200_000
"""Postings."""

Keys = NDArray[np.int64]
_KeyedRow = Sequence[str]
"""A chunk's text for each of `SEARCHED_COLUMNS`, and then its names. Each has keys between spaces."""


def key_of(text: str) -> int:
    """The number that stands for a term or a name."""
    return int.from_bytes(blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest(), "little", signed=True)


def keys_of(texts: Iterable[bytes]) -> Keys:
    """The `key_of` each of some encoded texts."""
    return np.frombuffer(b"".join([blake2b(text, digest_size=8).digest() for text in texts]), "<i8")


class Segment(NamedTuple):
    """All of a segment but its postings."""

    id: int
    chunk_ids: NDArray[np.int64]
    keys: Keys
    offsets: NDArray[np.uint32]
    """Where each key's postings begin, and where the last one's end."""
    counts: NDArray[np.int32]
    """How many chunks it adds for each key, less those removed. Over all segments, that gives the live ones."""

    def counts_of(self, keys: Keys) -> NDArray[np.int32]:
        """Its count for each of some keys."""
        if not len(self.keys):
            return np.zeros(len(keys), np.int32)
        at = self.keys.searchsorted(keys)
        return self.counts.take(at, mode="clip") * (self.keys.take(at, mode="clip") == keys)

    def count_of(self, key: int) -> int:
        """Its count for one key."""
        at = self._place(key)
        return 0 if at is None else self.counts.item(at)

    def read(self, db: apsw.Connection, key: int) -> bytes | memoryview:
        """One key's postings."""
        at = self._place(key)
        return b"" if at is None else self.between(db, self.offsets.item(at), self.offsets.item(at + 1))

    def _place(self, key: int) -> int | None:
        at = int(self.keys.searchsorted(key))
        return at if at < len(self.keys) and self.keys.item(at) == key else None

    def between(self, db: apsw.Connection, start: int, stop: int) -> bytes | memoryview:
        """The postings between two offsets."""
        if start == stop:
            return b""
        page, skipped = divmod(start * POSTING.itemsize, _PAGE_BYTES)
        size = (stop - start) * POSTING.itemsize
        first = (self.id << _SEGMENT_SHIFT) + page
        last = first + (skipped + size - 1) // _PAGE_BYTES
        rows: list[Any] = db.execute(
            "SELECT id, checksum, data FROM postings WHERE id BETWEEN ? AND ?", (first, last)
        ).fetchall()
        for page_id, expected, data in rows:
            if type(data) is not bytes or zlib.crc32(data, page_id) != expected:
                raise DamagedIndexError("a page of postings does not match its checksum")
        if len(rows) != last - first + 1:
            raise DamagedIndexError("it has lost postings")
        return memoryview(b"".join([row[2] for row in rows]))[skipped : skipped + size]


def load(db: apsw.Connection, loaded: Iterable[Segment] = ()) -> list[Segment]:
    """An index's segments, oldest first. Those in `loaded` are not read again."""
    known = {segment.id: segment for segment in loaded}
    ids: list[Any] = db.execute("SELECT id FROM segments ORDER BY id").fetchall()
    return [known.get(segment_id) or _load(db, segment_id) for (segment_id,) in ids]


def _load(db: apsw.Connection, segment_id: int) -> Segment:
    blobs = [blob.read() for blob in _directory_blobs(db, segment_id, writeable=False)]
    expected = db.execute("SELECT checksum FROM directories WHERE id = ?", (segment_id,)).get
    if _checksum(segment_id, [[blob] for blob in blobs]) != expected:
        raise DamagedIndexError("a segment does not match its checksum")
    return Segment(segment_id, *map(np.frombuffer, blobs, _DIRECTORY.values()))  # pyright: ignore[reportArgumentType]


def _directory_blobs(db: apsw.Connection, segment_id: int, *, writeable: bool) -> Iterator[apsw.Blob]:
    """Opens each column in turn. A statement would copy them twice, and a large index has 70 MB there."""
    for column in _DIRECTORY:
        with db.blob_open("main", "directories", column, segment_id, writeable) as blob:
            yield blob


def _checksum(segment_id: int, columns: Sequence[list[bytes]]) -> int:
    """The checksum of a directory, whose columns may be in pieces."""
    return checksum(segment_id, *(reduce(lambda crc, piece: zlib.crc32(piece, crc), each, 0) for each in columns))


def check(db: apsw.Connection) -> None:
    """Reads every segment, and raises if one is damaged or a chunk is in none."""
    segments = load(db)
    for segment in segments:
        total = int(segment.offsets[-1])
        for start in range(0, total, _MERGED_AT_ONCE):
            segment.between(db, start, min(start + _MERGED_AT_ONCE, total))
    covered = np.concatenate([np.zeros(0, np.int64), *(segment.chunk_ids for segment in segments)])
    if not np.isin(_live_chunks(db, 0), covered).all():
        raise DamagedIndexError("it has lost a segment")


class _Slice(NamedTuple):
    """Some neighbouring keys of a segment that is being written."""

    keys: Keys
    sizes: NDArray[np.int64]
    """How many postings each has."""
    counts: NDArray[np.int64]
    postings: np.ndarray


def add(db: apsw.Connection, first_chunk: int, rows: Iterable[_KeyedRow]) -> None:
    """Writes the segments for new chunks, whose ids run from `first_chunk` on."""
    for group in _groups(rows):
        _write(db, first_chunk + np.arange(len(group)), [_invert(group)], 0)
        first_chunk += len(group)


def subtract(db: apsw.Connection, rows: Iterable[_KeyedRow]) -> None:
    """Writes the segments that take removed chunks off their keys' counts."""
    for keys, sizes, _, postings in map(_invert, _groups(rows)):
        _write(db, np.zeros(0, np.int64), [_Slice(keys, 0 * sizes, -sizes, postings[:0])], len(postings))


def _groups(rows: Iterable[_KeyedRow]) -> Iterator[list[_KeyedRow]]:
    """Inverting takes twenty times the room of its text, so a huge file or a deleted folder goes in parts."""
    remaining = iter(rows)
    while group := list(islice(remaining, _INVERTED_AT_ONCE)):
        yield group


def _invert(rows: list[_KeyedRow]) -> _Slice:
    """Turns the keys of each chunk into the chunks of each key."""
    numbers = defaultdict(count(2).__next__, {_LINE_END: 0, _COLUMN_END: 1})
    # A chunk at a time, since a list of every word would not stay in the processor's cache.
    texts = (" # ".join([*row, ""]).encode().replace(b"\n", b" $ ").split() for row in rows)
    found = np.fromiter(map(numbers.__getitem__, chain.from_iterable(texts)), np.int32)
    ends = (found < 2).nonzero()[0]  # all that stands between two of these has one place
    ends_column = found[ends] == 1
    chunks, columns = np.divmod(ends_column.cumsum() - ends_column, len(_WEIGHTS))
    lines = np.arange(len(ends)) - np.concatenate(([0], ends_column.nonzero()[0] + 1))[chunks * len(_WEIGHTS) + columns]
    places = ((chunks << _COLUMN_BITS | columns) << _LINE_BITS | lines).repeat(np.diff(ends, prepend=-1) - 1)
    keys, ranks = np.unique(keys_of(list(numbers)[2:]), return_inverse=True)

    # Each use of a key is one integer, so that one sort orders them by key and then by chunk.
    uses = (ranks << (_CHUNK_BITS + _COLUMN_BITS + _LINE_BITS))[found[found > 1] - 2] | places
    uses.sort()
    pairs = uses >> (_COLUMN_BITS + _LINE_BITS)
    columns, lines = uses >> _LINE_BITS & (1 << _COLUMN_BITS) - 1, uses & (1 << _LINE_BITS) - 1
    starts = _run_starts(pairs)
    pairs = pairs[starts]
    postings = np.empty(len(starts), POSTING)
    postings["chunk"] = pairs & (1 << _CHUNK_BITS) - 1
    postings["lines"] = np.bitwise_or.reduceat((columns == _BODY) << lines, starts)
    postings["frequency"] = np.add.reduceat(_WEIGHTS[columns], starts).clip(max=0xFFFF)
    postings["columns"] = np.bitwise_or.reduceat(1 << columns, starts)
    sizes = np.bincount(pairs >> _CHUNK_BITS)
    return _Slice(keys, sizes, sizes, postings)


def _run_starts(values: np.ndarray) -> NDArray[np.intp]:
    """The index at which each run of equal values begins."""
    changes = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    return changes.nonzero()[0]


def merge(db: apsw.Connection, since: int) -> None:
    """Replaces the segments from the id `since` on with one, which leaves out the chunks that have been removed.

    It takes a range of keys at a time, and frees what it has read: memory and the file need little room.
    """
    pages = db.execute("SELECT count(*) FROM postings WHERE id >= ?", (since << _SEGMENT_SHIFT,)).get
    ranges = 1 + pages * _PAGE_BYTES // POSTING.itemsize // _MERGED_AT_ONCE
    ids: list[Any] = db.execute("DELETE FROM segments WHERE id >= ? RETURNING id", (since,)).fetchall()
    sources = [_in_ranges(_load(db, segment_id), ranges) for (segment_id,) in sorted(ids)]
    db.execute("DELETE FROM directories WHERE id >= ?", (since,))
    old_ids = [source[0].chunk_ids for source in sources]
    chunk_ids = _live_chunks(db, min((each[0] for each in old_ids if len(each)), default=2**62))
    new_places = [np.where(np.isin(each, chunk_ids), chunk_ids.searchsorted(each), -1) for each in old_ids]
    slices = (_combine(list(map(partial(_take_range, db), sources, new_places))) for _ in range(ranges))
    _write(db, chunk_ids, slices, 0)


def _live_chunks(db: apsw.Connection, since: int) -> NDArray[np.int64]:
    return np.fromiter(chain.from_iterable(db.execute("SELECT id FROM chunks WHERE id >= ?", (int(since),))), np.int64)


def _in_ranges(segment: Segment, ranges: int) -> deque[Segment]:
    """Cuts a segment into equal ranges of keys. They are copies, so that each can be freed alone."""
    segment_id, chunk_ids, keys, offsets, counts = segment
    cuts = keys.searchsorted([2**64 * at // ranges - 2**63 for at in range(ranges)]).tolist()
    return deque(
        Segment(segment_id, chunk_ids, keys[at:stop].copy(), offsets[at : stop + 1].copy(), counts[at:stop].copy())
        for at, stop in pairwise([*cuts, len(keys)])
    )


def _take_range(db: apsw.Connection, source: deque[Segment], new_places: NDArray[np.intp]) -> _Slice:
    """Removes a segment's next range of keys with its pages, and returns what the live chunks have there."""
    part = source.popleft()
    offsets = part.offsets.astype(np.int64)
    postings = np.frombuffer(part.between(db, offsets.item(0), offsets.item(-1)), POSTING)
    chunks = new_places[postings["chunk"]]
    is_live = chunks >= 0
    postings = postings.take(is_live.nonzero()[0])
    postings["chunk"] = chunks[is_live]
    sizes = np.diff(np.concatenate(([0], is_live.cumsum()))[offsets - offsets[0]])
    page, pages_read = part.id << _SEGMENT_SHIFT, offsets.item(-1) * POSTING.itemsize // _PAGE_BYTES + (not source)
    db.execute("DELETE FROM postings WHERE id >= ? AND id < ?", (page, page + pages_read))
    return _Slice(part.keys, sizes, part.counts.astype(np.int64), postings)


def _combine(parts: list[_Slice]) -> _Slice:
    """Joins slices that cover the same keys, oldest first. A key of which nothing is left is dropped."""
    keys, sizes, counts, postings = map(np.concatenate, zip(*parts, strict=True))
    order = keys.argsort(kind="stable")
    old_offsets = (sizes.cumsum() - sizes)[order]
    keys, sizes = keys[order], sizes[order]
    postings = postings.take((old_offsets - (sizes.cumsum() - sizes)).repeat(sizes) + np.arange(len(postings)))
    starts = _run_starts(keys)
    sizes, counts = np.add.reduceat(sizes, starts), np.add.reduceat(counts[order], starts)
    kept = (sizes != 0) | (counts != 0)
    return _Slice(keys[starts][kept], sizes[kept], counts[kept], postings)


def _write(db: apsw.Connection, chunk_ids: NDArray[np.int64], slices: Iterable[_Slice], removed: int) -> None:
    """Stores a segment. The postings that it makes obsolete count towards its size, so that they cause a merge."""
    segment_id = db.execute("INSERT INTO segments (size) VALUES (0) RETURNING id").get
    page_ids, waiting = count(segment_id << _SEGMENT_SHIFT), b""

    def write_pages(data: bytes) -> None:
        pages = ((next(page_ids), data[at : at + _PAGE_BYTES]) for at in range(0, len(data), _PAGE_BYTES))
        db.executemany(
            "INSERT INTO postings VALUES (?, ?, ?)", ((at, zlib.crc32(each, at), each) for at, each in pages)
        )

    keys, offsets, counts, total = [], [bytes(4)], [], 0
    for each in slices:
        waiting += each.postings.tobytes()
        whole_pages = len(waiting) - len(waiting) % _PAGE_BYTES
        write_pages(waiting[:whole_pages])
        waiting = waiting[whole_pages:]
        keys.append(each.keys.astype(_DIRECTORY["keys"]).tobytes())
        offsets.append((total + each.sizes.cumsum()).astype(_DIRECTORY["offsets"]).tobytes())
        counts.append(each.counts.astype(_DIRECTORY["counts"]).tobytes())
        total += len(each.postings)
    write_pages(waiting)
    columns = [chunk_ids.astype(_DIRECTORY["chunk_ids"]).tobytes()], keys, offsets, counts
    row = segment_id, _checksum(segment_id, columns), *(apsw.zeroblob(sum(map(len, each))) for each in columns)
    db.execute("INSERT INTO directories VALUES (?, ?, ?, ?, ?, ?)", row)
    for blob, pieces in zip(_directory_blobs(db, segment_id, writeable=True), columns, strict=True):
        for piece in pieces:
            blob.write(piece)
    db.execute("UPDATE segments SET size = ? WHERE id = ?", (total + removed, segment_id))
