"""A repository's memories, as a view that follows its journal. Nothing here grows with the journal's length."""

import json
import os
import threading
from collections.abc import Callable, Collection, Sequence
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

import apsw
import numpy as np
from numpy.typing import NDArray

from ...vaults.errors import BadInputError, DamagedIndexError
from ...vaults.index.reader import DAMAGE, quoted
from ...vaults.index.writer import BUSY_MILLISECONDS
from ...vaults.journal.chain import Head, read_head
from ...vaults.journal.store import Journal
from ...vaults.roots import file_stamp
from . import view
from .days import day_of
from .view import Note

T = TypeVar("T")

VIEW_FILE = f"memories-v{view.FORMAT}.db"
IN_LIST = "IN (SELECT value FROM json_each(?))"
OBSERVED = "source IN ('hook', 'claim', 'trap')"
SHORTEST_ID = 5
_UNWRITABLE = (apsw.CantOpenError, apsw.ReadOnlyError, apsw.FullError, apsw.IOError)
_HOLDERS_OF_A_TERM = 500
_CANDIDATES = 200
_TERMS_KEPT = 2000


class MemoryStore:
    """Safe across threads and processes. Call `sync` first, and never after an append that is not yet committed."""

    def __init__(self, journal: Journal, *, on_disk: bool = True) -> None:
        self.journal = journal
        self._on_disk = on_disk
        self._lock = threading.RLock()
        self._db: apsw.Connection | None = None
        self._file: tuple[Path, int] | None = None
        self._synced: object = None
        self._empty = True
        self._holders: dict[str, NDArray[np.int64]] = {}

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close(force=True)
            self._db = self._file = self._synced = None
            self._empty = True
            self._holders.clear()

    def sync(self) -> bool:
        """Catches up with the journal, and says whether there are any notes. Without a journal it writes nothing."""
        folder = self.journal.folder
        stamp = file_stamp(folder / "journal.db") if folder else None
        with self._lock:
            if folder is None or stamp is None:
                self.close()
                return False
            state = folder, stamp, read_head(folder / "head")
            if state != self._synced:
                self._healing(lambda: self._catch_up(folder))
                self._synced = state
            return not self._empty

    def open_as_it_is(self) -> bool:
        """Opens the view without the journal, for when that cannot be read. Says whether it has any notes."""
        folder = self.journal.folder
        with self._lock:
            if folder and (folder / VIEW_FILE).exists():
                self._opened(folder / VIEW_FILE)
            return bool(self.column("SELECT 1 FROM notes LIMIT 1"))

    def check(self) -> None:
        """Reads the whole view, and builds it again if any of it is damaged."""

        def whole() -> None:
            if self._db and self._db.execute("PRAGMA integrity_check(1)").get != "ok":
                raise DamagedIndexError("the memories' view is damaged")

        with self._lock:
            self._healing(whole)

    def drop_other_views(self) -> None:
        """Any but the one in use, such as another release's, may hold words that the journal has since erased."""
        for file in folder.glob("memories-v*.db*") if (folder := self.journal.folder) else ():
            if not (self._on_disk and file.name.startswith(VIEW_FILE)):
                file.unlink(missing_ok=True)

    def select(self, where: str, *values: Any) -> list[Note]:
        return self._query(f"SELECT {view.COLUMNS} FROM notes WHERE {where}", values, view.note_of)

    def first(self, where: str, *values: Any) -> Note | None:
        return next(iter(self.select(f"{where} LIMIT 1", *values)), None)

    def column(self, sql: str, *values: Any) -> list[Any]:
        return self._query(sql, values, lambda row: row[0])

    def count(self, where: str, *values: Any) -> int:
        return sum(self.column(f"SELECT count(*) FROM notes WHERE {where}", *values))

    def get(self, name: str) -> Note | None:
        return self.first("id = ?", name)

    def named(self, written: str) -> Note:
        """By its id, or by the start of it."""
        name = bare_id(written)
        found = self.select("id >= ?1 AND id < ?1 || 'g' LIMIT 2", name) if len(name) >= SHORTEST_ID else []
        if len(found) > 1:
            raise BadInputError(f"more than one id starts with {name}; give all of it")
        if not found:
            raise BadInputError(f"there is no memory {written[:50]}; `ridgeline memory list` gives their ids")
        return found[0]

    def rivals(self, note: Note, limit: int = 3) -> list[Note]:
        """The live memories that differ from this one only in a number or a "not", newest first."""
        if not (note.shape and note.live):
            return []
        where = "shape = ? AND live = 1 AND variant != ? ORDER BY time DESC LIMIT ?"
        return self.select(where, note.shape, note.variant, limit)

    def count_in_conflict(self) -> int:
        groups = "FROM notes WHERE shape IS NOT NULL AND live = 1 GROUP BY shape HAVING min(variant) != max(variant)"
        return sum(self.column(f"SELECT count(*) {groups}"))

    def days_of_use(self) -> dict[date, int]:
        """The days on which something was stored, each with its last entry."""
        moments = self._query("SELECT moment, last_seq FROM used ORDER BY last_seq", (), tuple)
        return {day_of(moment * view.MOMENT_SECONDS): seq for moment, seq in moments}

    def matching(self, weights: dict[str, float], least: float) -> list[int]:
        """The notes whose terms weigh at least so much, heaviest first, then newest. Of a term that very many hold,
        only the newest holders are looked at, and those that hold every term."""
        with self._lock:
            holders = [self._holding(quoted(term)) for term in weights]
            sizes = list(map(len, holders))
            unseen = sum(
                weight for weight, size in zip(weights.values(), sizes, strict=True) if size == _HOLDERS_OF_A_TERM
            )
            everything = self._holding(" ".join(map(quoted, weights)))[:_CANDIDATES].tolist() if unseen else []
        if not any(sizes):
            return []
        seqs, which = np.unique(np.concatenate(holders), return_inverse=True)
        totals = np.bincount(which, np.repeat(list(weights.values()), sizes)).round(9)
        best = np.argsort(totals, kind="stable")[: -_CANDIDATES - 1 : -1]
        return list(dict.fromkeys(everything + seqs[best[totals[best] + unseen >= least]].tolist()))

    def citing(self, path: str, symbols: Collection[str], start: int, end: int, limit: int) -> list[int]:
        """The newest notes that cite one of these symbols in any file, since it may have moved, or these lines."""
        newest = "ORDER BY seq DESC LIMIT ?"
        found = self.column(
            f"SELECT seq FROM cites WHERE path = ? AND (symbol {IN_LIST} OR start <= ? AND end >= ?) {newest}",
            *(path, listed(symbols), end, start, limit),
        )
        for symbol in symbols:
            found += self.column(f"SELECT seq FROM cites WHERE symbol = ? {newest}", symbol, limit)
        return list(dict.fromkeys(found))

    def visible(self, seqs: Sequence[int], thread: str, dreams: bool, limit: int) -> list[Note]:
        """The first of these that are live, and meant for this thread."""
        shown = "live AND NOT disputed AND (? OR NOT dream) AND (source = 'memory' OR thread = ? OR grafted)"
        sql = f"SELECT {view.COLUMNS} FROM (SELECT value FROM json_each(?)) CROSS JOIN notes ON seq = value"
        return self._query(f"{sql} WHERE {shown} LIMIT ?", (listed(seqs), dreams, thread, limit), view.note_of)

    def _holding(self, expression: str) -> NDArray[np.int64]:
        if expression not in self._holders:
            if len(self._holders) > _TERMS_KEPT:
                self._holders.clear()
            sql = "SELECT group_concat(rowid) FROM (SELECT rowid FROM search(?) ORDER BY rowid DESC LIMIT ?)"
            found = "".join(filter(None, self.column(sql, expression, _HOLDERS_OF_A_TERM)))
            self._holders[expression] = np.fromstring(found, np.int64, sep=",")
        return self._holders[expression]

    def _query(self, sql: str, values: Sequence[Any], make: Callable[[Any], T]) -> list[T]:
        with self._lock:
            return self._healing(lambda: list(map(make, self._db.execute(sql, values).fetchall())) if self._db else [])

    def _healing(self, work: Callable[[], T]) -> T:
        """A damaged view is built again. One that cannot be written is built in memory."""
        try:
            return work()
        except (*DAMAGE, *_UNWRITABLE, apsw.ConstraintError) as error:
            self.close()
            folder = self.journal.folder
            if folder is None or not self._on_disk:
                raise
            try:
                for name in (VIEW_FILE, f"{VIEW_FILE}-journal"):
                    (folder / name).unlink(missing_ok=True)
                self._on_disk = not isinstance(error, _UNWRITABLE)
            except OSError:
                self._on_disk = False
            self._catch_up(folder)
        return work()

    def _catch_up(self, folder: Path) -> None:
        head = self.journal.head()  # first, so that no view is made beside a journal that is refused
        db = self._opened(folder / VIEW_FILE)
        if _head_of(db) != head:
            with db:
                self._advance(db)
        if removed := db.execute("SELECT unscrubbed FROM head").get:
            # FTS5 keeps deleted terms until it merges, and a page that was split may keep a copy of a row.
            db.execute("INSERT INTO search (search) VALUES ('optimize'); VACUUM")
            db.execute("UPDATE head SET unscrubbed = 0 WHERE unscrubbed = ?", (removed,))
        self._holders.clear()
        self._empty = not db.execute("SELECT 1 FROM notes LIMIT 1").get

    def _advance(self, db: apsw.Connection) -> None:
        known, head = _head_of(db), self.journal.head()
        if not self.journal.holds(known):  # the journal was recovered or replaced
            db.execute(
                "DELETE FROM notes; DELETE FROM cites; DELETE FROM used; UPDATE head SET unscrubbed = unscrubbed + 1"
            )
            db.execute("INSERT INTO search (search) VALUES ('delete-all')")
            known = Head()
        view.apply(db, (entry for entry in self.journal.read(*view.KINDS, since=known.seq) if entry.seq <= head.seq))
        db.execute("UPDATE head SET seq = ?, hash = ?", head)

    def _opened(self, file: Path) -> apsw.Connection:
        if self._db and (not self._on_disk or self._file == (file, (file_stamp(file) or (0,))[-1])):
            return self._db
        self.close()
        db = self._db = apsw.Connection(str(file) if self._on_disk else ":memory:")
        db.set_busy_timeout(BUSY_MILLISECONDS)
        db.transaction_mode = "IMMEDIATE"
        db.execute("PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY").fetchall()
        if db.pragma("user_version") != view.FORMAT:
            with db:
                if db.pragma("user_version") != view.FORMAT:
                    db.execute(view.TABLES)
                    db.execute("INSERT INTO head VALUES (?, ?, 0)", Head())
                    db.pragma("user_version", view.FORMAT)
        if self._on_disk:
            self._file = file, os.stat(file).st_ino
        return db


def bare_id(written: str) -> str:
    """Without what a pointer puts around it."""
    return written.strip().lower().removeprefix("memory:").partition(":")[0]


def listed(values: Collection[str] | Collection[int]) -> str:
    return json.dumps(list(values))


def _head_of(db: apsw.Connection) -> Head:
    row: list[Any] = db.execute("SELECT seq, hash FROM head").fetchall()
    if not row or not isinstance(row[0][0], int):
        raise DamagedIndexError("the memories' view has lost its head")
    return Head(*row[0])
