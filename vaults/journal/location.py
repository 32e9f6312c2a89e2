"""Which journal a folder has. A repository carries its journal's name in git's folder, so that every worktree
shares it and it survives a move. Any other folder is known by its path."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from ..errors import RefusedError
from ..roots import git_folder_of, top_level
from ..state import locked, private_folder, write_atomically

MARK = "ridgeline-journal"
_NAME = re.compile(rb"[0-9a-f]{32}")
_LOCK_SECONDS = 10


def common_git_folder(root: Path) -> Path | None:
    """The folder that all worktrees of a repository share."""
    top = top_level(root)
    own = git_folder_of(top) if top else None
    if own is None:
        return None
    try:
        return Path(os.path.realpath(own / os.fsdecode((own / "commondir").read_bytes().strip())))
    except (OSError, ValueError):
        return own


def find_folder(home: Path, root: Path) -> Path | None:
    """None until something has been stored for `root`. Writes nothing."""
    name = next(filter(None, map(_name_in, marks_of(home, root))), None)
    return home / "journals" / name if name else None


def make_folder(home: Path, root: Path) -> Path:
    """A folder that has become a repository keeps the journal that it had."""
    marks = marks_of(home, root)
    if name := _name_in(marks[0]):
        return private_folder(home, "journals", name)
    with locked(private_folder(home, "journals", "by-path") / "lock", _LOCK_SECONDS) as held:
        if not held:
            raise RefusedError("another process is making the journal and does not finish; stop it, or try again")
        name = next(filter(None, map(_name_in, marks)), os.urandom(16).hex())
        if len(marks) > 1:
            with suppress(OSError):  # git's folder is read-only, so the path has to do
                write_atomically(marks[0], f"{name}\n".encode(), 0o644)
                marks.pop().unlink(missing_ok=True)
        if _name_in(marks[-1]) != name:
            write_atomically(marks[-1], f"{name}\n".encode())
    return private_folder(home, "journals", name)


def marks_of(home: Path, root: Path) -> list[Path]:
    """The files that may name the journal, the better one first."""
    common = common_git_folder(root)
    place = root if common is None else common.parent if common.name == ".git" else common
    by_path = home / "journals" / "by-path" / hashlib.sha256(os.fsencode(place)).hexdigest()[:32]
    return [common / MARK, by_path] if common else [by_path]


def _name_in(mark: Path) -> str | None:
    if not os.path.isfile(mark):
        return None
    with mark.open("rb") as opened:
        name = opened.read(64).strip()
    if not _NAME.fullmatch(name):
        raise RefusedError(f"{mark} is damaged; write in it the name of the project's folder in the state's journals/")
    return name.decode()
