"""The view: tables that say what has become of each note, and how the journal's entries change them.

The journal is the record, and the view is disposable: another layout, or other terms, take a new `FORMAT`.
"""

import hashlib
import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import lru_cache
from operator import attrgetter
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import apsw

from ...vaults.errors import DamagedIndexError, RefusedError
from ...vaults.journal.chain import Head
from ...vaults.journal.store import Entry, Journal, Record, Tombstone
from ...vaults.roots import checkout_of
from ..git.repositories import respell
from ..perimeter.injection import injection_lines
from ..receipts.verdicts import DISPUTED
from ..text.terms import terms
from .records import (
    LESSON,
    NOTE_KINDS,
    USE_KINDS,
    Change,
    Citation,
    Marking,
    Memory,
    Observation,
    Renewal,
    SeenRuling,
    SeenStatement,
    Sighting,
)
from .texts import assignment_of, sameness, similarity_of

FORMAT = 6
WITHDRAWN = "withdrawn"
"""Stands in place of the day on which a note was dropped, when its shared file was deleted."""
MOMENT_SECONDS = 900
"""Times of use are kept this coarsely. Every time zone is a multiple of it."""
FIRST_SHARED_SEQ = 2**40
"""Memories that only a shared file has are numbered from here, past any entry of the journal."""
_NOT_FOR_OBSERVATIONS = {
    "confirm": "is never promoted; `remember` its words to keep them",
    "share": "is not shared; `remember --share` its words",
    "replace": "fades by itself; leave out --replaces",
}

TABLES = f"""
CREATE TABLE head (seq INTEGER NOT NULL, hash TEXT NOT NULL, unscrubbed INTEGER NOT NULL);
INSERT INTO head VALUES (0, '{Head().hash}', 0);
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


@dataclass(frozen=True, slots=True)
class Note:
    """A memory or an observation, with what has become of it: one row of `notes`."""

    record: Memory | Observation
    seq: int
    time: float
    """Its record's, but before that of a shared file which replaces it."""
    seen: float
    seen_seq: int
    """When it was last made or reinforced, and by which entry."""
    topic: str | None
    terms: str
    injection: bool
    sameness: str
    shape: str | None
    variant: str | None
    statement: str | None
    """With `shape` and `variant`, the digests by which conflicts are found. None where there can be none."""
    invariant: bool = False
    superseded: str = ""
    """By which, and so for `merged`."""
    merged: str = ""
    stale: bool = False
    """As the last night found it. Whoever shows a note checks its citations again."""
    dropped: str = ""
    """The day on which a night dropped it."""
    grafted: bool = False
    disputed: bool = False
    """It is a claim, and its last check found counter-evidence."""
    shared: bool = False
    """It has a file in this worktree."""
    home: str = ""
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
        if isinstance(self.record, Memory):
            return self.record.kind
        return "observation" if self.source == "hook" else self.source

    @property
    def source(self) -> str:
        """Where an observation came from, or else "memory"."""
        return "memory" if isinstance(self.record, Memory) else self.record.source

    @property
    def thread(self) -> str:
        """The branch on which it was stored."""
        return self.record.thread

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

    def require_current(self, verb: Literal["confirm", "share", "replace"]) -> Memory:
        """Its memory, for the user to `verb`. Raises if it is an observation, or another has taken its place."""
        if self.memory is None:
            raise RefusedError(f"{self.id} is an observation, which {_NOT_FOR_OBSERVATIONS[verb]}")
        if newer := self.superseded or self.merged:
            raise RefusedError(f"{self.id} was replaced by {newer}; {verb} that one")
        return self.memory

    def is_after(self, other: "Note") -> bool:
        """Whether it was said later, and so has the last word."""
        return (self.record.time, self.seq) > (other.record.time, other.seq)


_FIELDS = [field.name for field in fields(Note)[1:]]
_WRITTEN = [*_FIELDS, "id", "source", "kind", "thread", "dream"]
_INSERT = f"INSERT INTO notes (checksum, record, {', '.join(_WRITTEN)}) VALUES (?, ?{', ?' * len(_WRITTEN)})"
SELECT = f"SELECT checksum, record, source, {', '.join(_FIELDS)} FROM notes"


def note_of(row: Any) -> Note:
    """Makes a note of a row that `SELECT` gave. Raises if the row is damaged."""
    checksum, record, source, *rest = row
    if not isinstance(record, str) or zlib.crc32(record.encode()) != checksum:
        raise DamagedIndexError("a memory does not match its checksum")
    return Note(_parsed(record, source, home=rest[-1]), *rest)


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


def respelt(cites: Iterable[Citation], written_in: Path, read_in: Path) -> tuple[Citation, ...]:
    """Citations with paths from one folder, as they are spelt from another, and saying which that is."""
    folder = respell(".", read_in, checkout_of(read_in))
    return tuple(
        each.model_copy(update={"path": respell(each.path, written_in, read_in), "folder": folder})
        if each.is_own
        else each
        for each in cites
    )


def head_of(db: apsw.Connection) -> Head:
    """The last of the journal's entries that the tables know of."""
    row: list[Any] = db.execute("SELECT seq, hash FROM head").fetchall()
    if not row or not isinstance(row[0][0], int):
        raise DamagedIndexError("the memories' view has lost its head")
    return Head(*row[0])


def catch_up(db: apsw.Connection, journal: Journal, head: Head) -> None:
    """Applies the journal's new entries up to `head`, and leaves no trace of the notes that they erased."""
    if head_of(db) != head:
        with db:
            known, head = head_of(db), journal.head()  # another process may have been first
            if not journal.holds(known):  # it was recovered or replaced
                db.execute("DELETE FROM notes; DELETE FROM cites; DELETE FROM used")
                db.execute("INSERT INTO search (search) VALUES ('delete-all')")
                db.execute("UPDATE head SET unscrubbed = unscrubbed + 1")
                known = Head()
            entries = journal.read(*NOTE_KINDS, *USE_KINDS, since=known.seq)
            _apply(db, (entry for entry in entries if entry.seq <= head.seq))
            db.execute("UPDATE head SET seq = ?, hash = ?", head)
    if removed := db.execute("SELECT unscrubbed FROM head").get:
        # FTS5 keeps deleted terms until it merges, and a page that was split may keep a copy of a row.
        db.execute("INSERT INTO search (search) VALUES ('optimize'); VACUUM")
        db.execute("UPDATE head SET unscrubbed = 0 WHERE unscrubbed = ?", (removed,))


def set_citations(db: apsw.Connection, source: Memory | Renewal) -> None:
    """Gives the memory with the id of `source` its citations, commit and thread. All else about it stays."""
    note = get_note(db, source.id)
    if note and note.memory:
        changed = {"cites": source.cites, "commit": source.commit, "thread": source.thread}
        renewed = new_note(note.memory.model_copy(update=changed), note.seq)
        update = "UPDATE notes SET checksum = ?, record = ?, injection = injection OR ? WHERE seq = ?"
        db.execute(update, (*_stored(renewed), renewed.injection, note.seq))
        db.execute("DELETE FROM cites WHERE seq = ?", (note.seq,))
        _add_citations(db, renewed)


def new_note(record: Memory | Observation, seq: int) -> Note:
    """A note of which nothing has become yet."""
    names, labels, is_ground, is_rule = (), (record.actor,), False, False
    if isinstance(record, Memory):
        names = record.key, *(f"{PurePosixPath(each.path).stem} {each.symbol}" for each in record.cites)
        labels = *(each.path for each in record.cites), record.actor
        is_ground = not record.dream and record.kind != LESSON
        is_rule = is_ground and record.is_typed_constraint
    words = _read_words(record.text, names, labels, is_ground=is_ground)
    invariant = is_rule and not words["injection"]
    return Note(record, seq, record.time, record.time, seq, topic_of(record), **words, invariant=invariant)


def id_from(letter: str, origin: str) -> str:
    """An id that is the same whenever the view is built."""
    return letter + hashlib.sha256(origin.encode()).hexdigest()[:10]


def get_note(db: apsw.Connection, note_id: str) -> Note | None:
    """The note with this id, if the tables have one."""
    row = db.execute(f"{SELECT} WHERE id = ?", (note_id,)).fetchone()
    return note_of(row) if row else None


def add_note(db: apsw.Connection, note: Note) -> str | None:
    """Adds a note to the tables, and returns its topic."""
    db.execute(_INSERT, (*_stored(note), *attrgetter(*_WRITTEN)(note)))
    db.execute("INSERT INTO search (rowid, terms) VALUES (?, ?)", (note.seq, note.terms))
    _add_citations(db, note)
    return note.topic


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


def rank_topics(db: apsw.Connection, topics: Iterable[str | None]) -> None:
    """Leaves the newest note of each topic live. A stranger's file unseats no invariant that is not shared."""
    ranked = """SELECT seq, lead(id, 1, '') OVER in_order AS newer, lead(seq, 1, 0) OVER in_order AS newer_seq
        FROM notes WHERE topic IN (SELECT value FROM json_each(?1)) AND dropped != ?2
        WINDOW in_order AS (PARTITION BY topic ORDER BY time, seq)"""
    successor = "iif(invariant AND NOT shared AND newer_seq >= ?3, '', newer)"
    update = f"UPDATE notes SET superseded = {successor} FROM ({ranked}) AS ranked WHERE notes.seq = ranked.seq"
    names = json.dumps(list(filter(None, topics)))
    db.execute(f"{update} AND superseded != {successor}", (names, WITHDRAWN, FIRST_SHARED_SEQ))


def _apply(db: apsw.Connection, entries: Iterable[Entry[Record]]) -> None:
    """Changes the tables by these journal entries, then works out again which notes are superseded."""
    topics: set[str | None] = set()
    moments: dict[int, int] = {}
    for entry in entries:
        record = entry.record
        if not isinstance(record, Marking | Tombstone):
            moments[int(entry.time // MOMENT_SECONDS)] = entry.seq
        match record:
            case Memory() | Observation():
                topics.add(add_note(db, new_note(record, entry.seq)))
            case SeenStatement():
                made = {"id": id_from("o", f"{entry.seq} {entry.time}"), "actor": entry.actor, "time": entry.time}
                observation = Observation.model_validate({**dict(record), **made, "source": record.KIND})
                topics.add(add_note(db, new_note(observation, entry.seq)))
            case SeenRuling():
                disputed = record.admission.verdict in DISPUTED
                db.execute("UPDATE notes SET disputed = ? WHERE seq = ?", (disputed, record.claim))
            case Renewal():
                set_citations(db, record)
            case Sighting():
                db.execute("UPDATE notes SET seen = ?, seen_seq = ? WHERE id = ?", (entry.time, entry.seq, record.id))
            case Marking():
                for change in record.changes:
                    set_mark(db, change, record.day)
            case Tombstone():
                topics.update(remove_note(db, seq) for seq in record.erased)
    db.executemany("INSERT OR REPLACE INTO used VALUES (?, ?)", moments.items())
    rank_topics(db, topics)


@lru_cache(maxsize=5000)  # shared memories are laid over the view again whenever the journal moves
def _read_words(text: str, names: tuple[str, ...], labels: tuple[str, ...], *, is_ground: bool) -> dict[str, Any]:
    """The fields of a note that follow from its words. `names` are searched too, and `labels` are only shown."""
    injection = bool(injection_lines("\n".join([text, *names, *labels])))
    may_conflict = is_ground and not injection
    shape, variant = similarity_of(text) if may_conflict else (None, None)
    assignment = assignment_of(text) if may_conflict else None
    return {
        "terms": " ".join(dict.fromkeys(terms(" ".join([text, *names])))),
        "injection": injection,
        "sameness": sameness(text),
        "shape": shape,
        "variant": variant,
        "statement": assignment and assignment.statement,
    }


@lru_cache(maxsize=512)  # parsing redacts the text again, and one query may meet a note several times
def _parsed(record: str, source: str, home: str) -> Memory | Observation:
    if source != "memory":
        return Observation.model_validate_json(record)
    return Memory.model_validate_json(record).model_copy(update={"home": home})


def _stored(note: Note) -> tuple[int, str]:
    record = note.record.model_dump_json()
    return zlib.crc32(record.encode()), record


def _add_citations(db: apsw.Connection, note: Note) -> None:
    rows = [(note.seq, each.path, each.first % 2**32, each.folder) for each in note.cites]
    db.executemany("INSERT INTO cites VALUES (?, ?, ?, ?)", rows)
