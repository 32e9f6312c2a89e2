"""What the user chose for a project: its attached vaults, and whether its past conversations are searched.

These are never rebuilt. They are kept under the project's path, as its accepted seals and its hooks' switch are, and
`follow_move` takes them all along when that changes.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import apsw
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from .database import connect
from .errors import BadInputError, RefusedError
from .journal.forgotten import Forgotten, ForgottenWords
from .journal.location import find_folder, last_place, make_folder, migrate_origin, note_place
from .journal.store import Journal
from .roots import key_of, top_level
from .state import load_model, private_folder, save_model, taking_turns
from .switches import switch_file

HISTORY, CONVERSATIONS = "history", "conversations"
"""The vaults of commit messages and of past conversations."""
_CHOICES = "conversation-vaults"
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


class ConversationVault(BaseModel):
    """Whether past conversations are searched, where their transcripts are, and what must stay out of the index."""

    model_config = ConfigDict(defer_build=True)

    format: int = Field(default=1, le=1)
    attached: bool = False
    user_home: str = ""
    environment: dict[str, str] = Field(default_factory=dict)
    salt: str = Field(default_factory=lambda: os.urandom(16).hex())
    forgotten: list[ForgottenWords] = Field(default_factory=list)
    """Those from before the journal kept them. They outlast `vault remove`."""


def registry_file(home: Path) -> Path:
    """The database that lists every project's attached vaults."""
    return home / "registry.db"


def attachments(home: Path, project: Path) -> list[Attachment]:
    """The vaults attached to `project`, by name."""
    follow_move(home, project)
    if not os.path.exists(registry_file(home)):
        return []
    with _transaction(home, write=False) as db:
        return _read_attachments(db, project) if db.pragma("user_version") else []


def attach(home: Path, project: Path, vault: Attachment) -> None:
    """Attaches a vault to `project`. Attaching a folder again under its name only changes whether it is a dream."""
    key, folder = os.fsencode(project), os.fsencode(vault.folder)
    with _transaction(home, write=True) as db:
        require_no_clash(_read_attachments(db, project), vault)
        db.execute("INSERT OR REPLACE INTO attached VALUES (?, ?, ?, ?)", (key, vault.name, folder, vault.dream))
    prepare_for_moves(home, project)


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


def prepare_for_moves(home: Path, project: Path) -> None:
    """Lets a repository be known again after a move. That takes a journal, whose name it carries."""
    if top_level(project):
        with suppress(OSError, RefusedError):
            make_folder(home, project)


def follow_move(home: Path, project: Path) -> None:
    """Brings along what the user chose for a project whose repository has been moved or renamed.

    A copy gets nothing while its original is there. If something else lies at the old path, that keeps them too.
    """
    with suppress(OSError, RefusedError):  # it is tried again the next time
        journal = find_folder(home, project)
        if journal is None:
            return
        migrate_origin(home, project, journal)
        before = last_place(journal, project)
        if before == project:
            return
        if before is not None:
            if before.is_dir() and find_folder(home, before) == journal:
                return
            _bring_vaults(home, before, project)
            for old, new in zip(_kept_by_path(home, before), _kept_by_path(home, project), strict=True):
                if old.exists() and not new.exists():
                    bring = os.rename if not before.exists() else shutil.copytree if old.is_dir() else shutil.copy
                    bring(old, new)
        note_place(journal, project)


def choice_file(home: Path, root: Path) -> Path:
    """The file that holds a project's choice. There is none until the vault is first added."""
    return home / _CHOICES / f"{key_of(root)}.json"


def load_choice(home: Path, root: Path) -> ConversationVault | None:
    """The project's choice, if it ever made one."""
    file = choice_file(home, root)
    try:
        return ConversationVault.model_validate_json(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValidationError as error:
        raise RefusedError(f"{file} is damaged or from a newer Ridgeline; upgrade, or move it away") from error


def forgotten_in(journal: Journal, since: float = 0) -> list[ForgottenWords]:
    """What was forgotten in a repository from that time on. Whatever stores a transcript's words must leave it out.

    The first release left the journal's marks empty, and kept the words' digests with the choice of conversations.
    """
    marks = [entry.record for entry in journal.read(Forgotten) if entry.time >= since]
    found = [mark.words for mark in marks if mark.words]
    if len(found) < len(marks) and (choice := load_model(choice_file(journal.home, journal.root), ConversationVault)):
        found += [each.model_copy(update={"salt": choice.salt}) for each in choice.forgotten]
    return found


def is_attached(home: Path, root: Path) -> bool:
    """Whether the project's conversations are searched."""
    choice = load_choice(home, root)
    return choice is not None and choice.attached


@contextmanager
def changing_choice(home: Path, root: Path) -> Iterator[ConversationVault]:
    """Yields the project's choice, and saves it when the block ends."""
    with taking_turns(private_folder(home, _CHOICES) / "choices.lock", "changing the vault of conversations"):
        choice = load_choice(home, root) or ConversationVault()
        yield choice
        save_model(choice_file(home, root), choice)
    prepare_for_moves(home, root)


def _read_attachments(db: apsw.Connection, project: Path) -> list[Attachment]:
    rows = db.execute("SELECT name, folder, dream FROM attached WHERE project = ?", (os.fsencode(project),))
    return sorted(Attachment(name, Path(os.fsdecode(folder)), bool(dream)) for name, folder, dream in rows)


def _kept_by_path(home: Path, project: Path) -> list[Path]:
    """The choice of the conversations vault, the accepted seals, and the hooks' off switch."""
    return [choice_file(home, project), home / "seals" / key_of(project), switch_file(home, project)]


def _bring_vaults(home: Path, before: Path, project: Path) -> None:
    """A vault that lay in the project, or moved along beside it, is attached at its new place."""
    if not os.path.exists(registry_file(home)):
        return
    with _transaction(home, write=True) as db:
        for name, folder, dream in _read_attachments(db, before):
            on_one_drive = folder.drive == before.drive
            along = Path(os.path.normpath(project / os.path.relpath(folder, before))) if on_one_drive else folder
            has_moved = folder.is_relative_to(before) or (along.is_dir() and not folder.exists())
            row = os.fsencode(project), name, os.fsencode(along if has_moved else folder), dream
            db.execute("INSERT OR IGNORE INTO attached VALUES (?, ?, ?, ?)", row)
        if not before.exists():
            db.execute("DELETE FROM attached WHERE project = ?", (os.fsencode(before),))


@contextmanager
def _transaction(home: Path, *, write: bool) -> Iterator[apsw.Connection]:
    """One transaction. The file keeps a rollback journal, which unlike a WAL can be read in a read-only folder."""
    file = registry_file(home)
    try:
        if write:
            private_folder(home)
        with closing(connect(file, "rwc" if write else "rw")) as db, db:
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
