"""A repository's journal: append-only and hash-chained, with payloads that can be erased.

The chain shows accidents and careless edits. Someone who can rewrite both the database and the head file can forge it.
Nothing is appended over a lost tail. Damage further back stops no write: each entry vouches for itself, so a recovery
keeps those that came after it.
"""

import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

import apsw
from pydantic import BaseModel, ConfigDict, ValidationError

from ..database import connect
from ..errors import RefusedError
from ..state import taking_turns
from . import chain
from .chain import Head, Row
from .location import find_folder, make_folder
from .recovery import Recovery, drop_draft, rebuild

_WAIT_SECONDS = 60.0
_FILE, _HEAD, _LOCK = "journal.db", "head", "lock"
_REMEDY = "`ridgeline journal recover` keeps every entry that is intact"
_FAULTS_NAMED = 5
_NO_LIMIT = -1


class DamagedJournalError(RefusedError):
    """The journal fails its own checks. The message names the remedy."""

    def __init__(self, fault: str) -> None:
        super().__init__(f"the journal is damaged: {fault}; {_REMEDY}")
        self.fault = fault


class Record(BaseModel):
    """A payload. Each subclass names its `KIND`; a field that is added later needs a default."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    KIND: ClassVar[str]
    TEXT: ClassVar[tuple[str, ...] | None] = None
    """The fields in which `forget` looks for a memory's words, at any depth. If a kind does not say, or its module is
    not loaded, an entry is erased when any of its fields quotes them."""
    ON_FORGET: ClassVar[Literal["erase", "blank", "keep"]] = "erase"
    """What becomes of an entry that has them. `blank` stores it again without them, under a new number."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "KIND" in vars(cls) and (cls.TEXT is not None or cls.ON_FORGET != "erase"):
            DESCRIBED_KINDS.setdefault(cls.KIND, cls)


DESCRIBED_KINDS: dict[str, type[Record]] = {}
"""The loaded kinds that say what `forget` does with them."""


class Tombstone(Record):
    """The record that some entries were erased on purpose."""

    KIND = chain.TOMBSTONE
    ON_FORGET = "keep"

    erased: list[int]
    reason: str = ""


class Lost(Record):
    """What a recovery puts, erased, in place of an entry of which not even the kind is known."""

    KIND = chain.LOST


R = TypeVar("R", bound=Record)
R_co = TypeVar("R_co", bound=Record, covariant=True)


@dataclass(frozen=True, slots=True)
class Entry(Generic[R_co]):
    """A record as the journal holds it: with its number, its author and its time."""

    seq: int
    """From 1, without gaps. It never changes, not even in a recovery."""
    key: str
    actor: str
    time: float
    hash: str
    record: R_co


class RawEntry(NamedTuple):
    """An entry of any kind, whose record is left as JSON."""

    seq: int
    kind: str
    key: str
    actor: str
    time: float
    body: bytes

    @property
    def fields(self) -> dict[str, Any]:
        """Its record's fields."""
        return json.loads(self.body)


class Journal:
    """Appends, reads, erases and verifies the entries of one repository.

    Safe across threads and processes. Reading creates nothing, and no file stays open between calls.

    SQLite keeps a rollback journal here and no WAL: an erased payload then lingers in no file, and a read-only state
    folder can still be read.
    """

    def __init__(
        self, home: Path, root: Path, clock: Callable[[], float] = time.time, *, folder: Path | None = None
    ) -> None:
        """With a `folder`, it is the journal there, and not the one that `root` uses."""
        self._given_folder = folder
        self.clock = clock
        self.root = root
        self.home = home
        self._writing = threading.local()
        self._known_damage: tuple[str, int] | None = None  # the fault, and the inode of the file that had it

    def close(self) -> None:
        """Forgets the damage that was seen; the next check finds it again."""
        self._known_damage = None

    @property
    def folder(self) -> Path | None:
        """The journal's folder, or None until the first write. What is derived from it may be kept there too."""
        return self._given_folder or find_folder(self.home, self.root)

    @contextmanager
    def transaction(self, wait: float = _WAIT_SECONDS) -> Iterator[None]:
        """Groups writes.

        All that this thread appends and erases in the block lands, or nothing does. Its reads see its own writes,
        nobody else writes meanwhile, and other readers go on. Blocks may nest.
        """
        if db := self._current_writer():
            with db:
                yield
            return
        with self._locked(wait) as folder, _connection(folder, write=True, wait=wait) as db:
            head = chain.read_head(folder / _HEAD)
            with db:
                if _format_of(db) == 0:
                    db.execute(chain.TABLES)
                if fault := chain.tail_fault(db, head):
                    raise DamagedJournalError(fault)
                self._writing.db = db
                try:
                    yield
                finally:
                    self._writing.db = None
            if (last := chain.tip(db)) != head:
                with suppress(OSError):  # the entries have landed, and the head may lag
                    chain.write_head(folder / _HEAD, last)

    def append(self, record: R, actor: str, *, key: str = "", time: float | None = None) -> Entry[R]:
        """Adds a record at the end of the journal.

        `key` is for lookups. Like `actor` it outlives an erasure, so it must hold none of the words.
        `time` is for a record that was made earlier, and has waited.
        """
        body = os.urandom(chain.SALT_BYTES) + record.model_dump_json().encode()
        with self.transaction():
            micros = round((self.clock() if time is None else time) * 1e6)
            row = chain.link(self._writing.db, record.KIND, key, actor, micros, body)
        return _entry(row, record)

    def erase(self, seqs: Iterable[int], actor: str, reason: str = "") -> list[int]:
        """Overwrites the payloads and appends one tombstone. Returns those of `seqs` that were there to erase."""
        with self.transaction():
            db, erased = self._writing.db, []
            drop_draft(Path(db.filename))
            for seq in sorted(set(seqs)):
                db.execute(
                    "UPDATE entries SET erased = 1 WHERE seq = ? AND NOT erased AND kind != ?", (seq, Tombstone.KIND)
                )
                if db.changes():
                    db.execute("UPDATE payloads SET body = zeroblob(length(body)) WHERE seq = ?", (seq,))
                    erased.append(seq)
            if erased:
                self.append(Tombstone(erased=erased, reason=reason), actor)
        return erased

    def read(self, *kinds: type[R], since: int = 0, key: str | None = None, last: int | None = None) -> list[Entry[R]]:
        """The entries of these kinds after number `since`, oldest first; with `last`, only that many of the newest.

        Erased entries are left out (read `Tombstone` to learn of them). So are altered ones, and `damage` then says so.
        """
        names = [kind.KIND for kind in kinds]
        where = f"kind IN ({', '.join('?' * len(names))}) AND erased = 0 AND seq > ?"
        values: list[str | int] = [*names, since]
        if key is not None:
            where += " AND key = ? AND key != ''"
            values.append(key)
        values.append(_NO_LIMIT if last is None else last)
        return self._select(kinds, f"{where} ORDER BY seq DESC LIMIT ?", values)[::-1]

    def read_all(self) -> list[RawEntry]:
        """Every sound entry that is not erased, whatever its kind, oldest first."""
        with self._reading() as db:
            rows = map(Row._make, db.execute(f"{chain.ROWS} WHERE erased = 0 ORDER BY seq")) if db else ()
            return [
                RawEntry(row.seq, row.kind, row.key, row.actor, row.micros / 1e6, row.body[chain.SALT_BYTES :])
                for row in rows
                if row.header_is_sound() and row.body_is_sound()
            ]

    def get(self, kind: type[R], seq: int) -> Entry[R] | None:
        """The entry with this number. None if it is missing, erased, altered or of another kind."""
        if not 0 < seq < 2**63:
            return None
        return next(iter(self._select([kind], "seq = ? AND kind = ? AND erased = 0", [seq, kind.KIND])), None)

    def count(self, kind: type[Record]) -> int:
        """How many entries of this kind there are, without the erased ones."""
        with self._reading() as db:
            sql = "SELECT count(*) FROM entries WHERE kind = ? AND erased = 0"
            return db.execute(sql, (kind.KIND,)).get if db else 0

    def has_entry_at(self, kind: type[Record], time: float) -> bool:
        """Whether an entry of this kind, erased or not, was made in that very microsecond."""
        with self._reading() as db:
            sql = "SELECT 1 FROM entries WHERE kind = ? AND micros = ?"
            return bool(db and db.execute(sql, (kind.KIND, round(time * 1e6))).get)

    def erased_keys(self, kind: type[Record], since: int = 0) -> set[str]:
        """The keys of erased entries, which an import or an undo must not bring back."""
        with self._reading() as db:
            sql = "SELECT key FROM entries WHERE kind = ? AND erased = 1 AND key != '' AND seq > ?"
            return {str(key) for (key,) in db.execute(sql, (kind.KIND, since))} if db else set()

    def head(self) -> Head:
        """The last entry. It moves with every append and every erasure, so it tells a cache when to catch up."""
        with self._reading() as db:
            return chain.tip(db) if db else Head()

    def holds(self, head: Head) -> bool:
        """Whether an earlier head is still part of the chain. It is not after a recovery, or in another journal."""
        with self._reading() as db:
            return not chain.tail_fault(db, head)

    def damage(self) -> str:
        """Describes the damage that is known without a full check. Empty if there is none.

        That is a lost tail, an unreadable file, or what a read or `verify` came across.
        """
        try:
            if self._known_damage and self._known_damage[1] == self._inode():
                raise DamagedJournalError(self._known_damage[0])
            head = self._head_on_file()
            with self._reading() as db:
                if fault := chain.tail_fault(db, head):
                    raise DamagedJournalError(fault)
        except (RefusedError, OSError) as error:
            return str(error)
        return ""

    def verify(self, after: Entry[Record] | None = None) -> str:
        """Recomputes the whole chain, or what follows an entry. Empty if it is sound; else one line that names the
        entries at fault and the remedy."""
        start = Head(after.seq, after.hash) if after else Head()
        if after is None:
            self._known_damage = None
        try:
            with self._reading() as db:
                found = chain.faults(chain.rows_after(db, start.seq), start) if db else []
                if db and not (found or after):
                    found = chain.file_faults(db)
        except DamagedJournalError as error:
            self._record_damage(error.fault)
        except (RefusedError, OSError) as error:
            return str(error)
        else:
            if found:
                self._record_damage(_summary(found))
        return self.damage()

    def recover(self) -> Recovery:
        """Rebuilds the chain from the intact entries. The damaged file is kept; see `damaged_copies`."""
        with self._locked(_WAIT_SECONDS) as folder:
            with suppress(DamagedJournalError):
                self.head()  # refuses a newer format, and rolls back what a killed writer left
            recovery = rebuild(folder / _FILE, folder / _HEAD, round(self.clock() * 1e6))
        self._known_damage = None
        return recovery

    def damaged_copies(self) -> list[Path]:
        """What recoveries have set aside. `forget` reaches only into their sound parts."""
        return sorted(folder.glob("damaged-*.db")) if (folder := self.folder) else []

    def _select(self, kinds: Iterable[type[R]], where: str, values: list[Any]) -> list[Entry[R]]:
        with self._reading() as db:
            rows = list(map(Row._make, db.execute(f"{chain.ROWS} WHERE {where}", values))) if db else []
        models, entries = {kind.KIND: kind for kind in kinds}, []
        for row in rows:
            if not (row.header_is_sound() and row.body_is_sound()):
                self._record_damage(f"entry {row.seq} was altered")
                continue
            try:
                entries.append(_entry(row, models[row.kind].model_validate_json(row.body[chain.SALT_BYTES :])))
            except ValidationError as error:
                raise RefusedError(f"journal entry {row.seq} is from a newer Ridgeline; upgrade this one") from error
        return entries

    def _record_damage(self, fault: str) -> None:
        self._known_damage = fault, self._inode()

    def _inode(self) -> int:
        """Identifies the file, which a recovery in any process replaces."""
        folder = self.folder
        return (folder / _FILE).stat().st_ino if folder and os.path.exists(folder / _FILE) else 0

    def _head_on_file(self) -> Head | None:
        return chain.read_head(folder / _HEAD) if (folder := self.folder) else Head()

    def _current_writer(self) -> apsw.Connection | None:
        return getattr(self._writing, "db", None)

    @contextmanager
    def _locked(self, wait: float) -> Iterator[Path]:
        folder = self._given_folder or make_folder(self.home, self.root)
        with taking_turns(folder / _LOCK, "writing the journal", wait):
            yield folder

    @contextmanager
    def _reading(self) -> Iterator[apsw.Connection | None]:
        if db := self._current_writer():
            yield db
        elif (folder := self.folder) and os.path.exists(folder / _FILE):
            with _connection(folder, write=False, wait=_WAIT_SECONDS) as db, db:
                yield db if _format_of(db) else None
        else:
            yield None


@contextmanager
def _connection(folder: Path, *, write: bool, wait: float) -> Iterator[apsw.Connection]:
    """Opens the database, and turns its errors into refusals.

    A reader opens for writing too where it may, since it has to roll back what a killed writer left.
    """
    try:
        with closing(connect(folder / _FILE, "rwc" if write else "rw", wait)) as db:
            if write:
                db.execute(chain.WRITING).fetchall()
            yield db
    except (apsw.Error, *chain.UNREADABLE) as error:
        raise _refusal(folder / _FILE, error) from error


def _refusal(file: Path, error: Exception) -> RefusedError:
    """The error to show for one of SQLite's.

    On a full disk SQLite rolls back by itself, and ending the transaction then raises an error of its own.
    """
    while isinstance(error, apsw.SQLError) and isinstance(error.__context__, apsw.Error):
        error = error.__context__
    if isinstance(error, chain.UNREADABLE):
        return DamagedJournalError(f"{file} cannot be read ({error})")
    if isinstance(error, apsw.BusyError):
        return RefusedError("another process holds the journal and does not let go; stop it, or try again")
    return RefusedError(f"cannot use {file} ({error}); check permissions and free space")


def _format_of(db: apsw.Connection) -> int:
    """The file's format number, or 0 while it is empty. Refuses a newer or an altered one."""
    found = db.pragma("user_version")
    if found and (found ^ chain.FORMAT).bit_count() == 1:
        raise DamagedJournalError("its format number was altered")
    if found > chain.FORMAT:
        raise RefusedError(f"{db.filename} has format {found}, from a newer Ridgeline; upgrade this one")
    return found


def _summary(faults: list[str]) -> str:
    text = ", ".join(faults[:_FAULTS_NAMED])
    if len(faults) > _FAULTS_NAMED:
        text += f", and {len(faults) - _FAULTS_NAMED:,} more"
    return text


def _entry(row: Row, record: R) -> Entry[R]:
    return Entry(row.seq, row.key, row.actor, row.micros / 1e6, row.hash.hex(), record)
