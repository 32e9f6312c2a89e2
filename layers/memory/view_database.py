"""The database file that holds the view of the memories: opens it, catches it up with the journal, and repairs it."""

import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import apsw

from ...vaults.database import DAMAGE_ERRORS, connect
from ...vaults.errors import DamagedIndexError
from ...vaults.journal.chain import Head, read_head
from ...vaults.journal.location import checkout_of
from ...vaults.journal.store import Journal
from ...vaults.roots import file_stamp
from ..git.repositories import respell
from . import view
from .records import Citation, Memory, Sharing
from .shared_folder import SharedFiles, SharedFolder, lay_over

T = TypeVar("T")

VIEW_FILE = f"memories-v{view.FORMAT}.db"
_UNWRITABLE = (apsw.CantOpenError, apsw.ReadOnlyError, apsw.FullError, apsw.IOError)


class ViewDatabase:
    """The connection under `MemoryStore`. Catching up reads only the journal's new entries.

    With a `shared_folder`, questions go to a copy in memory that also has that worktree's shared memories.
    """

    def __init__(self, journal: Journal, shared_folder: SharedFolder | None = None, *, on_disk: bool = True) -> None:
        self.journal = journal
        self.shared_files = SharedFiles({}, [])
        """As of the last `sync`."""
        self.forgotten_files: list[str] = []
        """Those of them that are left out, since their memories were forgotten here."""
        self._shared_folder = shared_folder
        self._with_shared: apsw.Connection | None = None
        self._withdrawn: tuple[object, list[str]] = None, []
        self._on_disk = on_disk
        self._lock = threading.RLock()
        self._db: apsw.Connection | None = None
        self._file: tuple[Path, int] | None = None
        self._synced_state: object = None
        self._notes_state: object = None
        self._empty = True

    @property
    def shared_folder(self) -> SharedFolder:
        """The folder of shared memories. Raises for a view of the journal alone."""
        if self._shared_folder is None:
            raise LookupError("this view has no shared memories")
        return self._shared_folder

    def close(self) -> None:
        """Closes the database. The next `sync` opens it again."""
        with self._lock:
            if self._db:
                self._db.close(force=True)
            self._db = self._file = self._synced_state = self._with_shared = None
            self._empty = True
            self._clear_caches()

    def sync(self) -> bool:
        """Catches up with the journal and the shared files, and says whether there are any notes.

        Without a journal it writes nothing.
        """
        folder = self.journal.folder
        stamp = file_stamp(folder / "journal.db") if folder else None
        with self._lock:
            checkout = None
            if self._shared_folder:
                self.shared_files, checkout = self._shared_folder.read(), self._shared_folder.checkout_state()
            head = read_head(folder / "head") if folder and stamp else None
            state = folder, stamp, head, self.shared_files, checkout
            if state == self._synced_state:
                return not self._empty
            if folder and stamp:
                self._with_repair(lambda: self._catch_up(folder))
            else:
                self.close()
                self._lay_shared_over()
            self._synced_state = state
            return not self._empty

    def notes_state(self) -> object:
        """A value that changes when the notes may have since the last `sync`, and not with every recorded run."""
        with self._lock:
            if self._notes_state is None:
                seq = _head_of(self._db).seq if self._db else 0
                last = [(each.hash, each.seq <= seq) for each in self.journal.read(*view.NOTE_KINDS, last=1)]
                self._notes_state = last, self.shared_files, self._withdrawn[1]
            return self._notes_state

    def copy(self) -> apsw.Connection:
        """The tables as they are now, in memory."""
        copy = apsw.Connection(":memory:")
        with self._lock:
            if db := self._with_shared or self._db:
                with copy.backup("main", db, "main") as backup:
                    backup.step()
            else:
                copy.execute(view.TABLES)
        return copy

    def rows(self) -> list[dict[str, Any]]:
        """Every note's row, by its columns."""
        names = self._query("SELECT name FROM pragma_table_info('notes')", (), lambda row: row[0])
        return self._query(
            f"SELECT {', '.join(names) or 1} FROM notes", (), lambda row: dict(zip(names, row, strict=True))
        )

    def open_without_journal(self) -> bool:
        """Opens the view without the journal, for when that cannot be read. Says whether it has any notes."""
        folder = self.journal.folder
        with self._lock:
            if folder and (folder / VIEW_FILE).exists():
                self._open(folder / VIEW_FILE)
            return bool(self._query("SELECT 1 FROM notes LIMIT 1", (), tuple))

    def check(self) -> None:
        """Reads the whole view, and builds it again if any of it is damaged."""

        def check_integrity() -> None:
            if self._db and self._db.execute("PRAGMA integrity_check(1)").get != "ok":
                raise DamagedIndexError("the memories' view is damaged")

        with self._lock:
            self._with_repair(check_integrity)

    def drop_other_views(self) -> None:
        """Deletes the views not in use, such as another release's: they may hold words that were since erased."""
        folder = self.journal.folder
        if folder is None:
            return
        for file in folder.glob("memories-v*.db*"):
            if not (self._on_disk and file.name.startswith(VIEW_FILE)):
                file.unlink(missing_ok=True)

    def _clear_caches(self) -> None:
        """Called whenever the notes may have changed, for a subclass that caches answers."""

    def _query(self, sql: str, values: Sequence[Any], convert_row: Callable[[Any], T]) -> list[T]:
        def fetch() -> list[T]:
            db = self._with_shared or self._db
            rows = db.execute(sql, values).fetchall() if db else []
            return [convert_row(row) for row in rows]

        with self._lock:
            return self._with_repair(fetch)

    def _with_repair(self, work: Callable[[], T]) -> T:
        """Does `work`, and once more after rebuilding a damaged view. An unwritable one is rebuilt in memory."""
        try:
            return work()
        except (*DAMAGE_ERRORS, *_UNWRITABLE, apsw.ConstraintError) as error:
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
        db = self._open(folder / VIEW_FILE)
        if _head_of(db) != head:
            with db:
                self._apply_new_entries(db)
        if removed := db.execute("SELECT unscrubbed FROM head").get:
            # FTS5 keeps deleted terms until it merges, and a page that was split may keep a copy of a row.
            db.execute("INSERT INTO search (search) VALUES ('optimize'); VACUUM")
            db.execute("UPDATE head SET unscrubbed = 0 WHERE unscrubbed = ?", (removed,))
        self._lay_shared_over()

    def _lay_shared_over(self) -> None:
        """Makes the copy with the shared memories anew, if there are any, or any were withdrawn."""
        self._with_shared, self._notes_state, self.forgotten_files = None, None, []
        self._clear_caches()
        shared, withdrawn = self.shared_files.memories, self._find_withdrawn()
        elsewhere = self._spelt_from_elsewhere()
        if shared or withdrawn or elsewhere:
            with (copy := self.copy()):
                for memory in elsewhere:
                    cites = tuple(map(self._spelt_from_root, memory.cites))
                    view.set_citations(copy, memory.id, cites=cites, commit=memory.commit, thread=memory.thread)
                self.forgotten_files = lay_over(copy, self.journal, shared, withdrawn)
            self._with_shared = copy
        db = self._with_shared or self._db
        self._empty = not (db and db.execute("SELECT 1 FROM notes LIMIT 1").get)

    def _spelt_from_elsewhere(self) -> list[Memory]:
        """The memories that were stored, or may have been, with another folder of the repository as the root."""
        if self._shared_folder is None or self._db is None:
            return []
        folder = respell(".", self.journal.root, checkout_of(self.journal.root))
        others = "SELECT seq FROM cites WHERE folder != ?1 AND (folder != '' OR ?1 != '.')"
        rows = self._db.execute(f"SELECT {view.COLUMNS} FROM notes WHERE seq IN ({others})", (folder,))
        return [note.memory for note in map(view.note_of, rows) if note.memory]

    def _spelt_from_root(self, citation: Citation) -> Citation:
        """One that names no folder is the top's if only there it finds its file."""
        root, top = self.journal.root, checkout_of(self.journal.root)
        is_tops = not os.path.lexists(root / citation.path) and os.path.lexists(top / citation.path)
        return view.respelt([citation], top / citation.folder if citation.folder or is_tops else root, root)[0]

    def _find_withdrawn(self) -> list[str]:
        """Asks git again only when the files, the checkout or what was shared has changed."""
        if self._shared_folder is None or self._db is None:
            return []
        shared_here = [entry.record.id for entry in self.journal.read(Sharing)]
        state = shared_here, self.shared_files, self._shared_folder.checkout_state()
        if state != self._withdrawn[0]:
            self._withdrawn = state, self._shared_folder.withdrawn(shared_here)
        return self._withdrawn[1]

    def _apply_new_entries(self, db: apsw.Connection) -> None:
        known, head = _head_of(db), self.journal.head()
        if not self.journal.holds(known):  # the journal was recovered or replaced
            db.execute(
                "DELETE FROM notes; DELETE FROM cites; DELETE FROM used; UPDATE head SET unscrubbed = unscrubbed + 1"
            )
            db.execute("INSERT INTO search (search) VALUES ('delete-all')")
            known = Head()
        view.apply(db, (entry for entry in self.journal.read(*view.KINDS, since=known.seq) if entry.seq <= head.seq))
        db.execute("UPDATE head SET seq = ?, hash = ?", head)

    def _open(self, file: Path) -> apsw.Connection:
        if self._db and (not self._on_disk or self._file == (file, (file_stamp(file) or (0,))[-1])):
            return self._db
        self.close()
        db = self._db = connect(file if self._on_disk else None, "rwc")
        db.execute("PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY").fetchall()
        if db.pragma("user_version") != view.FORMAT:
            with db:
                if db.pragma("user_version") != view.FORMAT:
                    db.execute(view.TABLES)
                    db.execute("INSERT INTO head VALUES (?, ?, 0)", Head())
                    db.pragma("user_version", view.FORMAT)
        if self._on_disk:
            self._file = file, os.stat(file).st_ino
        return db


def _head_of(db: apsw.Connection) -> Head:
    row: list[Any] = db.execute("SELECT seq, hash FROM head").fetchall()
    if not row or not isinstance(row[0][0], int):
        raise DamagedIndexError("the memories' view has lost its head")
    return Head(*row[0])
