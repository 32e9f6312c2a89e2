"""Finds and makes the folder of a project's journal.

A repository carries its journal's name in git's folder, so that every worktree shares it and it survives a move. Any
other folder is known by its path.
"""

import glob
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..errors import RefusedError
from ..roots import common_git_folder, file_stamp, git_folder_of, key_of, same_place_in_worktrees, top_level
from ..state import private_folder, taking_turns, write_atomically

NAME_FILE = "ridgeline-journal"
CHECKOUT = "checkout-"
"""In a journal's folder: begins the name of a file with a checkout's path, which is emptied if that one leaves."""
ORIGIN = "origin"
"""In a journal's folder: which name file is the first, and no copy. Empty once that checkout has left."""
FORMER = "former-"
"""In a journal's folder: begins the name of an empty file, which ends in that of a journal that this one replaced."""
NAME = re.compile(rb"[0-9a-f]{32}")
_LOCK_SECONDS = 10


def find_folder(home: Path, root: Path) -> Path | None:
    """The journal's folder, or None until something has been stored for `root`. Writes nothing."""
    name = _first_name(name_files(home, root))
    return home / "journals" / name if name else None


def make_folder(home: Path, root: Path) -> Path:
    """The journal's folder, made if need be. A folder that has become a repository keeps the journal that it had."""
    files = name_files(home, root)
    if name := _name_in(files[0]):
        return _record_checkout(private_folder(home, "journals", name), root)
    with taking_turns(private_folder(home, "journals", "by-path") / "lock", "making the journal", _LOCK_SECONDS):
        folder = private_folder(home, "journals", _first_name(files) or os.urandom(16).hex())
        if not _name_in(files[0]):
            use_folder(home, root, folder, as_origin=True)
    return folder


def use_folder(home: Path, root: Path, folder: Path, *, as_origin: bool) -> None:
    """Makes the checkout at `root` use the journal in `folder`. With `as_origin`, it counts as no copy of another."""
    files, name = name_files(home, root), f"{folder.name}\n".encode()
    _record_checkout(folder, root)
    if len(files) > 1:
        with suppress(OSError):  # git's folder is read-only, so the path has to do
            write_atomically(files[0], name, 0o644)
            files.pop().unlink(missing_ok=True)
            if as_origin:
                write_atomically(folder / ORIGIN, identity_of(files[0]).encode())
    else:
        write_atomically(folder_mark(root, folder), b"")
    if _name_in(files[-1]) != folder.name:
        private_folder(home, "journals", "by-path")
        write_atomically(files[-1], name)


def forget_checkout(root: Path, folder: Path) -> None:
    """Notes that a checkout has left a journal on purpose, which is then not stranded there."""
    write_atomically(folder / f"{CHECKOUT}{key_of(checkout_of(root))}", b"")
    folder_mark(root, folder).unlink(missing_ok=True)


def folder_mark(root: Path, folder: Path) -> Path:
    """The empty file by which a journal knows a folder outside git after a move. It is a hint: numbers are reused."""
    return folder / f"inode-{(file_stamp(root) or (0,))[-1]}"


def note_former(folder: Path, former: Path) -> None:
    """Notes that the journal in `folder` takes the place of another, and of all that that one replaced."""
    for name in (f"{FORMER}{former.name}", *(file.name for file in former.glob(f"{FORMER}*"))):
        write_atomically(folder / name, b"")


def checkout_of(root: Path) -> Path:
    """The top of the git checkout around `root`, or else `root`."""
    return top_level(root) or root


def last_place(folder: Path, root: Path) -> Path | None:
    """Where the journal in `folder` last saw this project, whose repository may have been moved since."""
    with suppress(FileNotFoundError):
        return Path(os.fsdecode(_place_file(folder, root).read_bytes()))
    return None


def places_below(home: Path, root: Path) -> list[Path]:
    """The folders inside `root` from which any journal has been written."""
    places, start = [], os.fsencode(os.path.join(root, ""))
    for name in glob.glob("journals/*/place-*", root_dir=home):
        with suppress(OSError), open(f"{home}/{name}", "rb") as file:
            places.append(file.read())
    return [Path(os.fsdecode(place)) for place in places if place.startswith(start)]


def note_place(folder: Path, root: Path) -> None:
    """Notes where the project lies now."""
    write_atomically(_place_file(folder, root), os.fsencode(root))


def _place_file(folder: Path, root: Path) -> Path:
    """It is named for the worktree and the folder in it, which a move leaves as they are."""
    top = checkout_of(root)
    records = git_folder_of(top) or top
    worktree = records.name if records.parent.name == "worktrees" else ""
    return folder / f"place-{hashlib.sha256(os.fsencode(f'{worktree}:{root.relative_to(top)}')).hexdigest()[:16]}"


def identity_of(file: Path) -> str:
    """What a file keeps when its folder is moved, and loses when it is copied."""
    status = file.stat()
    return f"{status.st_ino}:{status.st_mtime_ns}"


def _record_checkout(folder: Path, root: Path) -> Path:
    checkout = checkout_of(root)
    record = folder / f"{CHECKOUT}{key_of(checkout)}"
    if not record.exists() or not record.stat().st_size:
        with suppress(OSError):  # the write that follows reports a full disk
            write_atomically(record, os.fsencode(checkout))
    with suppress(OSError):
        if last_place(folder, root) is None:
            note_place(folder, root)
    return folder


def name_files(home: Path, root: Path) -> list[Path]:
    """The files that may hold the journal's name, the preferred one first."""
    common = common_git_folder(root)
    if common is None:
        return [_name_file_by_path(home, root)]
    repository = common.parent if common.name == ".git" else common
    return [common / NAME_FILE, _name_file_by_path(home, repository)]


def _name_file_by_path(home: Path, folder: Path) -> Path:
    return home / "journals" / "by-path" / hashlib.sha256(os.fsencode(folder)).hexdigest()[:32]


def _first_name(files: list[Path]) -> str | None:
    for file in files:
        if name := _name_in(file):
            return name
    return None


def _name_in(file: Path) -> str | None:
    if not os.path.isfile(file):
        return None
    with file.open("rb") as opened:
        name = opened.read(64).strip()
    if not NAME.fullmatch(name):
        raise RefusedError(f"{file} is damaged; write in it the name of the project's folder in the state's journals/")
    return name.decode()


# Which checkouts use which journal, so that a purge spares a shared one and a stranded one can be found again.
#
# A copy of a folder carries the journal's name without telling anyone. So the records here are only leads: a checkout
# counts as a user if it names the journal now.


def journal_folders(home: Path) -> list[Path]:
    """The folder of every journal in the state folder."""
    return sorted(folder for folder in home.glob("journals/*") if NAME.fullmatch(os.fsencode(folder.name)))


def recorded_checkouts(folder: Path) -> list[Path]:
    """Where the journal in `folder` has been written from. One from an earlier release has no such record."""
    return _paths_in(folder.glob(f"{CHECKOUT}*"))


def has_records(folder: Path) -> bool:
    """Whether the journal in `folder` has any record of a checkout, even of one that left."""
    return any(folder.glob(f"{CHECKOUT}*"))


def users_by_journal(home: Path, around: Path | None = None) -> dict[Path, list[Path]]:
    """For each journal's folder, the checkouts that use it now, as far as they can be found.

    The leads are the recorded checkouts and the indexed folders. With `around`, its worktrees and the checkouts
    right beside it are tried too, since a backup is mostly made there and then never used.
    """
    recorded = [path for folder in journal_folders(home) for path in recorded_checkouts(folder)]
    leads = {*recorded, *_paths_in(home.glob("indexes/*/root"))}
    if around:
        top = top_level(around) or around
        leads.update([top, *same_place_in_worktrees(top)])
        leads.update(Path(file).parents[1] for file in glob.glob(f"{glob.escape(str(top.parent))}/*/.git/{NAME_FILE}"))
    users = defaultdict(list)
    for checkout in sorted({top_level(lead) or lead for lead in leads if os.path.isdir(lead)}):
        with suppress(OSError, RefusedError):  # someone else's, or its name file is damaged
            if folder := find_folder(home, checkout):
                users[folder].append(checkout)
    return dict(users)


def may_be_a_copy(home: Path, root: Path, folder: Path) -> bool:
    """Whether this checkout got the journal's name by being copied, so that an unseen original may still use it."""
    name_file = name_files(home, root)[0]
    if name_file.is_relative_to(home / "journals") or not name_file.exists():
        return False
    with suppress(FileNotFoundError):
        return (folder / ORIGIN).read_text("ascii", "replace") not in ("", identity_of(name_file))
    # An earlier release kept no origin. It wrote the name before it made the lock, and no copy can keep a ctime.
    lock = folder / "lock"
    return lock.exists() and name_file.stat().st_ctime_ns > lock.stat().st_mtime_ns


def _paths_in(files: Iterable[Path]) -> list[Path]:
    paths = []
    for file in files:
        with suppress(OSError):  # another process is deleting it
            paths.append(Path(os.fsdecode(file.read_bytes())))
    return sorted(path for path in paths if path.is_absolute())
