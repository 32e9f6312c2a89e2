"""The journal's format: its tables, its hashes, the head kept beside it, and the walk that checks them all."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import apsw

from ..state import write_atomically

FORMAT = 1
"""A number that is one bit away is taken for damage, so a later format skips 3, 5, 9 and so on."""
PAGE_BYTES = 4096
TOMBSTONE, LOST = "tombstone", "lost"
SALT_BYTES = 16
_WRITE_VERSION_AT = 18
"""With a higher number in this byte, SQLite reads the file and refuses to write it."""

# A payload is only ever appended, or overwritten with as many zeros. SQLite then never moves it between pages,
# which could leave a stale copy behind.
TABLES = f"""
PRAGMA user_version = {FORMAT};
CREATE TABLE entries (
    seq INTEGER PRIMARY KEY, kind TEXT NOT NULL, key TEXT NOT NULL, actor TEXT NOT NULL, micros INTEGER NOT NULL,
    digest BLOB NOT NULL, previous BLOB NOT NULL, hash BLOB NOT NULL, erased INTEGER NOT NULL
);
CREATE TABLE payloads (seq INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE INDEX by_kind ON entries (kind, erased);
CREATE INDEX by_key ON entries (kind, erased, key) WHERE key != '';
"""
WRITING = f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA synchronous = EXTRA; PRAGMA cache_spill = OFF"
ROWS = "SELECT entries.*, body FROM entries LEFT JOIN payloads USING (seq)"
UNREADABLE = (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, apsw.TooBigError, UnicodeDecodeError)


class Head(NamedTuple):
    """The number and hash of a chain's last entry."""

    seq: int = 0
    hash: str = "0" * 64


class Row(NamedTuple):
    """One entry as it is stored: its header, then its payload."""

    seq: int
    kind: str
    key: str
    actor: str
    micros: int
    digest: bytes
    """Of `body`."""
    previous: bytes
    hash: bytes
    erased: int
    body: Any
    """A random salt, then JSON. With the salt gone, the digest cannot confirm a guess at the words."""

    def expected_hash(self) -> bytes:
        """The hash that this header should have. It covers the hash before it, which makes the chain."""
        header = json.dumps([self.seq, self.kind, self.key, self.actor, self.micros]).encode()
        return hashlib.sha256(self.previous + self.digest + header).digest()

    def header_is_sound(self) -> bool:
        """Whether the header matches its hash."""
        try:
            return self.hash == self.expected_hash()
        except TypeError:
            return False

    def body_is_sound(self) -> bool:
        """Whether the payload matches its digest."""
        return isinstance(self.body, bytes) and hashlib.sha256(self.body).digest() == self.digest


def tip(db: apsw.Connection) -> Head:
    """The head of the chain as the database has it."""
    last = db.execute("SELECT seq, lower(hex(hash)) FROM entries ORDER BY seq DESC LIMIT 1").fetchone()
    return Head(*last) if last else Head()


def link(db: apsw.Connection, kind: str, key: str, actor: str, micros: int, body: bytes) -> Row:
    """Adds an entry at the end of the chain."""
    last = tip(db)
    digest = hashlib.sha256(body).digest()
    row = Row(last.seq + 1, kind, key, actor, micros, digest, bytes.fromhex(last.hash), b"", 0, body)
    return insert(db, row)


def insert(db: apsw.Connection, row: Row) -> Row:
    """Stores a row with its hash filled in, and returns it."""
    row = row._replace(hash=row.expected_hash())
    db.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row[:-1])
    db.execute("INSERT INTO payloads VALUES (?, ?)", (row.seq, row.body))
    return row


def read_head(file: Path) -> Head | None:
    """Reads the head file. None if the file is damaged. A missing one is the head of an empty journal."""
    try:
        found = re.fullmatch(rb"(\d{1,15}) ([0-9a-f]{64})\s*", file.read_bytes())
    except FileNotFoundError:
        return Head()
    return Head(int(found[1]), found[2].decode()) if found else None


def write_head(file: Path, head: Head) -> None:
    """Records the head outside the database, so that a lost tail is noticed."""
    write_atomically(file, f"{head.seq} {head.hash}\n".encode())


def tail_fault(db: apsw.Connection | None, head: Head | None) -> str:
    """What is wrong with the end of the chain, or nothing.

    The head file may lag, since it is written after the commit. It may never lead or differ.
    """
    if head is None:
        return "its head file was altered"
    last = tip(db).seq if db else 0
    if last < head.seq:
        return _removed(last + 1, head.seq)
    if db and head.seq:
        stored = db.execute("SELECT lower(hex(hash)) FROM entries WHERE seq = ?", (head.seq,)).get
        if stored != head.hash:
            return f"entry {head.seq} is not the one that its head file names"
    return ""


def faults(rows: Iterable[Row], after: Head) -> list[str]:
    """What is wrong with `rows`, which are in order and follow `after`."""
    found: dict[int, str] = {}
    unexplained: set[int] = set()
    broken: list[Row] = []
    before_seq, before_hash = after.seq, bytes.fromhex(after.hash)
    hashes = {before_hash: before_seq}
    for row in rows:
        hashes[row.hash] = row.seq
        if row.seq > before_seq + 1:
            found[before_seq + 1] = _removed(before_seq + 1, row.seq - 1)
        if not row.header_is_sound():
            broken.append(row)
        elif row.seq == before_seq + 1 and row.previous != before_hash and not _last_is(broken, before_seq):
            found[before_seq] = f"entry {before_seq} was altered"
        if row.erased:
            unexplained.add(row.seq)
        elif not row.body_is_sound():
            found[row.seq] = f"entry {row.seq} was altered"
        elif row.kind == TOMBSTONE:
            unexplained.difference_update(erased_by(row))
        before_seq, before_hash = row.seq, row.hash
    found |= {seq: f"entry {seq} was erased without a tombstone" for seq in unexplained}
    found |= {row.seq: _moved_or_altered(row, hashes) for row in broken}
    return [found[seq] for seq in sorted(found)]


def file_faults(db: apsw.Connection) -> list[str]:
    """Faults in the database file that a walk along the chain does not meet."""
    if db.read("main", 0, _WRITE_VERSION_AT, 1)[1] != b"\1":
        return ["its file's header was altered"]
    return [] if db.execute("PRAGMA integrity_check(1)").get == "ok" else ["its lookup tables do not match its entries"]


def erased_by(tombstone: Row) -> list[int]:
    """The numbers of the entries that a tombstone says were erased."""
    return json.loads(tombstone.body[SALT_BYTES:])["erased"]


def rows_after(db: apsw.Connection, seq: int) -> Iterator[Row]:
    """The rows that follow entry `seq`, in order."""
    return map(Row._make, db.execute(f"{ROWS} WHERE seq > ? ORDER BY seq", (seq,)))


def _last_is(rows: list[Row], seq: int) -> bool:
    return bool(rows) and rows[-1].seq == seq


def _moved_or_altered(row: Row, hashes: dict[bytes, int]) -> str:
    """Describes a broken header. An entry that is sound under another number was moved."""
    for seq in (hashes.get(row.previous, -1) + 1, *range(row.seq - 8, row.seq + 9)):
        if row._replace(seq=seq).header_is_sound():
            return f"entry {seq} was reordered: it stands at {row.seq}"
    return f"entry {row.seq} was altered"


def _removed(first: int, last: int) -> str:
    return f"entry {first} was removed" if first == last else f"entries {first} to {last} were removed"
