"""Finds a project's root and git's records of it from the disk alone: starting git would cost more than a query."""

import hashlib
import os
from contextlib import suppress
from itertools import chain
from pathlib import Path

from .errors import BadInputError
from .home import real_path


def find_root(given: str | os.PathLike[str] | None = None) -> Path:
    """The project's root: the folder given, else the git top level, else the current folder."""
    try:
        folder = Path(real_path(os.path.expanduser(given or ".")))
    except (OSError, ValueError) as error:
        raise BadInputError("the current folder is gone; change to another, or name one with --root") from error
    if not os.path.isdir(folder):
        raise BadInputError(f"{given} is not a folder; name one with --root")
    return folder if given else checkout_of(folder)


def top_level(folder: Path) -> Path | None:
    """The top of the git checkout that `folder` lies in, if any."""
    return next(filter(git_folder_of, chain([folder], folder.parents)), None)


def checkout_of(root: Path) -> Path:
    """The top of the git checkout around `root`, or else `root`."""
    return top_level(root) or root


def holds_home(folder: Path) -> bool:
    """Whether it is the home folder or lies above it. Such a folder holds everyone's projects, and is none itself."""
    return Path(os.path.realpath(Path.home())).is_relative_to(folder)


def is_home_or_disk(folder: Path) -> bool:
    """Whether it is the home folder or the top of a disk. Nobody means either as a project, unless they say so."""
    return folder in (folder.parent, Path(os.path.realpath(Path.home())))


def git_folder_of(folder: Path) -> Path | None:
    """Where git keeps its records of `folder`, if that is the top of a checkout."""
    if not os.access(f"{folder}/.git", os.F_OK):  # every query asks, and making a path costs more than this
        return None
    dot_git = folder / ".git"
    if os.path.isfile(f"{folder}/.git/HEAD"):
        return dot_git
    if not os.path.isfile(dot_git):
        return None
    try:
        with dot_git.open("rb") as opened:
            line = os.fsdecode(opened.readline(4096)).strip()
        if not line.startswith("gitdir: "):
            return None
        return Path(real_path(folder / line.removeprefix("gitdir: ")))
    except (OSError, ValueError):
        return None


def own_git_folder(root: Path) -> Path | None:
    """Where git keeps its records of the checkout around `root`."""
    top = top_level(root)
    return git_folder_of(top) if top else None


def linked_worktree_name(root: Path) -> str:
    """What git calls the worktree around `root`. Empty in the main checkout, and outside git."""
    records = own_git_folder(root)
    return records.name if records and records.parent.name == "worktrees" else ""


def common_git_folder(root: Path) -> Path | None:
    """The git folder that all worktrees of the repository around `root` share."""
    own = own_git_folder(root)
    if own is None or not os.access(f"{own}/commondir", os.F_OK):
        return own
    try:
        return Path(os.path.realpath(own / os.fsdecode((own / "commondir").read_bytes().strip())))
    except (OSError, ValueError):
        return own


def head_files(root: Path) -> list[Path]:
    """The files that git rewrites when a checkout, commit, pull or reset moves HEAD."""
    records = own_git_folder(root)
    return [records / "HEAD", records / "logs" / "HEAD"] if records else []


def same_place_in_worktrees(root: Path) -> list[Path]:
    """`root` as it lies in each other worktree of its repository."""
    top = top_level(root)
    shared = common_git_folder(root)
    if top is None or shared is None:
        return []
    tops = [shared.parent] if shared.name == ".git" else []
    for link in sorted(shared.glob("worktrees/*/gitdir")):
        with suppress(OSError, ValueError):
            other = Path(real_path(link.parent / os.fsdecode(link.read_bytes()).strip())).parent
            if git_folder_of(other) == link.parent:  # it must say so itself: these records may have come in an archive
                tops.append(other)
    return [other / root.relative_to(top) for other in tops if other != top]


def key_of(root: Path) -> str:
    """A short hash of a project's path, which names its files in the state folder."""

    return hashlib.sha256(os.fsencode(os.path.realpath(root))).hexdigest()[:16]


def file_stamp(file: Path | str) -> tuple[int, ...] | None:
    """A value that changes when the file does. None if there is no such file."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
