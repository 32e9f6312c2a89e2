"""Writes an index. Each call is one short transaction, so readers and other writers are never held up for long."""

import math
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import apsw

from ..database import BUSY_SECONDS, check_integrity, connect, delete_database, open_derived
from ..errors import DamagedIndexError
from ..state import network_file_system
from .schema import CHUNK_COLUMNS, FORMAT, SEARCHED_COLUMNS, TABLES, FileRecord, StoredFile, checksum

_WAL_BYTES = 4_000_000
_PAGE_BYTES = 16_384
_MERGE_RATIO = 10
"""A segment is merged with the later ones once they are a tenth of its size."""
_QUICK_MERGE = 60_000
"""The most postings that a save waits to have merged. Larger merges are left to the end of a sweep."""
_BULK_RATIO = 1 / 40
"""Meanwhile, a long sweep merges its segments forty at a time."""
_CHECKSUMMED_COLUMNS = StoredFile._fields[2:]
_CHECKSUMS = {
    "files": _CHECKSUMMED_COLUMNS,
    "chunks": ("id", *CHUNK_COLUMNS),
    "large_files": ("path", "parsed"),
    "file_uses": ("id", "uses"),
}
_FILE_COLUMNS = (*FileRecord._fields[:-3], "first_chunk", "checksum")
_INSERT_FILE = f"INSERT INTO files ({', '.join(_FILE_COLUMNS)}) VALUES (:{', :'.join(_FILE_COLUMNS)})"
_KEYED_COLUMNS = (*SEARCHED_COLUMNS, "names")


class IndexWriter:
    """The changes to an index. It opens on first use, and may be shared by threads."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._connection: apsw.Connection | None = None
        self._lock = threading.RLock()

    def create(self) -> None:
        """Makes the tables unless they are there."""
        with self._lock:
            self._open()

    def store(self, records: Sequence[FileRecord], ids: Mapping[str, int]) -> set[str]:
        """Replaces what is held for each record's path. Ids are never used twice, so a reader can tell what is new.

        `ids` are those from before the files were read. Where another writer has been since, its reading may be the
        later one: those paths are left as they are, and returned.
        """
        with self._transaction() as db:
            conflicts = _changed_by_others(db, (record.path for record in records), ids)
            records = [record for record in records if record.path not in conflicts]
            _replace(db, [record.path for record in records if record.path in ids], records)
        return conflicts

    def remove(self, paths: Sequence[str], ids: Mapping[str, int]) -> set[str]:
        """Removes files. As in `store`, the paths that another writer has changed are left, and returned."""
        with self._transaction() as db:
            conflicts = _changed_by_others(db, paths, ids)
            _replace(db, [path for path in paths if path not in conflicts], [])
        return conflicts

    def restamp(self, records: Iterable[FileRecord]) -> None:
        """Notes the new stamps of files whose content is as it was."""
        with self._transaction() as db:
            rows = ((record.stamp, record.path, record.digest) for record in records)
            db.executemany("UPDATE files SET stamp = ? WHERE path = ? AND digest = ?", rows)

    def set(self, key: str, value: str | int) -> None:
        """Sets one value in the index's header."""
        with self._transaction() as db:
            db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))

    def compact(self) -> None:
        """Merges the segments that have grown large beside the ones before them."""
        with self._lock:
            if _due_for_merge(self._open(), _MERGE_RATIO):
                with self._transaction() as db:
                    _merge(db, _due_for_merge(db, _MERGE_RATIO))

    def scrub(self) -> None:
        """Leaves no trace of removed text: FTS5 and the segments keep terms until they merge, and the WAL old pages."""
        with self._transaction() as db:
            db.execute("INSERT INTO search (search) VALUES ('optimize')")
            _merge(db, db.execute("SELECT min(id) FROM segments").get)
        self.checkpoint()

    def checkpoint(self) -> None:
        """Moves the write-ahead log into the file, unless a reader is in the way."""
        with self._lock, suppress(apsw.BusyError):  # a reader is in the way; the next checkpoint catches up
            self._open().wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)

    def check(self) -> None:
        """Reads the whole file, and raises if any of it is damaged."""
        from . import segments

        with self._lock, self._open() as db:
            check_integrity(db)
            db.execute("INSERT INTO search (search) VALUES ('integrity-check')")
            segments.check(db)
            for table, columns in _CHECKSUMS.items():
                rows = db.execute(f"SELECT checksum, {', '.join(columns)} FROM {table}")
                if any(row[0] != checksum(*row[1:]) for row in rows):
                    raise DamagedIndexError(f"a row of {table} does not match its checksum")

    def reset(self) -> None:
        """Empties the file, however damaged. In place where SQLite can, so other processes keep their locks."""
        with self._lock:
            self.close()
            db = connect(self._file, "rwc")
            try:
                with suppress(apsw.Error):  # reading first keeps the file in WAL mode
                    db.execute("SELECT 1 FROM sqlite_schema").fetchall()
                db.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 1)
                db.pragma("page_size", _PAGE_BYTES)
                db.execute("VACUUM")
            except (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, apsw.ReadOnlyError):
                delete_database(self._file)
            finally:
                db.close()
            self._open()

    def close(self) -> None:
        """Closes the connection. The next use opens it again."""
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    @contextmanager
    def _transaction(self) -> Iterator[apsw.Connection]:
        try:
            with self._lock, self._open() as db:
                yield db
                db.execute("UPDATE meta SET value = value + 1 WHERE key = 'generation'")
        except apsw.ConstraintError as error:  # what we write breaks no constraint of a sound index
            raise DamagedIndexError(str(error)) from error

    def _open(self) -> apsw.Connection:
        if self._connection is None:
            self._connection = open_derived(self._file, TABLES, FORMAT, _configure)
        return self._connection


def _configure(db: apsw.Connection) -> None:
    db.pragma("page_size", _PAGE_BYTES)  # heeded only while the file is empty
    deadline = time.monotonic() + BUSY_SECONDS
    # A WAL needs memory that all users of the file share. Without one, readers and the writer take turns.
    while db.pragma("journal_mode") != "wal" and not network_file_system(Path(db.filename)):
        try:
            db.pragma("journal_mode", "wal")
            break
        except apsw.BusyError:  # this one statement does not wait for its lock
            if time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    db.pragma("synchronous", "normal")
    db.pragma("journal_size_limit", _WAL_BYTES)
    db.pragma("wal_autocheckpoint", _WAL_BYTES // _PAGE_BYTES)


def _changed_by_others(db: apsw.Connection, paths: Iterable[str], ids: Mapping[str, int]) -> set[str]:
    return {path for path in paths if db.execute("SELECT id FROM files WHERE path = ?", (path,)).get != ids.get(path)}


def _replace(db: apsw.Connection, paths: list[str], records: Sequence[FileRecord]) -> None:
    """Deletes some files' rows and adds those of others, with segments for the difference."""
    from . import segments  # it loads numpy, which a sweep that finds nothing new does not need

    segments.subtract(db, (row for path in paths for row in _delete(db, path)))
    first = next_id = db.execute("SELECT value FROM meta WHERE key = 'next_chunk'").get
    for record in records:
        _insert_file(db, record, next_id)
        next_id += record.chunks
    db.execute("UPDATE meta SET value = ? WHERE key = 'next_chunk'", (next_id,))

    def columns(names: Sequence[str]) -> list[list[str]]:
        return [[text for record in records for text in getattr(record.columns, name)] for name in names]

    ids, stored, keyed = range(first, next_id), columns(CHUNK_COLUMNS), columns(_KEYED_COLUMNS)
    rows = zip(ids, map(checksum, ids, *stored), *stored, strict=True)
    db.executemany("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)", rows)
    insert = f"INSERT INTO search (rowid, {', '.join(SEARCHED_COLUMNS)}) VALUES (?, ?, ?, ?, ?)"
    db.executemany(insert, zip(ids, *keyed[:-1], strict=True))
    segments.add(db, first, zip(*keyed, strict=True))
    _merge(db, _due_for_merge(db, _BULK_RATIO) or _due_for_merge(db, _MERGE_RATIO, _QUICK_MERGE))


def _insert_file(db: apsw.Connection, record: FileRecord, first_chunk: int) -> None:
    fields = record._asdict() | {"first_chunk": first_chunk, "tier": int(record.tier), "role": int(record.role)}
    fields["checksum"] = checksum(*(fields[name] for name in _CHECKSUMMED_COLUMNS))
    db.execute(_INSERT_FILE, fields)
    if record.uses:
        file_id = db.last_insert_rowid()
        db.execute("INSERT INTO file_uses VALUES (?, ?, ?)", (file_id, checksum(file_id, record.uses), record.uses))
    if record.parsed:
        row = record.path, checksum(record.path, record.parsed), record.parsed
        db.execute("INSERT INTO large_files VALUES (?, ?, ?)", row)


def _delete(db: apsw.Connection, path: str) -> list[Any]:
    """Deletes a file's rows, and returns the keyed columns of its chunks."""
    db.execute("DELETE FROM large_files WHERE path = ?", (path,))
    db.execute("DELETE FROM file_uses WHERE id = (SELECT id FROM files WHERE path = ?)", (path,))
    span = db.execute("DELETE FROM files WHERE path = ? RETURNING first_chunk, first_chunk + chunks - 1", (path,)).get
    if span is None:
        return []
    select = f"SELECT {', '.join(_KEYED_COLUMNS)} FROM chunks JOIN search ON search.rowid = id WHERE id BETWEEN ? AND ?"
    rows: list[Any] = db.execute(select, span).fetchall()
    if len(rows) != span[1] - span[0] + 1 or {type(value) for row in rows for value in row} - {str}:
        raise DamagedIndexError(f"its chunks of {path} are malformed")
    db.execute("DELETE FROM search WHERE rowid BETWEEN ? AND ?; DELETE FROM chunks WHERE id BETWEEN ? AND ?", span * 2)
    return rows


def _due_for_merge(db: apsw.Connection, ratio: float, limit: float = math.inf) -> int | None:
    """The oldest segment that is at most `ratio` times the size of the later ones, and with them within `limit`."""
    rows: list[Any] = db.execute("SELECT id, size FROM segments ORDER BY id DESC").fetchall()
    due, later = None, 0
    for at, (segment_id, size) in enumerate(rows):
        if at and size <= ratio * later and size + later <= limit:
            due = segment_id
        later += size
    return due


def _merge(db: apsw.Connection, since: int | None) -> None:
    from . import segments

    if since is not None:
        segments.merge(db, since)
