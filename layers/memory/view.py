"""The tables that answer for the journal's memories, and how each entry changes them.

The journal is the record. This view of it is disposable: another layout, or other terms, take a new `FORMAT`.
"""

import hashlib
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import apsw

from ...vaults.errors import DamagedIndexError
from ...vaults.journal.store import Entry, Record, Tombstone
from ..handoff.records import Claim, Handoff, Ruling, Trap
from ..perimeter.injection import injection_lines
from ..receipts.runs import Run
from ..receipts.verdicts import DISPUTED
from ..text.terms import terms
from .records import Change, Citation, Marking, Memory, Observation, Sighting, Validation
from .similarity import sameness, similarity_of


class _RunTime(Record):
    """A run, of which only the time is read: it makes that day a day of use."""

    KIND = Run.KIND


class _HandoffTime(Record):
    """A handoff, of which only the time is read."""

    KIND = Handoff.KIND


FORMAT = 3
KINDS = Memory, Observation, Sighting, Validation, Marking, Tombstone, Claim, Trap, Ruling, _RunTime, _HandoffTime
MOMENT_SECONDS = 900
"""Times of use are kept this coarsely. Every time zone is a multiple of it."""

TABLES = """
CREATE TABLE head (seq INTEGER NOT NULL, hash TEXT NOT NULL, unscrubbed INTEGER NOT NULL);
CREATE TABLE notes (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, source TEXT NOT NULL, kind TEXT NOT NULL, time REAL NOT NULL,
    seen REAL NOT NULL, seen_seq INTEGER NOT NULL, thread TEXT NOT NULL, dream INTEGER NOT NULL,
    injection INTEGER NOT NULL, topic TEXT, sameness TEXT NOT NULL, shape TEXT, variant TEXT,
    invariant INTEGER NOT NULL, terms TEXT NOT NULL, record TEXT NOT NULL, checksum INTEGER NOT NULL,
    superseded TEXT NOT NULL DEFAULT '', merged TEXT NOT NULL DEFAULT '', stale INTEGER NOT NULL DEFAULT 0,
    dropped TEXT NOT NULL DEFAULT '', grafted INTEGER NOT NULL DEFAULT 0, disputed INTEGER NOT NULL DEFAULT 0,
    live INTEGER GENERATED ALWAYS AS (superseded = '' AND merged = '' AND dropped = '')
);
CREATE INDEX by_source ON notes (source, time);
CREATE INDEX by_topic ON notes (topic, time) WHERE topic IS NOT NULL;
CREATE INDEX by_sameness ON notes (sameness);
CREATE INDEX by_shape ON notes (shape, live, time, variant) WHERE shape IS NOT NULL;
CREATE INDEX by_kind ON notes (kind, time) WHERE kind != 'fact';
CREATE INDEX invariants ON notes (time) WHERE invariant;
CREATE TABLE cites (seq INTEGER NOT NULL, path TEXT NOT NULL, first_line INTEGER NOT NULL);
CREATE INDEX cites_of ON cites (seq);
CREATE INDEX cites_in ON cites (path, seq);
CREATE INDEX cites_at ON cites (first_line, seq);
CREATE TABLE used (moment INTEGER PRIMARY KEY, last_seq INTEGER NOT NULL);
CREATE VIRTUAL TABLE search USING fts5(
    terms, content=notes, content_rowid=seq, detail=none, columnsize=0, tokenize=ascii
);
"""
COLUMNS = (
    "checksum, record, source, seq, seen, seen_seq, injection, terms, sameness, shape, variant,"
    " superseded, merged, stale, dropped, grafted, disputed, invariant"
)
_INSERT = """INSERT INTO notes (
    seq, id, source, kind, time, seen, seen_seq, thread, dream, injection, topic, sameness, shape, variant, invariant,
    terms, record, checksum
) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""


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
    def author(self) -> str:
        """Who said it, in a form that is equal for the same actor."""
        return self.record.actor.casefold()

    @property
    def live(self) -> bool:
        """Whether it still counts: it was not superseded, merged or dropped."""
        return not (self.superseded or self.merged or self.dropped)


def note_of(row: Any) -> Note:
    """Makes a note of a row of `COLUMNS`. Raises if the row is damaged."""
    checksum, record, source, *rest = row
    if not isinstance(record, str) or zlib.crc32(record.encode()) != checksum:
        raise DamagedIndexError("a memory does not match its checksum")
    return Note((Memory if source == "memory" else Observation).model_validate_json(record), *rest)


def topic_of(record: Memory | Observation) -> str | None:
    """What a note is about, if a newer note can supersede it.

    Of the notes on one topic, only the newest is live. A dream never supersedes what is ground.
    """
    if isinstance(record, Memory):
        return f"{'dream' if record.dream else 'key'} {record.key.casefold()}" if record.key else None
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
                _mark(db, change, record.day)
        elif isinstance(record, Tombstone):
            topics.update(_remove(db, seq) for seq in record.erased)
        else:
            moments[int(entry.time // MOMENT_SECONDS)] = entry.seq
            if isinstance(record, Memory | Observation):
                topics.add(_add(db, entry.seq, record))
            elif isinstance(record, Claim | Trap):
                topics.add(_add(db, entry.seq, _as_observation(entry, record)))
            elif isinstance(record, Ruling):
                disputed = record.admission.verdict in DISPUTED
                db.execute("UPDATE notes SET disputed = ? WHERE seq = ?", (disputed, record.claim))
            elif isinstance(record, Sighting):
                db.execute("UPDATE notes SET seen = ?, seen_seq = ? WHERE id = ?", (entry.time, entry.seq, record.id))
    db.executemany("INSERT OR REPLACE INTO used VALUES (?, ?)", moments.items())
    for topic in filter(None, topics):
        ranked = "SELECT seq, lead(id, 1, '') OVER (ORDER BY time, seq) AS newer FROM notes WHERE topic = ?"
        update = f"UPDATE notes SET superseded = newer FROM ({ranked}) AS ranked WHERE notes.seq = ranked.seq"
        db.execute(f"{update} AND superseded != newer", (topic,))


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


def _add(db: apsw.Connection, seq: int, record: Memory | Observation) -> str | None:
    memory = record if isinstance(record, Memory) else None
    cites = memory.cites if memory else ()
    names = [memory.key if memory else "", *(f"{PurePosixPath(each.path).stem} {each.symbol}" for each in cites)]
    note_terms = " ".join(dict.fromkeys(terms(" ".join([record.text, *names]))))
    dream = bool(memory and memory.dream)
    injection = bool(injection_lines("\n".join([record.text, *names, record.actor])))
    ground = memory if not (dream or injection) else None
    similarity = similarity_of(record.text) if ground else (None, None)
    invariant = bool(ground and ground.is_typed_constraint)
    source = record.source if isinstance(record, Observation) else "memory"
    stored, topic = record.model_dump_json(), topic_of(record)
    facts = seq, record.id, source, _kind(record), record.time, record.time, seq, record.thread, dream, injection
    derived = topic, sameness(record.text), *similarity, invariant, note_terms
    db.execute(_INSERT, (*facts, *derived, stored, zlib.crc32(stored.encode())))
    db.execute("INSERT INTO search (rowid, terms) VALUES (?, ?)", (seq, note_terms))
    for each in cites:
        db.execute("INSERT INTO cites VALUES (?, ?, ?)", (seq, each.path, each.first % 2**32))
    return topic


def _remove(db: apsw.Connection, seq: int) -> str | None:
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


def _mark(db: apsw.Connection, change: Change, day: str) -> None:
    value: str | bool = change.on
    if change.mark == "dropped":
        value = day if change.on else ""
    elif change.mark == "merged":
        same = "SELECT sameness FROM notes WHERE id = ?"
        present = change.on and db.execute(f"SELECT ({same}) = ({same})", (change.id, change.into)).get
        value = change.into if present else ""
    db.execute(f"UPDATE notes SET {change.mark} = ? WHERE id = ?", (value, change.id))
