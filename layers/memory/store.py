"""A repository's notes, open for questions: keeps the view in step with the journal, repairs it, and reads it.

No SQL about memories is written outside this module, `view` and `overlays`.
"""

import json
import math
import os
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import date
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack

import apsw

from ...vaults import database
from ...vaults.errors import BadInputError
from ...vaults.journal.chain import read_head
from ...vaults.journal.store import Journal
from ...vaults.roots import file_stamp
from . import overlays, view
from .records import NOTE_KINDS, Sharing, day_of
from .shared_folder import SharedFiles, SharedFolder
from .texts import assignment_of, give_other_values, similarity_of
from .view import Note

T = TypeVar("T")

VIEW_FILE = f"memories-v{view.FORMAT}.db"
SHORTEST_ID = 5
_HOLDERS_OF_A_TERM = 500
"""Of a term that more notes have, only the newest are looked at, so that a search takes a bounded time."""
_CANDIDATES = 200
_RIVALS = 10
_UNWRITABLE = (apsw.CantOpenError, apsw.ReadOnlyError, apsw.FullError, apsw.IOError)

_IN_LIST = "IN (SELECT value FROM json_each(?))"
_NEWEST = "ORDER BY time DESC, seq DESC LIMIT ?"
_LIVE_MEMORY = "source = 'memory' AND live"
_TRUSTED = f"{_LIVE_MEMORY} AND NOT dream AND NOT injection"


class Having(TypedDict, total=False):
    """The values that the fields of a `Note` must have."""

    id: str
    source: str
    kind: str
    topic: str | None
    sameness: str
    superseded: str
    dropped: str
    invariant: bool
    live: bool


class _OpenView:
    """The database under a `MemoryStore`: opens it, keeps it in step and repairs it.

    Safe across threads and processes. Call `sync` first, and never after an append that is not yet committed.
    """

    def __init__(self, journal: Journal, *, journal_alone: bool = False) -> None:
        """A view of the `journal_alone` is kept in memory, and has none of the worktree's shared memories."""
        self.journal = journal
        self.shared_folder = SharedFolder(journal.root)
        self.shared_files = SharedFiles({}, [])
        """As of the last `sync`."""
        self.forgotten_files: list[str] = []
        """Those of them that are left out, since their memories were forgotten here."""
        self._journal_alone, self._on_disk = journal_alone, not journal_alone
        self._lock = threading.RLock()
        self._db: apsw.Connection | None = None
        self._file: tuple[Path, int] | None = None
        self._overlaid: apsw.Connection | None = None
        """A copy of `_db` with what only this worktree sees, if there is any. Questions then go there."""
        self._withdrawn: list[str] = []
        self._synced_state: object = None
        self._notes_state: object = None

    def sync(self) -> bool:
        """Catches up with the journal and the shared files, and says whether there are any notes.

        Without a journal it writes nothing.
        """
        folder = self.journal.folder
        stamp = file_stamp(folder / "journal.db") if folder else None
        with self._lock:
            if not self._journal_alone:
                self.shared_files = self.shared_folder.read()
            head = read_head(folder / "head") if folder and stamp else None
            state = folder, stamp, head, self.shared_files, self.shared_folder.checkout_state()
            if state != self._synced_state:
                if folder and stamp:
                    self._with_repair(lambda: self._catch_up(folder))
                else:
                    self.close()
                    self._lay_worktree_over()
                self._synced_state = state
            return self._has_notes()

    def close(self) -> None:
        """Closes the database. The next `sync` opens it again."""
        with self._lock:
            if self._db:
                self._db.close(force=True)
            self._db = self._file = self._synced_state = self._overlaid = None

    def open_without_journal(self) -> bool:
        """Opens the view as it was left, for when the journal cannot be read. Says whether it has any notes."""
        folder = self.journal.folder
        with self._lock:
            if folder and (folder / VIEW_FILE).exists():
                self._open(folder / VIEW_FILE)
            return self._has_notes()

    def check(self) -> None:
        """Reads the whole view, and builds it again if any of it is damaged."""
        with self._lock:
            self._with_repair(lambda: self._db and database.check_integrity(self._db))

    def drop_other_views(self) -> None:
        """Deletes the views not in use, such as another release's: they may hold words that were since erased."""
        for file in folder.glob("memories-v*.db*") if (folder := self.journal.folder) else ():
            if not (self._on_disk and file.name.startswith(VIEW_FILE)):
                file.unlink(missing_ok=True)

    def notes_state(self) -> object:
        """A value that changes when the notes may have since the last `sync`, and not with every recorded run."""
        with self._lock:
            if self._notes_state is None:
                seq = view.head_of(self._db).seq if self._db else 0
                last = [(each.hash, each.seq <= seq) for each in self.journal.read(*NOTE_KINDS, last=1)]
                self._notes_state = last, self.shared_files, self._withdrawn
            return self._notes_state

    def copy(self) -> apsw.Connection:
        """The tables as they are now, in memory."""
        copy = database.connect(None, "rwc")
        with self._lock:
            if db := self._overlaid or self._db:
                database.copy_database(db, copy)
            else:
                copy.execute(view.TABLES)
        return copy

    def _query(self, sql: str, values: Sequence[Any], convert_row: Callable[[Any], T]) -> list[T]:
        def fetch() -> list[T]:
            db = self._overlaid or self._db
            return list(map(convert_row, db.execute(sql, values).fetchall())) if db else []

        with self._lock:
            return self._with_repair(fetch)

    def _has_notes(self) -> bool:
        return bool(self._query("SELECT 1 FROM notes LIMIT 1", (), tuple))

    def _with_repair(self, work: Callable[[], T]) -> T:
        """Does `work`, and once more after rebuilding a damaged view. An unwritable one is rebuilt in memory."""
        try:
            return work()
        except (*database.DAMAGE_ERRORS, *_UNWRITABLE, apsw.ConstraintError) as error:
            self.close()
            folder = self.journal.folder
            if folder is None or not self._on_disk:
                raise
            try:
                database.delete_database(folder / VIEW_FILE)
                self._on_disk = not isinstance(error, _UNWRITABLE)
            except OSError:
                self._on_disk = False
            self._catch_up(folder)
        return work()

    def _catch_up(self, folder: Path) -> None:
        head = self.journal.head()  # first, so that no view is made beside a journal that is refused
        view.catch_up(self._open(folder / VIEW_FILE), self.journal, head)
        if not self._journal_alone:
            self._lay_worktree_over()

    def _lay_worktree_over(self) -> None:
        self._overlaid, self._notes_state, self.forgotten_files = None, None, []
        self._withdrawn = self.shared_folder.withdrawn(entry.record.id for entry in self.journal.read(Sharing))
        respelt = overlays.spelt_from_elsewhere(self._db, self.journal.root) if self._db else []
        if self.shared_files.memories or self._withdrawn or respelt:
            with (copy := self.copy()):
                for memory in respelt:
                    view.set_citations(copy, memory)
                shared = self.shared_files.memories
                self.forgotten_files = overlays.lay_shared_over(copy, self.journal, shared, self._withdrawn)
            self._overlaid = copy

    def _open(self, file: Path) -> apsw.Connection:
        if self._db and (not self._on_disk or self._file == (file, (file_stamp(file) or (0,))[-1])):
            return self._db
        self.close()
        db = self._db = database.open_derived(file if self._on_disk else None, view.TABLES, view.FORMAT)
        db.execute("PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY").fetchall()
        if self._on_disk:
            self._file = file, os.stat(file).st_ino
        return db


class MemoryStore(_OpenView):
    """Every question that is asked of a repository's notes: its memories and observations."""

    def notes(self, **having: Unpack[Having]) -> list[Note]:
        """The notes with these values, in the journal's order."""
        return self._select(f"{_conditions(having)} ORDER BY seq", *having.values())

    def newest(self, limit: int = -1, **having: Unpack[Having]) -> list[Note]:
        """The notes with these values, newest first."""
        return self._select(f"{_conditions(having)} {_NEWEST}", *having.values(), limit)

    def count(self, **having: Unpack[Having]) -> int:
        """How many notes have these values."""
        return self._count(_conditions(having), *having.values())

    def get(self, name: str) -> Note | None:
        """The note with exactly this id, if there is one."""
        return next(iter(self.notes(id=name)), None)

    def named(self, written: str) -> Note:
        """The note that a user means by an id or the start of one. Raises unless there is exactly one."""
        name = bare_id(written)
        found = self._select("id >= ?1 AND id < ?1 || 'g' LIMIT 2", name) if len(name) >= SHORTEST_ID else []
        if len(found) > 1:
            raise BadInputError(f"more than one id starts with {name}; give all of it")
        if not found:
            raise BadInputError(f"there is no memory {written[:50]}; `ridgeline memory list` gives their ids")
        return found[0]

    def new_id(self, letter: str) -> str:
        """An unused id. It is random, since it outlives the words and must not confirm a guess at them."""
        while self.get(note_id := letter + os.urandom(5).hex()):
            pass
        return note_id

    def newest_alike(self, text: str) -> list[Note]:
        """The newest live memory that may be in conflict with these words, if there is one."""
        assignment = assignment_of(text)
        where = f"(shape = ? OR statement = ?) AND live = 1 {_NEWEST}"
        return self._select(where, similarity_of(text).shape, assignment and assignment.statement, 1)

    def memories_containing(self, lowercase_text: str) -> list[Note]:
        """The memories that have this text anywhere in their record, in journal order."""
        return self._select("instr(lower(record), ?) AND +source = 'memory' ORDER BY seq", lowercase_text)

    def listing(
        self, observations: bool, history: bool, kind: str | None, since: float | None, limit: int | None
    ) -> tuple[list[Note], int]:
        """The newest memories, or else observations, and how many there are. `history` adds those that are not live."""
        source = "source != 'memory'" if observations else "source = 'memory'"
        where = f"{source} AND (live OR ?) AND kind = coalesce(?, kind) AND time >= coalesce(?, time)"
        notes = self._select(f"{where} {_NEWEST}", history, kind, since, limit or -1)
        return notes, self._count(where, history, kind, since)

    def rivals(self, note: Note, limit: int = 3) -> list[Note]:
        """The live memories in conflict with this one, newest first. Those about other code are in none."""
        if not (note.shape and note.live):
            return []
        found = self._select(f"shape = ? AND live = 1 AND variant != ? {_NEWEST}", note.shape, note.variant, _RIVALS)
        if note.statement:
            alike = f"statement = ? AND live = 1 AND shape != ? {_NEWEST}"
            others = self._select(alike, note.statement, note.shape, _RIVALS)
            found += [each for each in others if give_other_values(note.text, each.text)]
        found = [each for each in found if not _cite_other_code(note, each)]
        return sorted(found, key=lambda each: -each.record.time)[:limit]

    def in_conflict(self) -> Iterator[tuple[Note, list[Note]]]:
        """Each live memory that has rivals, newest first, with those."""
        groups = "{0} IN (SELECT {0} FROM notes WHERE {0} NOTNULL AND live = 1 GROUP BY 1 HAVING min({1}) != max({1}))"
        alike = f"{groups.format('shape', 'variant')} OR {groups.format('statement', 'shape')}"
        notes = self._select(f"live = 1 AND ({alike}) ORDER BY time DESC")
        return ((note, rivals) for note in notes if (rivals := self.rivals(note)))

    def matching(
        self, weights: dict[str, float], least: float, limit: int = -1, *, thread: str = "", dreams: bool = False
    ) -> list[Note]:
        """The live notes whose terms weigh at least `least` and that are meant for this thread, heaviest first."""
        if not weights:
            return []
        phrases = {database.fts_phrase(term): weight for term, weight in weights.items()}
        phrases[" ".join(phrases)] = sum(weights.values())  # finds an old note that has them all, however common
        holders = f"SELECT rowid FROM search(phrase.key) ORDER BY rowid DESC LIMIT {_HOLDERS_OF_A_TERM}"
        candidates = f"""SELECT seq FROM json_each(?1) AS phrase CROSS JOIN notes ON seq IN ({holders})
            GROUP BY seq ORDER BY round(sum(phrase.value), 9) DESC, seq DESC LIMIT {_CANDIDATES}"""
        weight = "(SELECT round(total(value), 9) FROM json_each(?2) WHERE instr(' '||terms||' ', ' '||key||' '))"
        shown = "live AND NOT disputed AND (?3 OR NOT dream) AND (source = 'memory' OR thread = ?4 OR grafted)"
        where = f"seq IN ({candidates}) AND {shown} AND {weight} >= ?5 ORDER BY {weight} DESC, seq DESC LIMIT ?6"
        return self._select(where, json.dumps(phrases), json.dumps(weights), dreams, thread, least, limit)

    def count_with_term(self, term: str) -> int:
        """How many notes have a term, counted no further than `matching` looks."""
        sql = "SELECT count(*) FROM (SELECT 1 FROM search(?) LIMIT ?)"
        return sum(self._column(sql, database.fts_phrase(term), _HOLDERS_OF_A_TERM))

    def citing_file(self, path: str, limit: int) -> list[Note]:
        """The live memories that cite a file, without dreams: constraints and gotchas first, then the newest."""
        cites = "seq IN (SELECT seq FROM cites WHERE path = ?)"
        order = "ORDER BY kind NOT IN ('constraint', 'gotcha'), time DESC LIMIT ?"
        return self._select(f"{cites} AND live AND NOT dream {order}", path, limit)

    def cited_under(self, prefix: str, limit: int) -> list[str]:
        """The files in a folder that live memories cite, the most lately cited first."""
        sql = "SELECT path FROM cites JOIN notes USING (seq) WHERE live AND substr(path, 1, ?) = ?"
        return self._column(f"{sql} GROUP BY path ORDER BY max(time) DESC LIMIT ?", len(prefix), prefix, limit)

    def citing_first_lines(self, checksums: frozenset[int], path: str, limit: int) -> list[Note]:
        """The newest live memories whose code may have moved to `path`, as it starts with one of these lines."""
        checksums = checksums.intersection(self._column("SELECT DISTINCT first_line FROM cites"))
        cites = f"seq IN (SELECT seq FROM cites WHERE first_line {_IN_LIST} AND path != ?)"
        return self._select(f"{cites} AND live AND NOT dream {_NEWEST}", _as_json(checksums), path, limit)

    def trusted_invariants(self, limit: int) -> list[Note]:
        """The newest invariants that are trusted: live, and neither dreams nor orders to a model."""
        return self._select(f"invariant AND {_TRUSTED} {_NEWEST}", limit)

    def trusted_citing(self, paths: Collection[str], limit: int) -> list[Note]:
        """The newest trusted memories that cite one of these files, without the invariants."""
        cites = f"seq IN (SELECT seq FROM cites WHERE path {_IN_LIST})"
        return self._select(f"{cites} AND {_TRUSTED} AND NOT invariant {_NEWEST}", _as_json(paths), limit)

    def trusted_of_kind(self, kind: str, thread: str, limit: int) -> list[Note]:
        """A thread's newest trusted memories of a kind, without the invariants. Constraints come from any thread."""
        of_kind = "kind != 'fact' AND kind = ?"  # the first half lets SQLite use the partial index
        near = "(thread = ? OR kind = 'constraint')"
        return self._select(f"{of_kind} AND {near} AND {_TRUSTED} AND NOT invariant {_NEWEST}", kind, thread, limit)

    def live_with_citations(self) -> list[Note]:
        """The live memories that cite code or are marked stale, in journal order."""
        return self._select("live AND (stale OR seq IN (SELECT seq FROM cites)) ORDER BY seq")

    def live_repeated(self) -> list[Note]:
        """The live memories whose words another live memory has too, in journal order. Shared ones are left out."""
        repeated = f"SELECT sameness FROM notes WHERE {_LIVE_MEMORY} GROUP BY sameness HAVING count(*) > 1"
        return self._select(f"{_LIVE_MEMORY} AND NOT shared AND sameness IN ({repeated}) ORDER BY seq")

    def live_observations(self) -> list[Note]:
        """What hooks and handoffs left that is still live, in journal order."""
        return self._select("source IN ('hook', 'claim', 'trap') AND live ORDER BY seq")

    def possible_invariants(self, validated: Collection[str]) -> list[Note]:
        """The live invariants, constraints and notes with a `validated` id, in journal order."""
        where = f"live AND (invariant OR kind = 'constraint' OR id {_IN_LIST}) ORDER BY seq"
        return self._select(where, _as_json(validated))

    def idlest_from_hooks(self, limit: int) -> list[int]:
        """The entries of the hooks' observations that are least missed: dropped ones, then the longest unseen."""
        return self._column("SELECT seq FROM notes WHERE source = 'hook' ORDER BY live, seen LIMIT ?", limit)

    def count_from_hooks(self, since: float = -math.inf, until: float = math.inf) -> int:
        """How many observations hooks made in that time, live or not."""
        return self._count("source = 'hook' AND time BETWEEN ? AND ?", since, until)

    def days_of_use(self) -> dict[date, int]:
        """The days on which something was stored, each with its last entry."""
        moments = self._query("SELECT moment, last_seq FROM used ORDER BY last_seq", (), tuple)
        return {day_of(moment * view.MOMENT_SECONDS): seq for moment, seq in moments}

    def _select(self, where: str, *values: Any) -> list[Note]:
        return self._query(f"{view.SELECT} WHERE {where}", values, view.note_of)

    def _column(self, sql: str, *values: Any) -> list[Any]:
        return self._query(sql, values, lambda row: row[0])

    def _count(self, where: str, *values: Any) -> int:
        return sum(self._column(f"SELECT count(*) FROM notes WHERE {where}", *values))


class JoinedStore(MemoryStore):
    """A project's notes together with its neighbours', as they were when it was made, with paths from its root.

    Each repository keeps its own journal. This is a copy in memory, and nothing is ever written through it.
    """

    def __init__(self, own: MemoryStore, neighbours: Mapping[Path, MemoryStore]) -> None:
        super().__init__(own.journal, journal_alone=True)
        self.shared_files, self.forgotten_files = own.shared_files, own.forgotten_files
        notes = {folder: store.notes() for folder, store in neighbours.items()}
        with (copy := own.copy()):
            self.other_ids = overlays.lay_neighbours_over(copy, own.journal.root, notes)
            """By a neighbour's root and its id for a note, what that note is called here, where that differs."""
        self._overlaid = copy

    def sync(self) -> bool:
        """Says whether there are any notes. A copy never catches up."""
        return self._has_notes()


@contextmanager
def read_alone(journal: Journal) -> Iterator[MemoryStore]:
    """The notes of a journal, read from its entries and from nothing else."""
    with closing(MemoryStore(journal, journal_alone=True)) as store:
        store.sync()
        yield store


def bare_id(written: str) -> str:
    """An id without what a pointer puts around it."""
    return written.strip().lower().removeprefix("memory:").partition(":")[0]


def _conditions(having: Having) -> str:
    return " AND ".join(f"{name} = ?" for name in having) or "true"


def _cite_other_code(one: Note, other: Note) -> bool:
    """Whether both cite code, and share neither a file nor, within one, a symbol."""
    return bool(one.cites and other.cites) and not any(
        (a.vault, a.path) == (b.vault, b.path) and (a.symbol.startswith(b.symbol) or b.symbol.startswith(a.symbol))
        for a in one.cites
        for b in other.cites
    )


def _as_json(values: Collection[str] | Collection[int]) -> str:
    return json.dumps(list(values))
