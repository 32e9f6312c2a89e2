"""Where each folder's index lives, what a new one starts from, and when it goes."""

import os
import re
import shutil
from contextlib import closing, suppress
from pathlib import Path

import apsw

from ..database import DAMAGE_ERRORS, connect, copy_database
from ..roots import same_place_in_worktrees
from ..state import index_folder, private_folder, write_atomically
from .reader import IndexReader
from .schema import FORMAT

_FILE_NAME = f"index-v{FORMAT}.db"
_ANY_FORMAT = re.compile(r"index-v(\d+)\.db")


def index_file(home: Path, root: Path) -> Path:
    """The path of the index of `root`. It may not exist yet."""
    return index_folder(home, root) / _FILE_NAME


def prepare_index(home: Path, root: Path) -> Path:
    """The index's path, in a folder that exists. Raises OSError if the state folder cannot be written."""
    file = index_file(home, root)
    folder = private_folder(home, "indexes", file.parent.name)
    if not file.exists():
        write_atomically(folder / "root", os.fsencode(root))
        evict(home)
    elif not os.access(file, os.W_OK):
        raise PermissionError(f"{file} cannot be written")
    return file


def borrow_index(home: Path, root: Path, scratch: Path) -> Path:
    """A path in `scratch` that starts from whatever can be read of the index in `home`."""
    original, copy = index_file(home, root), prepare_index(scratch, root)
    if not copy.exists():
        for suffix in ("", "-wal"):
            with suppress(OSError):
                shutil.copyfile(f"{original}{suffix}", f"{copy}{suffix}")
    return copy


def evict(home: Path) -> None:
    """Deletes the indexes of folders that are gone, and those in an older format. Newer formats are left alone."""
    for folder in home.glob("indexes/*"):
        with suppress(OSError):  # another process is making or evicting it
            if not os.path.isdir((folder / "root").read_bytes()):
                shutil.rmtree(folder)
                continue
            for file in folder.iterdir():
                if (found := _ANY_FORMAT.match(file.name)) and int(found[1]) < FORMAT:
                    file.unlink()


def seed_from_sibling(home: Path, root: Path, file: Path) -> None:
    """Fills an empty index with a sibling's, so that its first sweep parses only the files that differ."""
    candidates = [index_file(home, other) for other in same_place_in_worktrees(root)]
    indexes = [index for index in candidates if index.exists()]
    for index in sorted(indexes, key=lambda index: -index.stat().st_mtime):
        with suppress(apsw.BusyError, apsw.CantOpenError, *DAMAGE_ERRORS):
            with closing(IndexReader(index)) as reader:
                if not reader.meta()["complete"]:
                    continue
                with closing(connect(file, "rwc")) as copy:
                    copy_database(reader.db, copy)
                    fresh = {"epoch": os.urandom(8).hex(), "complete": 0, "forced": 0}
                    with copy:
                        copy.executemany("INSERT OR REPLACE INTO meta VALUES (?, ?)", fresh.items())
            return
