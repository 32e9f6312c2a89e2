"""Which checkouts use which journal, so that a purge spares a shared one and a stranded one can be found again.

A copy of a folder carries the journal's name without telling anyone. So the records here are only leads: a checkout
counts as a user if it names the journal now.
"""

import glob
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..errors import RefusedError
from ..roots import same_place_in_worktrees, top_level
from .location import CHECKOUT, NAME, NAME_FILE, ORIGIN, find_folder, identity_of, name_files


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
