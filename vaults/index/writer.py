"""Writes an index. Each call is one short transaction, so readers and other writers are never held up for long."""

import os
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import apsw

from ..errors import DamagedIndexError
from ..state import BUSY_MILLISECONDS
from .schema import FORMAT, TABLES, ChunkColumns, FileRecord, StoredFile, checksum

_WAL_BYTES = 4_000_000
_PAGE_BYTES = 16_384
_MERGE_SETTINGS = {"hashsize": 8_000_000, "automerge": 8}
"""One segment for each transaction, and eight to a merge: FTS5's defaults write each term about twice as often."""
_SEARCH_COLUMNS = "name, scope, path, body"
_CHUNK_COLUMNS = ("id", *ChunkColumns._fields)
_CHECKSUMMED_COLUMNS = StoredFile._fields[2:]
_CHECKSUMS = (
    ("files", "checksum", _CHECKSUMMED_COLUMNS),
    ("chunks", "checksum", _CHUNK_COLUMNS[:-1]),
    ("chunks", "text_checksum", ("id", "text")),
    ("large_files", "checksum", ("path", "parsed")),
)
_FILE_COLUMNS = (*FileRecord._fields[:-2], "first_chunk", "checksum")
_INSERT_FILE = f"INSERT INTO files ({', '.join(_FILE_COLUMNS)}) VALUES (:{', :'.join(_FILE_COLUMNS)})"
_INSERT_CHUNK = (
    f"INSERT INTO chunks (checksum, text_checksum, {', '.join(_CHUNK_COLUMNS)})"
    f" VALUES (?, ?{', ?' * len(_CHUNK_COLUMNS)})"
)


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
            for record in records:
                _delete(db, record.path)
            first = next_id = db.execute("SELECT value FROM meta WHERE key = 'next_chunk'").get
            for record in records:
                _insert(db, record, next_id)
                next_id += record.chunks
            db.execute(
                f"INSERT INTO search (rowid, {_SEARCH_COLUMNS})"
                f" SELECT id, {_SEARCH_COLUMNS} FROM chunks WHERE id >= ?1;"
                "INSERT INTO links (rowid, mentions) SELECT id, mentions FROM chunks WHERE id >= ?1",
                (first, first),
            )
            db.execute("UPDATE meta SET value = ? WHERE key = 'next_chunk'", (next_id,))
        return conflicts

    def remove(self, paths: Sequence[str], ids: Mapping[str, int]) -> set[str]:
        """Removes files. As in `store`, the paths that another writer has changed are left, and returned."""
        with self._transaction() as db:
            conflicts = _changed_by_others(db, paths, ids)
            for path in paths:
                if path not in conflicts:
                    _delete(db, path)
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

    def complete(self) -> None:
        """Marks the end of a first index. The table of links is small, and twice as quick in one segment."""
        with self._transaction() as db:
            db.execute("INSERT INTO links (links) VALUES ('optimize')")
            db.execute("UPDATE meta SET value = 1 WHERE key = 'complete'")
        self.checkpoint()

    def scrub(self) -> None:
        """Leaves no trace of removed text: FTS5 keeps deleted terms until it merges, and the WAL keeps old pages."""
        with self._transaction() as db:
            db.execute("INSERT INTO search (search) VALUES ('optimize'); INSERT INTO links (links) VALUES ('optimize')")
        self.checkpoint()

    def checkpoint(self) -> None:
        """Moves the write-ahead log into the file, unless a reader is in the way."""
        with self._lock, suppress(apsw.BusyError):  # a reader is in the way; the next checkpoint catches up
            self._open().wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)

    def check(self) -> None:
        """Reads the whole file, and raises if any of it is damaged."""
        with self._lock:
            db = self._open()
            if (verdict := db.execute("PRAGMA integrity_check(1)").get) != "ok":
                raise DamagedIndexError(verdict)
            for table in ("search", "links"):
                db.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('integrity-check', 1)")
            for table, checksum_column, columns in _CHECKSUMS:
                rows = db.execute(f"SELECT {checksum_column}, {', '.join(columns)} FROM {table}")
                if any(row[0] != checksum(*row[1:]) for row in rows):
                    raise DamagedIndexError(f"a row of {table} does not match its checksum")

    def reset(self) -> None:
        """Empties the file, however damaged. In place where SQLite can, so other processes keep their locks."""
        with self._lock:
            self.close()
            db = apsw.Connection(str(self._file))
            try:
                db.set_busy_timeout(BUSY_MILLISECONDS)
                with suppress(apsw.Error):  # reading first keeps the file in WAL mode
                    db.execute("SELECT 1 FROM sqlite_schema").fetchall()
                db.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 1)
                db.pragma("page_size", _PAGE_BYTES)
                db.execute("VACUUM")
            except (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, apsw.ReadOnlyError):
                for suffix in ("", "-wal", "-shm"):
                    Path(f"{self._file}{suffix}").unlink(missing_ok=True)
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
            db = apsw.Connection(str(self._file))
            try:
                _prepare(db)
            except BaseException:
                db.close()
                raise
            self._connection = db
        return self._connection


def _prepare(db: apsw.Connection) -> None:
    """Configures a new connection, and makes the tables if the file is empty."""
    db.set_busy_timeout(BUSY_MILLISECONDS)
    db.transaction_mode = "IMMEDIATE"
    # Reading the version loads the header, which turns a writable connection read-only if it is damaged.
    if not db.readonly("main") and db.pragma("user_version") and db.readonly("main"):
        raise DamagedIndexError("its header forbids writing")
    db.pragma("page_size", _PAGE_BYTES)  # heeded only while the file is empty
    deadline = time.monotonic() + BUSY_MILLISECONDS / 1000
    while True:
        try:
            db.pragma("journal_mode", "wal")
            break
        except apsw.BusyError:  # this one statement does not wait for its lock
            if time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    db.pragma("synchronous", "normal")
    db.pragma("secure_delete", "on")
    db.pragma("journal_size_limit", _WAL_BYTES)
    db.pragma("wal_autocheckpoint", _WAL_BYTES // _PAGE_BYTES)
    if db.pragma("user_version") == FORMAT:
        return
    with db:
        if (found := db.pragma("user_version")) == 0:
            db.execute(TABLES)
            for table in ("search", "links"):
                db.executemany(f"INSERT INTO {table} ({table}, rank) VALUES (?, ?)", _MERGE_SETTINGS.items())
            start = {"epoch": os.urandom(8).hex(), "generation": 0, "next_chunk": 1, "complete": 0, "forced": 0}
            db.executemany("INSERT INTO meta VALUES (?, ?)", start.items())
            db.pragma("user_version", FORMAT)
        elif found != FORMAT:
            raise DamagedIndexError(f"format {found} in a file named for format {FORMAT}")


def _changed_by_others(db: apsw.Connection, paths: Iterable[str], ids: Mapping[str, int]) -> set[str]:
    return {path for path in paths if db.execute("SELECT id FROM files WHERE path = ?", (path,)).get != ids.get(path)}


def _insert(db: apsw.Connection, record: FileRecord, first_chunk: int) -> None:
    """Adds a file's row and the rows of its chunks, each with its checksums."""
    fields = record._asdict() | {"first_chunk": first_chunk, "tier": int(record.tier), "role": int(record.role)}
    fields["checksum"] = checksum(*(fields[name] for name in _CHECKSUMMED_COLUMNS))
    db.execute(_INSERT_FILE, fields)
    if record.parsed:
        row = record.path, checksum(record.path, record.parsed), record.parsed
        db.execute("INSERT INTO large_files VALUES (?, ?, ?)", row)
    ids = range(first_chunk, first_chunk + record.chunks)
    *term_columns, texts = record.columns
    term_checksums = map(checksum, ids, *term_columns)
    text_checksums = map(checksum, ids, texts)
    db.executemany(_INSERT_CHUNK, zip(term_checksums, text_checksums, ids, *term_columns, texts, strict=True))


def _delete(db: apsw.Connection, path: str) -> None:
    db.execute("DELETE FROM large_files WHERE path = ?", (path,))
    rows = db.execute("DELETE FROM files WHERE path = ? RETURNING first_chunk, first_chunk + chunks - 1", (path,))
    for span in rows.fetchall():
        db.execute("INSERT INTO meta VALUES ('removals', 1) ON CONFLICT DO UPDATE SET value = value + 1")
        in_span = "FROM chunks WHERE id BETWEEN ? AND ?"
        db.execute(
            f"INSERT INTO search (search, rowid, {_SEARCH_COLUMNS}) SELECT 'delete', id, {_SEARCH_COLUMNS} {in_span}",
            span,
        )
        db.execute(f"INSERT INTO links (links, rowid, mentions) SELECT 'delete', id, mentions {in_span}", span)
        db.execute(f"DELETE {in_span}", span)
