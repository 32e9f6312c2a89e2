"""Opens every SQLite file in the state folder, and says what counts as damage.

A *derived* database, such as an index or the view of the memories, can be made again: its format is in its file name,
and damage costs one rebuild. The journal and the registry hold what users stored, and only borrow `connect`.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

import apsw

from .errors import DamagedIndexError

BUSY_SECONDS = 30.0
"""How long a connection waits for another's lock."""
DAMAGE_ERRORS = (DamagedIndexError, apsw.CorruptError, apsw.NotADBError, apsw.SQLError, UnicodeDecodeError)
"""What a damaged database raises. Our SQL is fixed, so an SQL error means that a table is missing or malformed."""
_FLAGS = {
    "ro": apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI,
    "rw": apsw.SQLITE_OPEN_READWRITE,
    "rwc": apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE,
}

_Result = TypeVar("_Result")


def connect(file: Path | None, mode: Literal["ro", "rw", "rwc"], wait: float = BUSY_SECONDS) -> apsw.Connection:
    """Connects to a file, or with None to a new database in memory. The modes are SQLite's: only `rwc` creates.

    Deleted rows are overwritten. With `rwc`, a transaction takes the write lock at its start, where it can wait for it.
    """
    if file is None:
        db = apsw.Connection(":memory:")
    else:
        db = apsw.Connection(f"{file.as_uri()}?mode=ro" if mode == "ro" else str(file), flags=_FLAGS[mode])
    db.set_busy_timeout(round(wait * 1000))
    if mode != "ro":
        db.pragma("secure_delete", "on")
    if mode == "rwc":
        db.transaction_mode = "IMMEDIATE"
    return db


def open_derived(
    file: Path | None, tables: str, format_number: int, configure: Callable[[apsw.Connection], object] | None = None
) -> apsw.Connection:
    """Opens a derived database for writing, and runs the script `tables` if it is new. Raises one of DAMAGE_ERRORS."""
    db = connect(file, "rwc")
    try:
        # Reading the version loads the header, which turns a writable connection read-only if it is damaged.
        if not db.readonly("main") and db.pragma("user_version") and db.readonly("main"):
            raise DamagedIndexError("its header forbids writing")
        if configure:
            configure(db)
        if db.pragma("user_version") != format_number:
            with db:
                if (found := db.pragma("user_version")) == 0:
                    if file:
                        with suppress(OSError):  # its folder is private all the same
                            file.chmod(0o600)
                    db.execute(tables).fetchall()
                    db.pragma("user_version", format_number)
                elif found != format_number:  # and not just made by another process
                    raise DamagedIndexError(f"format {found} in a file named for format {format_number}")
    except BaseException:
        db.close(force=True)
        raise
    return db


def with_rebuild(work: Callable[[], _Result], discard: Callable[[], object]) -> _Result:
    """Does `work` on a derived database. If that is damaged, it is discarded and the work is done once more."""
    try:
        return work()
    except DAMAGE_ERRORS:
        discard()
    return work()


def check_integrity(db: apsw.Connection) -> None:
    """Reads the whole file, and raises DamagedIndexError if SQLite's own structures are damaged."""
    if (verdict := db.execute("PRAGMA integrity_check(1)").get) != "ok":
        raise DamagedIndexError(verdict)


def copy_database(source: apsw.Connection, target: apsw.Connection) -> None:
    """Replaces all that `target` holds with what `source` holds at this moment."""
    with target.backup("main", source, "main") as backup:
        backup.step()


def delete_database(file: Path) -> None:
    """Deletes a database, if there is one, with the files that SQLite keeps beside it."""
    for suffix in ("", "-journal", "-wal", "-shm"):
        Path(f"{file}{suffix}").unlink(missing_ok=True)


def fts_phrase(term: str) -> str:
    """`term` as text in a MATCH expression, whatever it holds."""
    return '"' + term.replace('"', '""').replace("\0", " ") + '"'
