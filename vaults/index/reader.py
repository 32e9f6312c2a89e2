"""Reads an index, through a connection that cannot write."""

import json
import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import apsw

from ..database import connect, fts_phrase
from ..errors import DamagedIndexError
from .schema import CHUNK_COLUMNS, StoredFile, checksum

_SELECT_CHUNKS = f"SELECT checksum, id, {', '.join(CHUNK_COLUMNS)} FROM chunks"
_COUNTERS = ("generation", "next_chunk", "complete", "forced")


class IndexedState(NamedTuple):
    """What decides whether a file must be read again."""

    id: int
    stamp: str
    digest: bytes
    skipped: str


class FileFacts(NamedTuple):
    """What `status` and `index` report of one file."""

    path: str
    skipped: str
    problem: str
    kind: str
    tier: int
    chunks: int


class IndexReader:
    """The queries on an index. It has one connection, for one thread at a time."""

    def __init__(self, file: Path) -> None:
        self.db = connect(file, "ro")
        self.db.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)  # else a statement with `LIMIT ?` is compiled at each use

    def close(self) -> None:
        """Closes the connection, even with statements open."""
        self.db.close(force=True)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """A read transaction: everything read inside sees the index as it was at one moment."""
        with self.db:
            yield

    def meta(self) -> dict[str, Any]:
        """The index's header: its epoch and counters."""
        found = dict(self._rows("SELECT key, value FROM meta"))
        if "epoch" not in found or any(type(found.get(key)) is not int for key in _COUNTERS):
            raise DamagedIndexError("its header is incomplete")
        return found

    def known(self, paths: Iterable[str] | None = None) -> dict[str, IndexedState]:
        """The indexed state of these paths, or of every file."""
        select = "SELECT path, id, stamp, digest, skipped FROM files"
        if paths is None:
            rows = self._rows(select)
        else:
            rows = self._rows(f"{select} WHERE path IN (SELECT value FROM json_each(?))", json.dumps(list(paths)))
        found = {path: IndexedState(*rest) for path, *rest in rows}
        _expect_text(found)
        return found

    def size_and_digest(self, file_id: int) -> tuple[int, bytes]:
        """How many bytes of a file were indexed, and their digest. That is empty if the file has been replaced."""
        return self.db.execute("SELECT size, digest FROM files WHERE id = ?", (file_id,)).get or (0, b"")

    def tier_of(self, path: str, version: str | bytes) -> int | None:
        """A file's tier, if the index holds its text in the version with this stamp or digest."""
        select = "SELECT tier FROM files WHERE path = ? AND ? IN (stamp, digest) AND skipped = ''"
        return self.db.execute(select, (path, version)).get

    def parsed_file(self, path: str, digest: bytes) -> bytes:
        """The stored form of a large file. It is empty unless the index has the version with this digest."""
        select = "SELECT l.checksum, parsed FROM large_files l JOIN files USING (path) WHERE path = ? AND digest = ?"
        row = self.db.execute(select, (path, digest)).get
        if row is None:
            return b""
        _verify(row[0], path, row[1])
        return row[1]

    def uses(self, file_ids: Iterable[int]) -> dict[int, str]:
        """The `FileRecord.uses` of those of some files that have any."""
        select = "SELECT checksum, id, uses FROM file_uses WHERE id = ?"
        rows: list[Any] = self.db.executemany(select, zip(file_ids)).fetchall()
        for row in rows:
            _verify(*row)
        return {file_id: uses for _, file_id, uses in rows}

    def facts(self) -> list[FileFacts]:
        """A summary of every file, skipped ones included."""
        return [FileFacts(*row) for row in self._rows(f"SELECT {', '.join(FileFacts._fields)} FROM files")]

    def files_after(self, file_id: int) -> Iterator[StoredFile]:
        """The files stored after the one with this id, oldest first."""
        select = f"SELECT checksum, {', '.join(StoredFile._fields)} FROM files WHERE id > ? ORDER BY id"
        for row in self._rows(select, file_id):
            _verify(row[0], *row[3:])
            yield StoredFile._make(row[1:])

    def file_count(self) -> int:
        """How many files are listed, skipped ones included."""
        return self.db.execute("SELECT count(*) FROM files").get

    def file_ids(self) -> set[int]:
        """The id of every listed file."""
        return {file_id for (file_id,) in self._rows("SELECT id FROM files")}

    def chunks(self, ids: Sequence[int], *fields: str) -> list[tuple[str, ...]]:
        """Some of `CHUNK_COLUMNS` for each id, in their order."""
        rows: list[Any] = self.db.executemany(f"{_SELECT_CHUNKS} WHERE id = ?", zip(ids)).fetchall()
        if len(rows) != len(ids):
            raise DamagedIndexError("it has lost chunks")
        for row in rows:
            _verify(*row)
        columns = [2 + CHUNK_COLUMNS.index(field) for field in fields]
        return [tuple(map(row.__getitem__, columns)) for row in rows]

    def count_chunks_with(self, term: str, limit: int) -> int:
        """How many chunks hold `term`, counted no further than `limit`."""
        return self.db.execute("SELECT count(*) FROM (SELECT 1 FROM search(?) LIMIT ?)", (fts_phrase(term), limit)).get

    def chunk_count_bound(self) -> int:
        """An upper bound on the number of chunks, much cheaper than counting them."""
        return self.db.execute("SELECT (SELECT max(id) FROM chunks) - (SELECT min(id) FROM chunks) + 1").get or 0

    def containing(self, texts: Sequence[str], *, ignore_case: bool) -> Generator[tuple[int, bytes], None, None]:
        """The id and text of each chunk that may hold one of `texts`. Without any, that is every chunk.

        The text is for choosing among them: it is neither decoded nor checked, as that of `chunks` is.
        """
        if ignore_case:  # SQLite folds only ASCII, so any other letter is a wildcard
            test, patterns = "text LIKE ?", [re.sub(r"[^ -~]", "_", f"%{text}%") for text in texts]
        else:  # twice as quick as `instr`
            test, patterns = "text GLOB ?", ["*" + re.sub(r"[*?\[]", r"[\g<0>]", text) + "*" for text in texts]
        where = " OR ".join([test] * len(texts)) or "1"
        yield from self._rows(f"SELECT id, CAST(text AS BLOB) FROM chunks WHERE {where}", *patterns)

    def without_outline(self) -> list[FileFacts]:
        """The files that were skipped once they were opened, and those that are indexed by lines alone."""
        select = f"SELECT {', '.join(FileFacts._fields)} FROM files WHERE skipped != '' OR problem != '' ORDER BY path"
        return [FileFacts(*row) for row in self._rows(select)]

    def probe(self) -> None:
        """Raises if FTS5 has lost its first or last chunk: a damaged table can look like an empty one."""
        ends = "SELECT id, (SELECT path FROM search WHERE rowid = id) FROM chunks WHERE id IN"
        for chunk, path in list(self._rows(f"{ends} ((SELECT min(id) FROM chunks), (SELECT max(id) FROM chunks))")):
            if not isinstance(path, str):
                raise DamagedIndexError("its search table has lost rows")
            for term in path.split()[:1]:
                if not list(self._rows("SELECT 1 FROM search(?) WHERE rowid = ?", fts_phrase(term), chunk)):
                    raise DamagedIndexError("its search table has lost rows")

    def _rows(self, sql: str, *values: str | int) -> Iterator[Any]:
        return self.db.execute(sql, values)


def _verify(expected: int, *values: int | str | bytes) -> None:
    if checksum(*values) != expected:
        raise DamagedIndexError("a row does not match its checksum")


def _expect_text(values: Iterable[object]) -> None:
    if set(map(type, values)) - {str}:
        raise DamagedIndexError("a value has lost its type")
