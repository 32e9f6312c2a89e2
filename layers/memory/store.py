"""Every question that is asked of a repository's memories. No SQL about them is written outside this and the view."""

import hashlib
import json
import math
import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any

import apsw
import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from ...vaults.database import fts_phrase
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.journal.forgotten import Forgotten
from ...vaults.journal.location import checkout_of
from ...vaults.journal.store import Journal
from ...vaults.roots import holds_home
from ..git.repositories import is_outside, respell
from . import view
from .records import LESSON, day_of
from .shared_folder import SharedFolder
from .texts import assignment_of, give_other_values, similarity_of
from .view import Note
from .view_database import ViewDatabase

SHORTEST_ID = 5
_HOLDERS_OF_A_TERM = 500
_CANDIDATES = 200
_CACHED_TERMS = 2000
_RIVALS = 10

_IN_LIST = "IN (SELECT value FROM json_each(?))"
_NEWEST = "ORDER BY time DESC LIMIT ?"
_CITES_CODE = "seq IN (SELECT seq FROM cites)"
_LIVE_MEMORY = "source = 'memory' AND live"
_LIVE_OBSERVATION = "source IN ('hook', 'claim', 'trap') AND live"
_TRUSTED = f"{_LIVE_MEMORY} AND NOT dream AND NOT injection"


class MemoryStore(ViewDatabase):
    """A repository's notes: its memories and observations.

    Safe across threads and processes. Call `sync` first, and never after an append that is not yet committed.
    """

    def __init__(self, journal: Journal, shared_folder: SharedFolder | None = None, *, on_disk: bool = True) -> None:
        super().__init__(journal, shared_folder, on_disk=on_disk)
        self._notes_by_term = LRUCache[str, NDArray[np.int64]](_CACHED_TERMS)
        self._total: int | None = None
        self._first_lines: set[int] | None = None

    # Looking notes up

    def get(self, name: str) -> Note | None:
        """The note with exactly this id, if there is one."""
        return self._first("id = ?", name)

    def named(self, written: str) -> Note:
        """The note that a user means by an id or the start of one. Raises unless there is exactly one."""
        name = bare_id(written)
        found = self._select("id >= ?1 AND id < ?1 || 'g' LIMIT 2", name) if len(name) >= SHORTEST_ID else []
        if len(found) > 1:
            raise BadInputError(f"more than one id starts with {name}; give all of it")
        if not found:
            raise BadInputError(f"there is no memory {written[:50]}; `ridgeline memory list` gives their ids")
        return found[0]

    def with_ids(self, ids: Collection[str]) -> list[Note]:
        """The notes that have these ids."""
        return self._select(f"id {_IN_LIST}", _as_json(ids))

    def with_same_words(self, sameness: str) -> list[Note]:
        """All notes, live or not, whose text has this `sameness`."""
        return self._select("sameness = ?", sameness)

    def live_with_same_words(self, sameness: str, limit: int) -> list[Note]:
        """The newest live notes whose text has this `sameness`."""
        return self._select(f"sameness = ? AND live {_NEWEST}", sameness, limit)

    def newest_on_topic(self, topic: str | None) -> Note | None:
        """The note that a new one on this topic would supersede."""
        return self._first("topic = ? AND dropped = '' ORDER BY time DESC", topic)

    def newest_alike(self, text: str) -> Note | None:
        """The newest live memory that may be in conflict with these words."""
        assignment = assignment_of(text)
        where = "(shape = ? OR statement = ?) AND live = 1 ORDER BY time DESC"
        return self._first(where, similarity_of(text).shape, assignment and assignment.statement)

    def superseded_by(self, note_id: str) -> list[Note]:
        """The notes that this one replaced."""
        return self._select("superseded = ?", note_id)

    def memories_containing(self, lowercase_text: str) -> list[Note]:
        """The memories that have this text anywhere in their record, in journal order."""
        return self._select("instr(lower(record), ?) AND +source = 'memory' ORDER BY seq", lowercase_text)

    def all_memories(self) -> list[Note]:
        """Every memory, live or not, oldest first."""
        return self._select("source = 'memory' ORDER BY time, seq")

    def listing(
        self, observations: bool, history: bool, kind: str | None, since: float | None, limit: int | None
    ) -> tuple[list[Note], int]:
        """The newest memories, or else observations, and how many there are. `history` adds those that are not live."""
        source = "source != 'memory'" if observations else "source = 'memory'"
        where = f"{source} AND (live OR ?) AND kind = coalesce(?, kind) AND time >= coalesce(?, time)"
        notes = self._select(f"{where} ORDER BY time DESC, seq DESC LIMIT ?", history, kind, since, limit or -1)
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

    # For handoffs. A trusted memory is live, and neither a dream nor an order to a model.

    def trusted_invariants(self, limit: int) -> list[Note]:
        """The newest trusted invariants."""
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

    # For the night and the report

    def live_with_citations(self) -> list[Note]:
        """The live memories that cite code or are marked stale, in journal order."""
        return self._select(f"live AND (stale OR {_CITES_CODE}) ORDER BY seq")

    def live_repeated(self) -> list[Note]:
        """The live memories whose words another live memory has too, in journal order. Shared ones are left out."""
        repeated = f"SELECT sameness FROM notes WHERE {_LIVE_MEMORY} GROUP BY sameness HAVING count(*) > 1"
        return self._select(f"{_LIVE_MEMORY} AND NOT shared AND sameness IN ({repeated}) ORDER BY seq")

    def live_observations(self) -> list[Note]:
        """What hooks and handoffs left that is still live, in journal order."""
        return self._select(f"{_LIVE_OBSERVATION} ORDER BY seq")

    def live_claims(self) -> list[Note]:
        """The live claims of handoffs, in journal order."""
        return self._select("source = 'claim' AND live ORDER BY seq")

    def live_invariants(self) -> list[Note]:
        """The live memories that are marked as invariants."""
        return self._select("invariant AND live")

    def possible_invariants(self, validated: Collection[str]) -> list[Note]:
        """The live invariants, constraints and notes with a `validated` id, in journal order."""
        where = f"live AND (invariant OR kind = 'constraint' OR id {_IN_LIST}) ORDER BY seq"
        return self._select(where, _as_json(validated))

    def dropped_before(self, day: date) -> list[Note]:
        """The hooks' observations that a night before this day dropped."""
        return self._select("source = 'hook' AND dropped != '' AND dropped < ?", day.isoformat())

    def idlest_from_hooks(self, limit: int) -> list[int]:
        """The entries of the hooks' observations that are least missed: dropped ones, then the longest unseen."""
        return self._column("SELECT seq FROM notes WHERE source = 'hook' ORDER BY live, seen LIMIT ?", limit)

    def count_from_hooks(self, since: float = -math.inf, until: float = math.inf) -> int:
        """How many observations hooks made in that time, live or not."""
        return self._count("source = 'hook' AND time BETWEEN ? AND ?", since, until)

    def count_live_memories(self) -> int:
        """How many memories are neither superseded nor merged."""
        return self._count(_LIVE_MEMORY)

    def count_live_observations(self) -> int:
        """How many observations, claims and traps are live."""
        return self._count(_LIVE_OBSERVATION)

    def count_in_conflict(self) -> int:
        """How many live memories have a rival."""
        return sum(bool(self.rivals(note, 1)) for note in self._possibly_in_conflict())

    def newest_in_conflicts(self, limit: int) -> list[Note]:
        """The newest memory of each group in conflict."""
        pairs = ((note, rival) for note in self._possibly_in_conflict() for rival in self.rivals(note, 1))
        return list(
            islice(
                (note for note, rival in pairs if (note.record.time, note.seq) > (rival.record.time, rival.seq)), limit
            )
        )

    def _possibly_in_conflict(self) -> list[Note]:
        groups = "{0} IN (SELECT {0} FROM notes WHERE {0} NOTNULL AND live = 1 GROUP BY 1 HAVING min({1}) != max({1}))"
        alike = f"{groups.format('shape', 'variant')} OR {groups.format('statement', 'shape')}"
        return self._select(f"live = 1 AND ({alike}) ORDER BY time DESC")

    def days_of_use(self) -> dict[date, int]:
        """The days on which something was stored, each with its last entry."""
        moments = self._query("SELECT moment, last_seq FROM used ORDER BY last_seq", (), tuple)
        return {day_of(moment * view.MOMENT_SECONDS): seq for moment, seq in moments}

    # For recall

    def matching(self, weights: dict[str, float], least: float) -> list[int]:
        """The entries of the notes whose terms weigh at least `least`, heaviest first, then newest.

        Of a term that very many notes have, only the newest are looked at, and those that have every term.
        """
        with self._lock:
            notes_by_term = [self._search(fts_phrase(term)) for term in weights]
            sizes = list(map(len, notes_by_term))
            weight_of_cut_terms = sum(
                weight for weight, size in zip(weights.values(), sizes, strict=True) if size == _HOLDERS_OF_A_TERM
            )
            with_every_term = []
            if weight_of_cut_terms:
                with_every_term = self._search(" ".join(map(fts_phrase, weights)))[:_CANDIDATES].tolist()
        if not any(sizes):
            return []
        seqs, positions = np.unique(np.concatenate(notes_by_term), return_inverse=True)
        totals = np.bincount(positions, np.repeat(list(weights.values()), sizes)).round(9)
        heaviest = np.argsort(totals, kind="stable")[::-1][:_CANDIDATES]
        heavy_enough = heaviest[totals[heaviest] + weight_of_cut_terms >= least]
        return list(dict.fromkeys(with_every_term + seqs[heavy_enough].tolist()))

    def count_with_term(self, term: str) -> int:
        """How many notes have a term, counted no further than `matching` looks."""
        with self._lock:
            return len(self._search(fts_phrase(term)))

    def count_all(self) -> int:
        """How many notes there are, live or not."""
        with self._lock:
            if self._total is None:
                self._total = sum(self._column("SELECT count(*) FROM notes"))
            return self._total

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
        with self._lock:
            if self._first_lines is None:
                self._first_lines = set(self._column("SELECT DISTINCT first_line FROM cites"))
            if not (checksums := checksums & self._first_lines):
                return []
        cites = f"seq IN (SELECT seq FROM cites WHERE first_line {_IN_LIST} AND path != ?)"
        return self._select(f"{cites} AND live AND NOT dream {_NEWEST}", _as_json(checksums), path, limit)

    def visible(self, seqs: Sequence[int], thread: str, dreams: bool, limit: int) -> list[Note]:
        """The first of these that are live, and meant for this thread."""
        shown = "live AND NOT disputed AND (? OR NOT dream) AND (source = 'memory' OR thread = ? OR grafted)"
        sql = f"SELECT {view.COLUMNS} FROM (SELECT value FROM json_each(?)) CROSS JOIN notes ON seq = value"
        return self._query(f"{sql} WHERE {shown} LIMIT ?", (_as_json(seqs), dreams, thread, limit), view.note_of)

    def _search(self, expression: str) -> NDArray[np.int64]:
        """The entries of the newest notes that match a full-text expression."""
        if expression not in self._notes_by_term:
            sql = "SELECT group_concat(rowid) FROM (SELECT rowid FROM search(?) ORDER BY rowid DESC LIMIT ?)"
            seqs = "".join(filter(None, self._column(sql, expression, _HOLDERS_OF_A_TERM)))
            self._notes_by_term[expression] = np.fromstring(seqs, np.int64, sep=",")
        return self._notes_by_term[expression]

    def _clear_caches(self) -> None:
        self._notes_by_term.clear()
        self._total = self._first_lines = None

    def _select(self, where: str, *values: Any) -> list[Note]:
        return self._query(f"SELECT {view.COLUMNS} FROM notes WHERE {where}", values, view.note_of)

    def _first(self, where: str, *values: Any) -> Note | None:
        return next(iter(self._select(f"{where} LIMIT 1", *values)), None)

    def _column(self, sql: str, *values: Any) -> list[Any]:
        return self._query(sql, values, lambda row: row[0])

    def _count(self, where: str, *values: Any) -> int:
        return sum(self._column(f"SELECT count(*) FROM notes WHERE {where}", *values))


def bare_id(written: str) -> str:
    """An id without what a pointer puts around it."""
    return written.strip().lower().removeprefix("memory:").partition(":")[0]


def _cite_other_code(one: Note, other: Note) -> bool:
    """Whether both cite code, and share neither a file nor, within one, a symbol."""
    return bool(one.cites and other.cites) and not any(
        (a.vault, a.path) == (b.vault, b.path) and (a.symbol.startswith(b.symbol) or b.symbol.startswith(a.symbol))
        for a in one.cites
        for b in other.cites
    )


def _as_json(values: Collection[str] | Collection[int]) -> str:
    return json.dumps(list(values))


# A project's memories together with those of its neighbours, as one store whose paths are spelt from its root.
#
# Each repository keeps its own journal. What is joined here is a copy in memory, and nothing is ever written through
# it.

_SEQS_EACH = 2**44
_DIGESTS = ("topic", "shape", "statement")
"""What makes memories supersede or contradict each other. Those of two repositories never do."""


class JoinedStore(MemoryStore):
    """All the notes of the repositories inside a project, and the outer ones' that cite its files or nothing."""

    def __init__(self, own: MemoryStore) -> None:
        super().__init__(own.journal, own.shared_folder, on_disk=False)
        self.problems: list[str] = []
        """A sentence on each neighbour whose memories cannot be read."""
        self._own, self._root = own, own.shared_folder.root
        self._others: Mapping[Path, MemoryStore] = {}
        self._other_ids: dict[tuple[Path, str], str] = {}
        """The id here of a note whose own is not the only one, as with lessons on the same runner."""

    def join(self, others: Mapping[Path, MemoryStore]) -> bool:
        """Takes these neighbours' stores, by their roots, and does as `sync`."""
        self._others = others
        return self.sync()

    def sync(self) -> bool:
        """Catches up with every store, and says whether there are any notes."""
        self._own.sync()
        others, problems = {}, []
        for folder, store in self._others.items():
            try:
                others |= {folder: store} if store.sync() else {}
            except (RefusedError, OSError) as error:
                problems.append(f"the memories of {respell('.', folder, self._root)}/ were not read: {error}")
        state = [(store.journal.root, store.notes_state()) for store in (self._own, *others.values())]
        with self._lock:
            self.problems = problems
            self.shared_files, self.forgotten_files = self._own.shared_files, self._own.forgotten_files
            if state != self._synced_state:
                with (db := self._own.copy()):
                    self._take_in(db, others)
                self._with_shared, self._synced_state = db, state
                self._clear_caches()
            return bool(self.count_all())

    def id_here(self, folder: Path, note_id: str) -> str:
        """What the note that has this id in a neighbour's store is called here."""
        return self._other_ids.get((folder, note_id), note_id)

    def origin(self, written: str) -> tuple[Path, str]:
        """The root of the project that keeps a note, or that forgot it, and its id there. Any other is the root's."""
        try:
            note = self.named(written)
        except BadInputError:
            if meant := [here for (_, theirs), here in self._other_ids.items() if theirs == bare_id(written)]:
                raise BadInputError(f"several repositories have that id; here it is {' or '.join(meant)}") from None
            name = bare_id(written)
            stores = {self._root: self._own, **self._others}
            return next((folder for folder, store in stores.items() if _forgot(store, name)), self._root), name
        theirs = next((key[1] for key, here in self._other_ids.items() if here == note.id), note.id)
        return Path(os.path.normpath(self._root / note.home)), theirs

    def _take_in(self, db: apsw.Connection, others: Mapping[Path, MemoryStore]) -> None:
        root, top, wanted = self._root, checkout_of(self._root), []
        seen = {(top, name) for (name,) in db.execute("SELECT id FROM notes")}
        for number, (folder, store) in enumerate(others.items(), 1):
            home, checkout = respell(".", folder, root), checkout_of(folder)
            for row in store.rows():
                if (checkout, row["id"]) in seen:  # the folders of one checkout share its journal
                    continue
                note = view.note_of([row[name] for name in view.COLUMNS.split(", ")])
                cites = view.respelt(note.cites, folder, root)
                is_general = not cites and note.kind not in (LESSON, "observation") and not holds_home(folder)
                if not is_outside(home) or is_general or any(one.is_own and not is_outside(one.path) for one in cites):
                    row |= {key: row[key] and f"{row[key]} {home}" for key in _DIGESTS if checkout != top}
                    row |= {"seq": number * _SEQS_EACH + note.seq, "home": home}
                    seen.add((checkout, note.id))
                    wanted.append((folder, row, note.record, cites))
        uses = Counter(name for _, name in seen)
        self._other_ids = {
            (folder, row["id"]): row["id"][0] + hashlib.sha256(f"{row['home']} {row['id']}".encode()).hexdigest()[:10]
            for folder, row, _, _ in wanted
            if uses[row["id"]] > 1
        }
        for folder, row, record, cites in wanted:
            row |= {key: self.id_here(folder, row[key]) for key in ("id", "superseded", "merged")}
            view.add_row(db, row, record.model_copy(update={"id": row["id"]} | ({"cites": cites} if cites else {})))


def _forgot(store: MemoryStore, name: str) -> bool:
    with suppress(RefusedError, OSError):
        return any(entry.key.startswith(name) for entry in store.journal.read(Forgotten))
    return False
