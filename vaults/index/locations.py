"""Where each folder's index lives, and when it goes."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from ..state import index_folder, private_folder, write_atomically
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
