"""Keeps records in the working tree while the state folder cannot be written, as in an agent's sandbox.

They wait in `.ridgeline/pending/`, one file each, until a process that can write the journal takes them in.
"""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from ..errors import RefusedError
from ..limits import MAX_EVENT_BYTES
from ..roots import same_place_in_worktrees
from ..state import write_atomically
from .store import Entry, Journal, Record

PENDING_FOLDER = ".ridgeline/pending"

R = TypeVar("R", bound=Record)


class _Envelope(BaseModel):
    """What a pending file holds."""

    model_config = ConfigDict(defer_build=True)

    format: int = 1
    origin: str
    key: str
    actor: str
    time: float
    record: dict


class Pending(NamedTuple, Generic[R]):
    """A record that waits, and its file. The entry has no number yet, so its `seq` is 0."""

    file: Path
    entry: Entry[R]


def has_pending(root: Path) -> bool:
    """Whether anything may be waiting. It costs one look at the disk."""
    return os.path.isdir(root / PENDING_FOLDER)


def keep_pending(root: Path, record: Record, actor: str, key: str, now: float) -> None:
    """Saves a record for the journal to take in later. Raises OSError if the tree cannot be written either."""
    folder = root / PENDING_FOLDER
    if not _is_real(folder):
        raise RefusedError(f"the state folder cannot be written, and {folder} lies behind a link; remove the link")
    folder.parent.mkdir(exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    write_atomically(folder / ".gitignore", b"*\n")
    envelope = _Envelope(origin=_origin(root), key=key, actor=actor, time=now, record=record.model_dump(mode="json"))
    name = f"{time.time_ns()}-{os.urandom(4).hex()}.{record.KIND}.json"
    write_atomically(folder / name, envelope.model_dump_json().encode())


def read_pending(root: Path, kind: type[R]) -> list[Pending[R]]:
    """The records of one kind that wait here, oldest first. A file that was made elsewhere is passed over."""
    folder = root / PENDING_FOLDER
    if not has_pending(root) or not _is_real(folder):
        return []
    found = []
    for file in sorted(folder.glob(f"*.{kind.KIND}.json")):
        with suppress(OSError, ValidationError):
            if file.is_symlink() or not file.is_file() or file.stat().st_size > MAX_EVENT_BYTES:
                continue
            envelope = _Envelope.model_validate_json(file.read_bytes())
            if envelope.format == 1 and envelope.origin == _origin(root) and 0 < envelope.time < 2**36:
                record = kind.model_validate(envelope.record)
                found.append(Pending(file, Entry(0, envelope.key, envelope.actor, envelope.time, "", record)))
    return found


def pending_files(root: Path) -> list[Path]:
    """The files of the records that wait in any worktree."""
    folders = [each / PENDING_FOLDER for each in (root, *same_place_in_worktrees(root))]
    files = (file for folder in filter(_is_real, folders) for file in folder.glob("*.json"))
    return [file for file in files if file.is_file() and not file.is_symlink()]


def remove_pending(root: Path, files: list[Path]) -> None:
    """Deletes the files that the journal has taken in, and the folders if that leaves them empty."""
    folder = root / PENDING_FOLDER
    with suppress(OSError):  # what stays is recognised the next time
        for file in files:
            file.unlink(missing_ok=True)
        if os.listdir(folder) == [".gitignore"]:
            (folder / ".gitignore").unlink()
            folder.rmdir()
            folder.parent.rmdir()


@contextmanager
def turn_to_write(journal: Journal) -> Iterator[None]:
    """Keeps other writers out for the block, where the journal can be written at all."""
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(journal.transaction())
        yield


def append_or_keep(journal: Journal, record: Record, actor: str, key: str = "") -> int:
    """Appends a record and gives its number. If the state folder cannot be written, it waits in the tree, as 0."""
    try:
        return journal.append(record, actor, key=key).seq
    except OSError:
        keep_pending(journal.root, record, actor, key, journal.clock())
        return 0


def take_in(journal: Journal, *kinds: type[R]) -> list[Entry[R]]:
    """Appends the records of these kinds that wait in any worktree. Returns those that have to wait on."""
    left: list[Entry[R]] = []
    for root in filter(has_pending, [journal.root, *same_place_in_worktrees(journal.root)]):
        waiting = [each for kind in kinds for each in read_pending(root, kind)]
        if not waiting:
            continue
        try:
            with journal.transaction(wait=2):
                for _, entry in waiting:
                    if not journal.has_entry_at(type(entry.record), entry.time):
                        journal.append(entry.record, entry.actor, key=entry.key, time=entry.time)
        except (RefusedError, OSError):
            left += [each.entry for each in waiting]
        else:
            remove_pending(root, [each.file for each in waiting])
    return left


def read_with_pending(journal: Journal, *kinds: type[R], key: str | None = None, since: int = 0) -> list[Entry[R]]:
    """As `Journal.read`, and then the records that still wait in any worktree."""
    waiting = [entry for entry in take_in(journal, *kinds) if key in (None, entry.key)]
    return journal.read(*kinds, key=key, since=since) + waiting


def _origin(root: Path) -> str:
    """Identifies these very folders, so that a clone or an archive cannot bring records of runs that never were."""
    folder = root / PENDING_FOLDER
    inodes = [each.stat().st_ino for each in (root, folder.parent, folder)]
    return hashlib.sha256(repr(inodes).encode()).hexdigest()[:32]


def _is_real(folder: Path) -> bool:
    return not folder.is_symlink() and not folder.parent.is_symlink()
