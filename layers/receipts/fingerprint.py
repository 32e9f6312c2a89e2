"""Digests the content of a working tree, so that a recorded run counts only while the files are as they were."""

import hashlib
import os
import re
import stat
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from ...vaults.git import run_git
from ...vaults.limits import MAX_DOCUMENT_BYTES
from ...vaults.roots import git_folder_of
from ..perimeter.file_list import FileList
from ..tiers import holds_secrets
from ..worktree import is_own_output, is_work, repository_top

MAX_PLAIN_FILES = 20_000
"""Outside git every file has to be read, so a larger folder gets no fingerprint."""
_SUBMODULE, _LINK = "160000", "120000"

IsClosed = Callable[[Path], bool]
"""Whether a file may never be opened."""


def fingerprint(root: Path, is_closed: IsClosed) -> str:
    """Digests every file that git does not ignore. Staging and committing do not change it. Empty if unknown."""
    top = repository_top(root)
    try:
        files = _checkout_digests(top, is_closed) if top else _folder_digests(root, is_closed)
    except OSError:
        return ""
    if files is None:
        return ""
    listed = "\0".join(f"{path}\0{files[path]}" for path in sorted(files))
    return hashlib.sha256(os.fsencode(listed)).hexdigest()[:32]


def _checkout_digests(top: Path, is_closed: IsClosed) -> dict[str, str] | None:
    """git's index gives the digest of each file that is unchanged, and git computes the others in the same way."""
    answer = run_git(top, "ls-files", "-z", "-v", "--stage", "--modified", "--others", "--exclude-standard", top=top)
    if answer is None:
        return None
    files: dict[str, str] = {}
    doubtful: set[str] = set()
    for row in os.fsdecode(answer).split("\0")[:-1]:
        if row[0] == "?":
            doubtful.add(row[2:].rstrip("/"))
            continue
        facts, _, path = row.partition("\t")
        tag, mode, digest, _ = facts.split()
        files[path] = f"{mode} {digest}"
        if tag != "H" or mode == _SUBMODULE:  # changed, in conflict, or one that git was told not to look at
            doubtful.add(path)
    for path in doubtful:
        files.pop(path, None)
    examined = _digests_from_disk(top, sorted(path for path in doubtful if is_work(top, path)), is_closed)
    if examined is None:
        return None
    unchanged = {path: digest for path, digest in files.items() if not is_own_output(top, path)}
    return unchanged | examined


def _digests_from_disk(top: Path, paths: list[str], is_closed: IsClosed) -> dict[str, str] | None:
    """Digests files as git would. One that may not be read is known by its size and times instead."""
    found: dict[str, str] = {}
    modes: dict[str, str] = {}
    for path in paths:
        file = top / path
        try:
            status = file.lstat()
        except (FileNotFoundError, NotADirectoryError):
            continue
        if stat.S_ISLNK(status.st_mode):
            digest = run_git(top, "hash-object", "--stdin", stdin=os.fsencode(os.readlink(file))) or b""
            found[path] = f"{_LINK} {digest.decode().strip()}"
        elif stat.S_ISDIR(status.st_mode):
            own = git_folder_of(file)
            if own and own.parent.name != "worktrees":
                found[path] = fingerprint(file, is_closed)
        elif _may_read(file, status, is_closed) and not re.search(r'[\r\n]|^"', path):
            modes[path] = "100755" if status.st_mode & stat.S_IXUSR else "100644"
        else:
            found[path] = _size_and_times(status)
    names = os.fsencode("".join(f"{path}\n" for path in modes))
    digests = run_git(top, "hash-object", "--stdin-paths", stdin=names, top=top) if modes else b""
    if digests is None or "" in found.values():
        return None
    return found | {
        path: f"{modes[path]} {digest}" for path, digest in zip(modes, digests.decode().split(), strict=True)
    }


def _folder_digests(root: Path, is_closed: IsClosed) -> dict[str, str] | None:
    if root in (root.parent, Path(os.path.realpath(os.path.expanduser("~")))):
        return None
    listed = (entry for entry in FileList(root, lambda _: None) if isinstance(entry, str) and is_work(root, entry))
    paths = list(islice(listed, MAX_PLAIN_FILES + 1))
    if len(paths) > MAX_PLAIN_FILES:
        return None
    found = {}
    for path in filter(lambda path: os.path.lexists(root / path), paths):
        file = root / path
        status = file.lstat()
        found[path] = (
            hashlib.sha256(file.read_bytes()).hexdigest()
            if _may_read(file, status, is_closed)
            else _size_and_times(status)
        )
    return found


def _may_read(file: Path, status: os.stat_result, is_closed: IsClosed) -> bool:
    ordinary = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_DOCUMENT_BYTES and os.access(file, os.R_OK)
    return ordinary and not holds_secrets(file.name) and not is_closed(file)


def _size_and_times(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
