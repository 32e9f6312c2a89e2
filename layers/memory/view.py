"""The tables that answer for the journal's memories, and how each entry changes them.

The journal is the record. This view of it is disposable: another layout, or other terms, take a new `FORMAT`.
"""

import hashlib
import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import apsw

from ...vaults.errors import DamagedIndexError
from ...vaults.journal.location import checkout_of
from ...vaults.journal.store import Entry, Record, Tombstone
from ..git.repositories import respell
from ..handoff.records import Claim, Handoff, Ruling, Trap
from ..perimeter.injection import injection_lines
from ..receipts.runs import Run
from ..receipts.verdicts import DISPUTED
from ..text.terms import terms
from .records import LESSON, Change, Citation, Marking, Memory, Observation, Renewal, Sighting, Validation
from .texts import assignment_of, sameness, similarity_of


class _RunTime(Record):
    """A run, of which only the time is read: it makes that day a day of use."""

    KIND = Run.KIND


class _HandoffTime(Record):
    """A handoff, of which only the time is read."""

    KIND = Handoff.KIND


FORMAT = 6
NOTE_KINDS = Memory, Renewal, Observation, Sighting, Validation, Marking, Tombstone, Claim, Trap, Ruling
KINDS = *NOTE_KINDS, _RunTime, _HandoffTime
FIRST_SHARED_SEQ = 2**40
"""Memories that only a shared file has are numbered from here, past any entry of the journal."""
WITHDRAWN = "withdrawn"
"""Stands in place of the day on which a note was dropped, when its shared file was deleted."""
MOMENT_SECONDS = 900
"""Times of use are kept this coarsely. Every time zone is a multiple of it."""

TABLES = """
CREATE TABLE head (seq INTEGER NOT NULL, hash TEXT NOT NULL, unscrubbed INTEGER NOT NULL);
CREATE TABLE notes (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, source TEXT NOT NULL, kind TEXT NOT NULL, time REAL NOT NULL,
    seen REAL NOT NULL, seen_seq INTEGER NOT NULL, thread TEXT NOT NULL, dream INTEGER NOT NULL,
    injection INTEGER NOT NULL, topic TEXT, sameness TEXT NOT NULL, shape TEXT, variant TEXT, statement TEXT,
    invariant INTEGER NOT NULL, terms TEXT NOT NULL, record TEXT NOT NULL, checksum INTEGER NOT NULL,
    superseded TEXT NOT NULL DEFAULT '', merged TEXT NOT NULL DEFAULT '', stale INTEGER NOT NULL DEFAULT 0,
    dropped TEXT NOT NULL DEFAULT '', grafted INTEGER NOT NULL DEFAULT 0, disputed INTEGER NOT NULL DEFAULT 0,
    shared INTEGER NOT NULL DEFAULT 0, home TEXT NOT NULL DEFAULT '',
    live INTEGER GENERATED ALWAYS AS (superseded = '' AND merged = '' AND dropped = '')
);
CREATE INDEX by_source ON notes (source, time);
CREATE INDEX by_topic ON notes (topic, time) WHERE topic IS NOT NULL;
CREATE INDEX by_sameness ON notes (sameness);
CREATE INDEX by_shape ON notes (shape, live, time, variant) WHERE shape IS NOT NULL;
CREATE INDEX by_statement ON notes (statement, live, time) WHERE statement IS NOT NULL;
CREATE INDEX by_kind ON notes (kind, time) WHERE kind != 'fact';
CREATE INDEX invariants ON notes (time) WHERE invariant;
CREATE TABLE cites (seq INTEGER NOT NULL, path TEXT NOT NULL, first_line INTEGER NOT NULL, folder TEXT NOT NULL);
CREATE INDEX cites_of ON cites (seq);
CREATE INDEX cites_in ON cites (path, seq);
CREATE INDEX cites_at ON cites (first_line, seq);
CREATE TABLE used (moment INTEGER PRIMARY KEY, last_seq INTEGER NOT NULL);
CREATE VIRTUAL TABLE search USING fts5(
    terms, content=notes, content_rowid=seq, detail=none, columnsize=0, tokenize=ascii
);
"""
COLUMNS = (
    "checksum, record, source, seq, seen, seen_seq, injection, terms, sameness, shape, variant, statement,"
    " superseded, merged, stale, dropped, grafted, disputed, invariant, shared, home"
)
_INSERT = """INSERT INTO notes (
    seq, id, source, kind, time, seen, seen_seq, thread, dream, injection, topic, sameness, shape, variant, statement,
    invariant, terms, record, checksum
) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""


@dataclass(frozen=True, slots=True)
class Note:
    """A memory or an observation, with what has become of it."""

    record: Memory | Observation
    seq: int
    seen: float
    seen_seq: int
    """When it was last made or reinforced, and by which entry."""
    injection: bool
    terms: str
    sameness: str
    shape: str | None
    variant: str | None
    statement: str | None
    """With `shape` and `variant`, the digests by which `similarity` finds conflicts."""
    superseded: str
    """By which, and so for `merged`."""
    merged: str
    stale: bool
    """As the last night found it. Whoever shows a note checks its citations again."""
    dropped: str
    """The day on which a night dropped it."""
    grafted: bool
    disputed: bool
    """It is a claim, and its last check found counter-evidence."""
    invariant: bool
    shared: bool
    """It has a file in this worktree."""
    home: str
    """The way to the neighbour that keeps it, such as `libs/core` or `..`. Empty for the project's own."""

    @property
    def is_strangers(self) -> bool:
        """Whether its words come from a shared file alone: a teammate wrote them, or someone edited the file."""
        return bool(self.seq & FIRST_SHARED_SEQ)

    @property
    def validated_words(self) -> str:
        """The `words` of the validations that count for it."""
        return self.sameness if self.is_strangers else ""

    @property
    def id(self) -> str:
        """The id that users see."""
        return self.record.id

    @property
    def text(self) -> str:
        """The stored words."""
        return self.record.text

    @property
    def memory(self) -> Memory | None:
        """Its record if it is a memory, and None if it is an observation."""
        return self.record if isinstance(self.record, Memory) else None

    @property
    def kind(self) -> str:
        """A memory's kind, or else "observation", "claim" or "trap"."""
        return _kind(self.record)

    @property
    def dream(self) -> bool:
        """Whether it is an idea that nobody verified."""
        return isinstance(self.record, Memory) and self.record.dream

    @property
    def cites(self) -> tuple[Citation, ...]:
        """The code that it is about."""
        return self.record.cites if isinstance(self.record, Memory) else ()

    @property
    def author(self) -> tuple[str, bool]:
        """Who said it, in a form that is equal for the same actor. A teammate's `user` is not this one."""
        return self.record.actor.casefold(), self.is_strangers

    @property
    def live(self) -> bool:
        """Whether it still counts: it was not superseded, merged or dropped."""
        return not (self.superseded or self.merged or self.dropped)


def note_of(row: Any) -> Note:
    """Makes a note of a row of `COLUMNS`. Raises if the row is damaged."""
    checksum, record, source, *rest = row
    if not isinstance(record, str) or zlib.crc32(record.encode()) != checksum:
        raise DamagedIndexError("a memory does not match its checksum")
    parsed = _parsed(record, source)
    return Note(parsed.model_copy(update={"home": rest[-1]}) if rest[-1] and source == "memory" else parsed, *rest)


@lru_cache(maxsize=512)  # parsing redacts the text again, and one query may meet a note several times
def _parsed(record: str, source: str) -> Memory | Observation:
    return (Memory if source == "memory" else Observation).model_validate_json(record)


def respelt(cites: Iterable[Citation], written_in: Path, read_in: Path) -> tuple[Citation, ...]:
    """Citations with paths from one folder, as they are spelt from another, and saying which that is."""
    folder = respell(".", read_in, checkout_of(read_in))
    return tuple(
        each.model_copy(update={"path": respell(each.path, written_in, read_in), "folder": folder})
        if each.is_own
        else each
        for each in cites
    )


def topic_of(record: Memory | Observation) -> str | None:
    """What a note is about, if a newer note can supersede it.

    Of the notes on one topic, only the newest is live. A dream never supersedes what is ground.
    """
    if isinstance(record, Memory):
        subject = f"key {record.key.casefold()}" if record.key else f"line {record.replaces or record.id}"
        return f"dream {subject}" if record.dream else subject
    if record.source == "hook":
        return None
    return f"{record.source} {sameness(record.text)} {record.thread} {record.actor.casefold()}"


def apply(db: apsw.Connection, entries: Iterable[Entry[Record]]) -> None:
    """Changes the tables by these journal entries, then works out again which notes are superseded."""
    topics: set[str | None] = set()
    moments: dict[int, int] = {}
    for entry in entries:
        record = entry.record
        if isinstance(record, Marking):
            for change in record.changes:
                set_mark(db, change, record.day)
        elif isinstance(record, Tombstone):
            topics.update(remove_note(db, seq) for seq in record.erased)
        else:
            moments[int(entry.time // MOMENT_SECONDS)] = entry.seq
            if isinstance(record, Memory | Observation):
                topics.add(add_note(db, entry.seq, record))
            elif isinstance(record, Renewal):
                set_citations(db, record.id, cites=record.cites, commit=record.commit, thread=record.thread)
            elif isinstance(record, Claim | Trap):
                topics.add(add_note(db, entry.seq, _as_observation(entry, record)))
            elif isinstance(record, Ruling):
                disputed = record.admission.verdict in DISPUTED
                db.execute("UPDATE notes SET disputed = ? WHERE seq = ?", (disputed, record.claim))
            elif isinstance(record, Sighting):
                db.execute("UPDATE notes SET seen = ?, seen_seq = ? WHERE id = ?", (entry.time, entry.seq, record.id))
    db.executemany("INSERT OR REPLACE INTO used VALUES (?, ?)", moments.items())
    rank_topics(db, topics)


def rank_topics(db: apsw.Connection, topics: Iterable[str | None]) -> None:
    """Leaves the newest note of each topic live. A stranger's file unseats no invariant that is not shared."""
    ranked = """SELECT seq, lead(id, 1, '') OVER in_order AS newer, lead(seq, 1, 0) OVER in_order AS newer_seq
        FROM notes WHERE topic IN (SELECT value FROM json_each(?1)) AND dropped != ?2
        WINDOW in_order AS (PARTITION BY topic ORDER BY time, seq)"""
    successor = "iif(invariant AND NOT shared AND newer_seq >= ?3, '', newer)"
    update = f"UPDATE notes SET superseded = {successor} FROM ({ranked}) AS ranked WHERE notes.seq = ranked.seq"
    names = json.dumps(list(filter(None, topics)))
    db.execute(f"{update} AND superseded != {successor}", (names, WITHDRAWN, FIRST_SHARED_SEQ))


def set_citations(db: apsw.Connection, note_id: str, *, cites: tuple[Citation, ...], commit: str, thread: str) -> None:
    """Gives a memory other citations, made on this commit and thread. All else about it stays."""
    row = db.execute(f"SELECT {COLUMNS} FROM notes WHERE id = ?", (note_id,)).fetchone()
    note = note_of(row) if row else None
    if note is None or note.memory is None:
        return
    renewed = note.memory.model_copy(update={"cites": cites, "commit": commit, "thread": thread})
    stored = renewed.model_dump_json()
    update = "UPDATE notes SET record = ?, checksum = ?, injection = injection OR ? WHERE seq = ?"
    db.execute(update, (stored, zlib.crc32(stored.encode()), _derive(renewed).injection, note.seq))
    db.execute("DELETE FROM cites WHERE seq = ?", (note.seq,))
    _add_citations(db, note.seq, cites)


def _as_observation(entry: Entry[Record], record: Claim | Trap) -> Observation:
    return Observation(
        id="o" + hashlib.sha256(f"{entry.seq} {entry.time}".encode()).hexdigest()[:10],
        text=record.text,
        source="claim" if isinstance(record, Claim) else "trap",
        actor=entry.actor,
        time=entry.time,
        thread=record.branch,
        commit=record.commit,
        conversation=record.conversation,
    )


def _kind(record: Memory | Observation) -> str:
    if isinstance(record, Memory):
        return record.kind
    return "observation" if record.source == "hook" else record.source


class _Derived(NamedTuple):
    """What is worked out from a note's words."""

    terms: str
    injection: bool
    sameness: str
    shape: str | None
    variant: str | None
    statement: str | None


def _derive(record: Memory | Observation) -> _Derived:
    memory = record if isinstance(record, Memory) else None
    cites = memory.cites if memory else ()
    names = (memory.key if memory else "", *(f"{PurePosixPath(each.path).stem} {each.symbol}" for each in cites))
    labels = (*(each.path for each in cites), record.actor)
    return _derive_from_words(
        record.text, names, labels, is_ground=bool(memory and not memory.dream and memory.kind != LESSON)
    )


@lru_cache(maxsize=5000)  # shared memories are laid over the view again whenever the journal moves
def _derive_from_words(text: str, names: tuple[str, ...], labels: tuple[str, ...], *, is_ground: bool) -> _Derived:
    note_terms = " ".join(dict.fromkeys(terms(" ".join([text, *names]))))
    injection = bool(injection_lines("\n".join([text, *names, *labels])))
    if injection or not is_ground:
        return _Derived(note_terms, injection, sameness(text), None, None, None)
    assignment = assignment_of(text)
    return _Derived(note_terms, injection, sameness(text), *similarity_of(text), assignment and assignment.statement)


def add_note(db: apsw.Connection, seq: int, record: Memory | Observation) -> str | None:
    """Adds a note to the tables, and returns its topic."""
    memory = record if isinstance(record, Memory) else None
    note_terms, injection, *similarity = _derive(record)
    dream = bool(memory and memory.dream)
    invariant = bool(memory and memory.is_typed_constraint and not (dream or injection))
    source = record.source if isinstance(record, Observation) else "memory"
    stored, topic = record.model_dump_json(), topic_of(record)
    facts = seq, record.id, source, _kind(record), record.time, record.time, seq, record.thread, dream, injection
    db.execute(_INSERT, (*facts, topic, *similarity, invariant, note_terms, stored, zlib.crc32(stored.encode())))
    db.execute("INSERT INTO search (rowid, terms) VALUES (?, ?)", (seq, note_terms))
    _add_citations(db, seq, memory.cites if memory else ())
    return topic


def _add_citations(db: apsw.Connection, seq: int, cites: tuple[Citation, ...]) -> None:
    rows = [(seq, each.path, each.first % 2**32, each.folder) for each in cites]
    db.executemany("INSERT INTO cites VALUES (?, ?, ?, ?)", rows)


def add_row(db: apsw.Connection, row: dict[str, Any], record: Memory | Observation) -> None:
    """Adds a note of another view, with all that has become of it there."""
    stored = record.model_dump_json()
    row = row | {"record": stored, "checksum": zlib.crc32(stored.encode())}
    db.execute(f"INSERT INTO notes ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", list(row.values()))
    db.execute("INSERT INTO search (rowid, terms) VALUES (:seq, :terms)", row)
    _add_citations(db, row["seq"], record.cites if isinstance(record, Memory) else ())


def remove_note(db: apsw.Connection, seq: int) -> str | None:
    """Takes a note out of the tables, and returns its topic."""
    delete = "DELETE FROM notes WHERE seq = ? RETURNING terms, topic, id, sameness"
    row: list[Any] = db.execute(delete, (seq,)).fetchall()
    if not row:
        return None
    note_terms, topic, name, same = row[0]
    db.execute("INSERT INTO search (search, rowid, terms) VALUES ('delete', ?, ?)", (seq, note_terms))
    db.execute("DELETE FROM cites WHERE seq = ?", (seq,))
    db.execute("UPDATE notes SET merged = '' WHERE sameness = ? AND merged = ?", (same, name))
    db.execute("UPDATE head SET unscrubbed = unscrubbed + 1")
    return topic


def set_mark(db: apsw.Connection, change: Change, day: str) -> None:
    """Sets a mark on a note, or takes it off."""
    value: str | bool = change.on
    if change.mark == "dropped":
        value = day if change.on else ""
    elif change.mark == "merged":
        same = "SELECT sameness FROM notes WHERE id = ?"
        present = change.on and db.execute(f"SELECT ({same}) = ({same})", (change.id, change.into)).get
        value = change.into if present else ""
    db.execute(f"UPDATE notes SET {change.mark} = ? WHERE id = ?", (value, change.id))
