"""Finds and makes the folder of a project's journal.

A repository carries its journal's name in git's folder, so that every worktree shares it and it survives a move. Any
other folder is known by its path.
"""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from ..errors import RefusedError
from ..roots import common_git_folder
from ..state import locked, private_folder, write_atomically

_NAME_FILE = "ridgeline-journal"
_NAME = re.compile(rb"[0-9a-f]{32}")
_LOCK_SECONDS = 10


def find_folder(home: Path, root: Path) -> Path | None:
    """The journal's folder, or None until something has been stored for `root`. Writes nothing."""
    name = _first_name(name_files(home, root))
    return home / "journals" / name if name else None


def make_folder(home: Path, root: Path) -> Path:
    """The journal's folder, made if need be. A folder that has become a repository keeps the journal that it had."""
    files = name_files(home, root)
    if name := _name_in(files[0]):
        return private_folder(home, "journals", name)
    with locked(private_folder(home, "journals", "by-path") / "lock", _LOCK_SECONDS) as acquired:
        if not acquired:
            raise RefusedError("another process is making the journal and does not finish; stop it, or try again")
        name = _first_name(files) or os.urandom(16).hex()
        if len(files) > 1:
            with suppress(OSError):  # git's folder is read-only, so the path has to do
                write_atomically(files[0], f"{name}\n".encode(), 0o644)
                files.pop().unlink(missing_ok=True)
        if _name_in(files[-1]) != name:
            write_atomically(files[-1], f"{name}\n".encode())
    return private_folder(home, "journals", name)


def name_files(home: Path, root: Path) -> list[Path]:
    """The files that may hold the journal's name, the preferred one first."""
    common = common_git_folder(root)
    if common is None:
        return [_name_file_by_path(home, root)]
    repository = common.parent if common.name == ".git" else common
    return [common / _NAME_FILE, _name_file_by_path(home, repository)]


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
    if not _NAME.fullmatch(name):
        raise RefusedError(f"{file} is damaged; write in it the name of the project's folder in the state's journals/")
    return name.decode()
