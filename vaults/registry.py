"""Which vaults are attached to which project. These are the user's choices, so the file is never rebuilt."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import apsw

from .errors import BadInputError, RefusedError
from .state import BUSY_MILLISECONDS, private_folder

FORMAT = 1
_TABLES = """
CREATE TABLE attached (
    project BLOB NOT NULL, name TEXT NOT NULL, folder BLOB NOT NULL, dream INTEGER NOT NULL, PRIMARY KEY (project, name)
) WITHOUT ROWID
"""


class Attachment(NamedTuple):
    """A folder that is searched with a project, under a name. All of a dream vault is unverified."""

    name: str
    folder: Path
    dream: bool = False


def registry_file(home: Path) -> Path:
    """The database that lists every project's attached vaults."""
    return home / "registry.db"


def attachments(home: Path, project: Path) -> list[Attachment]:
    """The vaults attached to `project`, by name."""
    if not os.path.exists(registry_file(home)):
        return []
    with _transaction(home, write=False) as db:
        return _read_attachments(db, project) if db.pragma("user_version") else []


def _read_attachments(db: apsw.Connection, project: Path) -> list[Attachment]:
    rows = db.execute("SELECT name, folder, dream FROM attached WHERE project = ?", (os.fsencode(project),))
    return sorted(Attachment(name, Path(os.fsdecode(folder)), bool(dream)) for name, folder, dream in rows)


def attach(home: Path, project: Path, vault: Attachment) -> None:
    """Attaches a vault to `project`. Attaching a folder again under its name only changes whether it is a dream."""
    key, folder = os.fsencode(project), os.fsencode(vault.folder)
    with _transaction(home, write=True) as db:
        require_no_clash(_read_attachments(db, project), vault)
        db.execute("INSERT OR REPLACE INTO attached VALUES (?, ?, ?, ?)", (key, vault.name, folder, vault.dream))


def require_no_clash(attached: list[Attachment], vault: Attachment) -> None:
    """Refuses a vault whose name is in use for another folder, or whose folder has another name."""
    for name, folder, _ in attached:
        if (name == vault.name) != (folder == vault.folder):
            raise BadInputError(
                f"the vault {name} is already attached to {folder}; run `ridgeline vault remove {name}` first"
            )


def detach(home: Path, project: Path, name: str) -> None:
    """Takes a vault off `project`. Its folder is left as it is."""
    with _transaction(home, write=True) as db:
        db.execute("DELETE FROM attached WHERE project = ? AND name = ?", (os.fsencode(project), name))
        if not db.changes():
            raise BadInputError(f"no vault called {name} is attached here; `ridgeline vault list` shows those that are")


@contextmanager
def _transaction(home: Path, *, write: bool) -> Iterator[apsw.Connection]:
    """One transaction. The file keeps a rollback journal, which unlike a WAL can be read in a read-only folder."""
    file = registry_file(home)
    flags = apsw.SQLITE_OPEN_READWRITE
    if write:
        flags |= apsw.SQLITE_OPEN_CREATE
    try:
        if write:
            private_folder(home)
        with closing(apsw.Connection(str(file), flags=flags)) as db:
            db.set_busy_timeout(BUSY_MILLISECONDS)
            db.transaction_mode = "IMMEDIATE" if write else "DEFERRED"
            with db:
                found = db.pragma("user_version")
                if found > FORMAT:
                    raise RefusedError(f"{file} has format {found}, from a newer Ridgeline; upgrade this one")
                if write and found == 0:
                    db.execute(_TABLES)
                    db.pragma("user_version", FORMAT)
                yield db
    except (apsw.CorruptError, apsw.NotADBError, apsw.SQLError) as error:
        raise RefusedError(f"{file} is damaged ({error}); move it away and attach your vaults again") from error
    except (OSError, apsw.Error) as error:
        raise RefusedError(f"cannot use {file} ({error}); set RIDGELINE_HOME to a folder you can write") from error
