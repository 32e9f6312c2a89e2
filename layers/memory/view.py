"""The view: tables that say what has become of each note, and everything that writes to them.

The journal is the record, and the view is disposable: another layout, or other terms, take a new `FORMAT`. On disk it
holds the journal alone (`catch_up`), for all worktrees. What only one of them sees is laid over a copy in memory: its
shared files (`lay_shared_over`) and the notes of its neighbours (`lay_neighbours_over`).
"""

import hashlib
import json
import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from operator import attrgetter
from pathlib import Path, PurePosixPath
from typing import Any

import apsw

from ...vaults.errors import DamagedIndexError
from ...vaults.journal.chain import Head
from ...vaults.journal.forgotten import Forgotten, ForgottenWords, without_forgotten
from ...vaults.journal.location import checkout_of
from ...vaults.journal.store import Entry, Journal, Record, Tombstone
from ...vaults.roots import holds_home
from ..git.repositories import is_outside, respell
from ..perimeter.injection import injection_lines
from ..receipts.verdicts import DISPUTED
from ..text.terms import terms
from .records import (
    LESSON,
    NOTE_KINDS,
    USE_KINDS,
    VALIDATIONS_NEEDED,
    Change,
    Citation,
    Marking,
    Memory,
    Observation,
    Renewal,
    SeenRuling,
    SeenStatement,
    Sighting,
    Validation,
)
from .texts import assignment_of, sameness, similarity_of

FORMAT = 6
WITHDRAWN = "withdrawn"
"""Stands in place of the day on which a note was dropped, when its shared file was deleted."""
MOMENT_SECONDS = 900
"""Times of use are kept this coarsely. Every time zone is a multiple of it."""
_FIRST_SHARED_SEQ = 2**40
"""Memories that only a shared file has are numbered from here, past any entry of the journal."""
_SEQS_OF_A_NEIGHBOUR = 2**44
_LONGEST_SUCCESSION = 10
"""Files may replace each other in a circle."""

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
        return bool(self.seq & _FIRST_SHARED_SEQ)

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


def spelt_from_elsewhere(db: apsw.Connection, root: Path) -> list[Memory]:
    """The memories that were stored, or may have been, in another folder of the repository, as `root` spells them."""
    top = checkout_of(root)

    def from_root(citation: Citation) -> Citation:
        """One that names no folder is the top's if only there it finds its file."""
        is_tops = not os.path.lexists(root / citation.path) and os.path.lexists(top / citation.path)
        return respelt([citation], top / citation.folder if citation.folder or is_tops else root, root)[0]

    others = "SELECT seq FROM cites WHERE folder != ?1 AND (folder != '' OR ?1 != '.')"
    notes = map(note_of, db.execute(f"{SELECT} WHERE seq IN ({others})", (respell(".", root, top),)))
    return [
        note.memory.model_copy(update={"cites": tuple(map(from_root, note.cites))}) for note in notes if note.memory
    ]


def set_citations(db: apsw.Connection, source: Memory | Renewal) -> None:
    """Gives the memory with the id of `source` its citations, commit and thread. All else about it stays."""
    note = _get(db, source.id)
    if note and note.memory:
        changed = {"cites": source.cites, "commit": source.commit, "thread": source.thread}
        renewed = _new_note(note.memory.model_copy(update=changed), note.seq)
        update = "UPDATE notes SET checksum = ?, record = ?, injection = injection OR ? WHERE seq = ?"
        db.execute(update, (*_stored(renewed), renewed.injection, note.seq))
        db.execute("DELETE FROM cites WHERE seq = ?", (note.seq,))
        _add_citations(db, renewed)


def lay_shared_over(
    db: apsw.Connection, journal: Journal, shared: Mapping[str, Memory], withdrawn: Iterable[str]
) -> list[str]:
    """Adds the `shared` files' memories, and takes the `withdrawn` ones out of use.

    A file that says what the journal does is that memory, with its standing. Any other is a stranger's text. Returns
    the files that are left out as forgotten.
    """
    forgotten: dict[str, list[ForgottenWords | None]] = defaultdict(list)
    for entry in journal.read(Forgotten):
        forgotten[entry.key].append(entry.record.words)
    left_out = [name for name, memory in shared.items() if _is_forgotten(name, memory, forgotten[memory.id])]
    memories = [memory for name, memory in shared.items() if name not in left_out]
    wording, place = attrgetter("text", "kind", "key", "dream", "replaces"), attrgetter("path", "symbol", "digest")
    topics: set[str | None] = set()
    strangers: dict[str, Note] = {}
    for number, memory in enumerate(memories):
        own = _get(db, memory.id)
        if own is None or wording(own.record) != wording(memory):
            strangers[memory.id] = _new_note(memory, _FIRST_SHARED_SEQ + number)
            topics.update([own and _remove(db, own.seq), _add(db, strangers[memory.id])])
        elif list(map(place, own.cites)) != list(map(place, memory.cites)):  # as when a teammate confirmed it
            set_citations(db, memory)
        db.execute("UPDATE notes SET shared = 1, merged = '' WHERE id = ?", (memory.id,))
    for memory_id in withdrawn:
        topics.add(db.execute("UPDATE notes SET dropped = ? WHERE id = ? RETURNING topic", (WITHDRAWN, memory_id)).get)
        db.execute("UPDATE notes SET merged = '' WHERE merged = ?", (memory_id,))
    if strangers:
        _restore_marks(db, journal, strangers)
    _rank_topics(db, topics | _put_in_succession(db, memories))
    return left_out


def lay_neighbours_over(
    db: apsw.Connection, root: Path, neighbours: Mapping[Path, list[Note]]
) -> dict[tuple[Path, str], str]:
    """Adds all the notes of the projects inside `root`, and those of outer ones that cite its files or nothing.

    An id may be in several, as with lessons on the same runner. Such a note gets another id here, which is returned
    under its folder and its own id.
    """
    top, wanted = checkout_of(root), []
    seen = {(top, name) for (name,) in db.execute("SELECT id FROM notes")}
    for number, (folder, notes) in enumerate(neighbours.items(), 1):
        home, checkout = respell(".", folder, root), checkout_of(folder)
        for note in notes:
            cites = respelt(note.cites, folder, root)
            is_general = not cites and note.kind not in (LESSON, "observation") and not holds_home(folder)
            applies = (
                not is_outside(home) or is_general or any(one.is_own and not is_outside(one.path) for one in cites)
            )
            if applies and (checkout, note.id) not in seen:  # the folders of one checkout share its journal
                seen.add((checkout, note.id))
                moved = replace(note, seq=number * _SEQS_OF_A_NEIGHBOUR + note.seq, home=home)
                wanted.append((folder, moved if checkout == top else _kept_apart(moved), cites))
    uses = Counter(name for _, name in seen)
    other_ids = {
        (folder, note.id): _id_from(note.id[0], f"{note.home} {note.id}")
        for folder, note, _ in wanted
        if uses[note.id] > 1
    }
    for folder, note, cites in wanted:
        name, superseded, merged = (
            other_ids.get((folder, old), old) for old in (note.id, note.superseded, note.merged)
        )
        record = note.record.model_copy(update={"id": name} | ({"cites": cites} if cites else {}))
        _add(db, replace(note, record=record, superseded=superseded, merged=merged))
    return other_ids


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
                topics.add(_add(db, _new_note(record, entry.seq)))
            case SeenStatement():
                made = {"id": _id_from("o", f"{entry.seq} {entry.time}"), "actor": entry.actor, "time": entry.time}
                observation = Observation.model_validate({**dict(record), **made, "source": record.KIND})
                topics.add(_add(db, _new_note(observation, entry.seq)))
            case SeenRuling():
                disputed = record.admission.verdict in DISPUTED
                db.execute("UPDATE notes SET disputed = ? WHERE seq = ?", (disputed, record.claim))
            case Renewal():
                set_citations(db, record)
            case Sighting():
                db.execute("UPDATE notes SET seen = ?, seen_seq = ? WHERE id = ?", (entry.time, entry.seq, record.id))
            case Marking():
                for change in record.changes:
                    _set_mark(db, change, record.day)
            case Tombstone():
                topics.update(_remove(db, seq) for seq in record.erased)
    db.executemany("INSERT OR REPLACE INTO used VALUES (?, ?)", moments.items())
    _rank_topics(db, topics)


def _new_note(record: Memory | Observation, seq: int) -> Note:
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


def _id_from(letter: str, origin: str) -> str:
    return letter + hashlib.sha256(origin.encode()).hexdigest()[:10]


def _get(db: apsw.Connection, note_id: str) -> Note | None:
    row = db.execute(f"{SELECT} WHERE id = ?", (note_id,)).fetchone()
    return note_of(row) if row else None


def _stored(note: Note) -> tuple[int, str]:
    record = note.record.model_dump_json()
    return zlib.crc32(record.encode()), record


def _add(db: apsw.Connection, note: Note) -> str | None:
    """Adds a note to the tables, and returns its topic."""
    db.execute(_INSERT, (*_stored(note), *attrgetter(*_WRITTEN)(note)))
    db.execute("INSERT INTO search (rowid, terms) VALUES (?, ?)", (note.seq, note.terms))
    _add_citations(db, note)
    return note.topic


def _add_citations(db: apsw.Connection, note: Note) -> None:
    rows = [(note.seq, each.path, each.first % 2**32, each.folder) for each in note.cites]
    db.executemany("INSERT INTO cites VALUES (?, ?, ?, ?)", rows)


def _remove(db: apsw.Connection, seq: int) -> str | None:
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


def _set_mark(db: apsw.Connection, change: Change, day: str) -> None:
    """Sets a mark on a note, or takes it off."""
    value: str | bool = change.on
    if change.mark == "dropped":
        value = day if change.on else ""
    elif change.mark == "merged":
        same = "SELECT sameness FROM notes WHERE id = ?"
        present = change.on and db.execute(f"SELECT ({same}) = ({same})", (change.id, change.into)).get
        value = change.into if present else ""
    db.execute(f"UPDATE notes SET {change.mark} = ? WHERE id = ?", (value, change.id))


def _rank_topics(db: apsw.Connection, topics: Iterable[str | None]) -> None:
    """Leaves the newest note of each topic live. A stranger's file unseats no invariant that is not shared."""
    ranked = """SELECT seq, lead(id, 1, '') OVER in_order AS newer, lead(seq, 1, 0) OVER in_order AS newer_seq
        FROM notes WHERE topic IN (SELECT value FROM json_each(?1)) AND dropped != ?2
        WINDOW in_order AS (PARTITION BY topic ORDER BY time, seq)"""
    successor = "iif(invariant AND NOT shared AND newer_seq >= ?3, '', newer)"
    update = f"UPDATE notes SET superseded = {successor} FROM ({ranked}) AS ranked WHERE notes.seq = ranked.seq"
    names = json.dumps(list(filter(None, topics)))
    db.execute(f"{update} AND superseded != {successor}", (names, WITHDRAWN, _FIRST_SHARED_SEQ))


def _is_forgotten(file_name: str, memory: Memory, forgotten: list[ForgottenWords | None]) -> bool:
    """A name that a person chose may be used again, for other words."""
    if memory.id in file_name:
        return bool(forgotten)
    return any(words is None or without_forgotten(memory.text, [words]) != memory.text for words in forgotten)


def _put_in_succession(db: apsw.Connection, memories: list[Memory]) -> set[str | None]:
    """Makes each file that replaces a memory come after it on one topic, whatever their dates. Returns the topics."""
    pairs = [(each.id, each.replaces) for each in memories if each.replaces not in ("", each.id)]
    of_pair = """SELECT new.topic, old.topic, new.time <= old.time FROM notes new, notes old
        WHERE new.id = ? AND old.id = ? AND new.dream = old.dream"""
    topics: set[str | None] = set()
    for _ in range(_LONGEST_SUCCESSION):
        settled = True
        for new, old in pairs:
            rows: list[Any] = db.execute(of_pair, (new, old)).fetchall()
            for new_topic, old_topic, is_early in rows:
                if new_topic != old_topic or is_early:
                    settled = False
                    topics.update((new_topic, old_topic))
                    db.execute("UPDATE notes SET topic = ? WHERE topic = ?", (old_topic, new_topic))
                    earlier = "min(time, (SELECT time FROM notes WHERE id = ?) - 0.001)"
                    db.execute(f"UPDATE notes SET time = {earlier} WHERE id = ?", (new, old))
        if settled:
            break
    return topics


def _restore_marks(db: apsw.Connection, journal: Journal, strangers: dict[str, Note]) -> None:
    """Sets the nights' marks. A promotion holds only for the words that were validated here, not for an edited file."""
    validations = Counter((entry.key, entry.record.words) for entry in journal.read(Validation))
    for entry in journal.read(Marking):
        for change in entry.record.changes:
            if change.id in strangers and change.mark != "merged":
                earned = validations[change.id, strangers[change.id].sameness] >= VALIDATIONS_NEEDED
                if change.mark != "invariant" or earned:
                    _set_mark(db, change, entry.record.day)


def _kept_apart(note: Note) -> Note:
    """A note of another repository, which neither supersedes nor contradicts those of any but its own."""
    topic, shape, statement = (each and f"{each} {note.home}" for each in (note.topic, note.shape, note.statement))
    return replace(note, topic=topic, shape=shape, statement=statement)
