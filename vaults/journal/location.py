"""Finds and makes the folder of a project's journal.

A repository carries its journal's name in git's folder, so that every worktree shares it and it survives a move. Any
other folder is known by its path.

Small files in the journal's folder record which checkouts use it, so that a purge spares a shared one and a stranded
one is found again. A copy of a folder carries the name without telling anyone, so these records are only leads: a
checkout counts as a user if it names the journal now.
"""

import glob
import hashlib
import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from ..errors import RefusedError
from ..roots import (
    checkout_of,
    common_git_folder,
    file_stamp,
    key_of,
    linked_worktree_name,
    same_place_in_worktrees,
)
from ..state import private_folder, taking_turns, write_atomically

_NAME_FILE = "ridgeline-journal"
_NAME = re.compile(rb"[0-9a-f]{32}")
_CHECKOUT = "checkout-"
"""Begins the name of a file with a checkout's path, which is emptied if that one leaves."""
_ORIGIN = "origin"
"""Tells which name file is the first, and no copy. Empty once that checkout has left."""
_FORMER = "former-"
"""Begins the name of an empty file, which ends in that of a journal that this one replaced."""
_LOCK_SECONDS = 10


def find_folder(home: Path, root: Path) -> Path | None:
    """The journal's folder, or None until something has been stored for `root`. Writes nothing."""
    name = _first_name(name_files(home, root))
    return home / "journals" / name if name else None


def make_folder(home: Path, root: Path) -> Path:
    """The journal's folder, made if need be. A folder that has become a repository keeps the journal that it had."""
    files = name_files(home, root)
    if name := _name_in(files[0]):
        folder = private_folder(home, "journals", name)
        _record_checkout(root, folder)
        with suppress(OSError):
            migrate_origin(home, root, folder)  # the state folder may have been cleared since the name was written
        return folder
    with taking_turns(private_folder(home, "journals", "by-path") / "lock", "making the journal", _LOCK_SECONDS):
        folder = private_folder(home, "journals", _first_name(files) or os.urandom(16).hex())
        if not _name_in(files[0]):
            use_folder(home, root, folder, as_origin=True)
    return folder


def use_folder(home: Path, root: Path, folder: Path, *, as_origin: bool) -> None:
    """Makes the checkout at `root` use the journal in `folder`. With `as_origin`, it counts as no copy of another."""
    files, name = name_files(home, root), f"{folder.name}\n".encode()
    _record_checkout(root, folder)
    if len(files) > 1:
        with suppress(OSError):  # git's folder is read-only, so the path has to do
            write_atomically(files[0], name, 0o644)
            files.pop().unlink(missing_ok=True)
            if as_origin:
                write_atomically(folder / _ORIGIN, _identity_of(files[0]).encode())
    else:
        write_atomically(_inode_file(folder, root), b"")
    if _name_in(files[-1]) != folder.name:
        private_folder(home, "journals", "by-path")
        write_atomically(files[-1], name)


def leave_folder(root: Path, folder: Path) -> None:
    """Notes that a checkout has left a journal on purpose, which is then not stranded there."""
    write_atomically(_checkout_file(folder, root), b"")
    _inode_file(folder, root).unlink(missing_ok=True)


def name_files(home: Path, root: Path) -> list[Path]:
    """The files that may hold the journal's name, the preferred one first."""
    common = common_git_folder(root)
    if common is None:
        return [_name_file_by_path(home, root)]
    repository = common.parent if common.name == ".git" else common
    return [common / _NAME_FILE, _name_file_by_path(home, repository)]


def journal_folders(home: Path) -> list[Path]:
    """The folder of every journal in the state folder."""
    return sorted(folder for folder in home.glob("journals/*") if _NAME.fullmatch(os.fsencode(folder.name)))


def users_by_journal(home: Path, root: Path) -> dict[Path, list[Path]]:
    """For each journal's folder, the checkouts that use it now, as far as they can be found.

    The leads are the recorded checkouts, the indexed folders, and the worktrees of `root`. The checkouts right beside
    it are tried too: a backup is mostly made there and then never used, and a purge would take its memories.
    """
    top = checkout_of(root)
    beside = glob.glob(f"{glob.escape(str(top.parent))}/*/.git/{_NAME_FILE}")
    leads = {top, *same_place_in_worktrees(top), *(Path(file).parents[1] for file in beside)}
    leads.update(_paths_in(home, f"journals/*/{_CHECKOUT}*"), _paths_in(home, "indexes/*/root"))
    users = defaultdict(list)
    for checkout in sorted(set(map(checkout_of, filter(os.path.isdir, leads)))):
        with suppress(OSError, RefusedError):  # someone else's, or its name file is damaged
            if folder := find_folder(home, checkout):
                users[folder].append(checkout)
    return dict(users)


def recorded_checkouts(folder: Path) -> list[Path]:
    """Where the journal in `folder` has been written from, but for the checkouts that left it."""
    return _paths_in(folder, f"{_CHECKOUT}*")


def has_records(folder: Path) -> bool:
    """Whether a journal records any checkout, even one that left. The first release kept no such records."""
    return any(folder.glob(f"{_CHECKOUT}*"))


def was_written_at(folder: Path, root: Path) -> bool:
    """Whether a journal's records name this path, or this very folder outside git before it was moved."""
    return checkout_of(root) in recorded_checkouts(folder) or _inode_file(folder, root).exists()


def was_ever_used_at(folder: Path, root: Path) -> bool:
    """Whether the checkout at this path has used a journal, even if it has left it since."""
    return _checkout_file(folder, root).exists()


def former_folders(folder: Path) -> list[Path]:
    """The journals whose place this one has taken. They may have been deleted since."""
    return [folder.with_name(file.name.removeprefix(_FORMER)) for file in folder.glob(f"{_FORMER}*")]


def note_former(folder: Path, former: Path) -> None:
    """Notes that the journal in `folder` takes the place of another, and of all that that one replaced."""
    for each in (former, *former_folders(former)):
        write_atomically(folder / f"{_FORMER}{each.name}", b"")


def may_be_a_copy(home: Path, root: Path, folder: Path) -> bool:
    """Whether this checkout may have got the journal's name by being copied, so that an unseen original uses it."""
    name_file = name_files(home, root)[0]
    if name_file.is_relative_to(home / "journals") or not name_file.exists():
        return False
    with suppress(FileNotFoundError):
        return (folder / _ORIGIN).read_text("ascii", "replace") not in ("", _identity_of(name_file))
    return True


def give_up_origin(folder: Path) -> None:
    """Notes that the original checkout has left, so that the last of its copies may purge the journal."""
    write_atomically(folder / _ORIGIN, b"")


def migrate_origin(home: Path, root: Path, folder: Path) -> None:
    """Records the origin of a journal that lacks one, as those of the first release do, if this checkout is that.

    The original's name file is older than the journal's lock, and no copy can keep a ctime.
    """
    if not (folder / _ORIGIN).exists() and may_be_a_copy(home, root, folder):
        name_file, lock = name_files(home, root)[0], folder / "lock"
        if not lock.exists() or name_file.stat().st_ctime_ns <= lock.stat().st_mtime_ns:
            write_atomically(folder / _ORIGIN, _identity_of(name_file).encode())


def last_place(folder: Path, root: Path) -> Path | None:
    """Where the journal in `folder` last saw this project, whose repository may have been moved since."""
    with suppress(FileNotFoundError):
        return Path(os.fsdecode(_place_file(folder, root).read_bytes()))
    return None


def note_place(folder: Path, root: Path) -> None:
    """Notes where the project lies now."""
    write_atomically(_place_file(folder, root), os.fsencode(root))


def places_below(home: Path, root: Path) -> list[Path]:
    """The folders inside `root` from which any journal has been written."""
    return _paths_in(home, "journals/*/place-*", os.path.join(root, ""))


def _record_checkout(root: Path, folder: Path) -> None:
    record = _checkout_file(folder, root)
    with suppress(OSError):  # the write that follows reports a full disk
        if not record.exists() or not record.stat().st_size:
            write_atomically(record, os.fsencode(checkout_of(root)))
        if last_place(folder, root) is None:
            note_place(folder, root)


def _checkout_file(folder: Path, root: Path) -> Path:
    return folder / f"{_CHECKOUT}{key_of(checkout_of(root))}"


def _inode_file(folder: Path, root: Path) -> Path:
    """The empty file by which a journal knows a folder outside git after a move. It is a hint: numbers are reused."""
    return folder / f"inode-{(file_stamp(root) or (0,))[-1]}"


def _place_file(folder: Path, root: Path) -> Path:
    """It is named for the worktree and the folder in it, which a move leaves as they are."""
    place = f"{linked_worktree_name(root)}:{root.relative_to(checkout_of(root))}"
    return folder / f"place-{hashlib.sha256(os.fsencode(place)).hexdigest()[:16]}"


def _identity_of(file: Path) -> str:
    """What a file keeps when its folder is moved, and loses when it is copied."""
    status = file.stat()
    return f"{status.st_ino}:{status.st_mtime_ns}"


def _name_file_by_path(home: Path, folder: Path) -> Path:
    return home / "journals" / "by-path" / hashlib.sha256(os.fsencode(folder)).hexdigest()[:32]


def _first_name(files: list[Path]) -> str | None:
    return next(filter(None, map(_name_in, files)), None)


def _name_in(file: Path) -> str | None:
    if not os.path.isfile(file):
        return None
    with file.open("rb") as opened:
        name = opened.read(64).strip()
    if not _NAME.fullmatch(name):
        raise RefusedError(f"{file} is damaged; write in it the name of the project's folder in the state's journals/")
    return name.decode()


def _paths_in(folder: Path, pattern: str, start: str = "") -> list[Path]:
    """The paths that some records hold, as far as they begin with `start`."""
    written = []
    for name in glob.glob(pattern, root_dir=folder):
        with suppress(OSError), open(f"{folder}/{name}", "rb") as file:  # another process may be deleting it
            written.append(os.fsdecode(file.read()))
    return sorted(Path(path) for path in written if path.startswith(start) and os.path.isabs(path))
