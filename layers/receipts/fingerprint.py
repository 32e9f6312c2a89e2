"""Digests the content of a working tree, so that a recorded run counts only while the files are as they were.

It covers submodules, and not Ridgeline's own output. It cannot see ignored files, packages or the environment.
"""

import hashlib
import os
import re
import stat
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from ...vaults.git import Git, GitError
from ...vaults.limits import MAX_DOCUMENT_BYTES
from ...vaults.roots import git_folder_of, is_home_or_disk
from ...vaults.tiers import holds_secrets
from ..git.worktree import is_own_output, is_work, repository_top
from ..perimeter.file_list import FileList

_MAX_PLAIN_FILES = 20_000
"""Outside git every file has to be read, so a larger folder gets no fingerprint."""
_FILTERED_BYTES = 64 << 20
"""Files behind a filter are read every time, so each gets an equal share of this."""
_SUBMODULE, _LINK, _EXECUTABLE, _PLAIN = "160000", "120000", "100755", "100644"

_IsClosed = Callable[[Path], bool]
"""Whether a file may never be opened."""


def fingerprint(root: Path, is_closed: _IsClosed) -> str:
    """Digests every file that git does not ignore. Staging and committing do not change it. Empty if unknown."""
    top = repository_top(root)
    try:
        files = _checkout_digests(top, is_closed) if top else _folder_digests(root, is_closed)
    except (OSError, GitError):
        return ""
    if files is None:
        return ""
    listed = "\0".join(f"{path}\0{files[path]}" for path in sorted(files))
    return hashlib.sha256(os.fsencode(listed)).hexdigest()[:32]


def _checkout_digests(top: Path, is_closed: _IsClosed) -> dict[str, str] | None:
    """git's index gives the digest of each file that is unchanged, and git computes the others in the same way."""
    git = Git(top, top=top)
    files: dict[str, str] = {}
    doubtful: set[str] = set()
    for row in git.fields("ls-files", "-v", "--stage", "--modified", "--others", "--exclude-standard"):
        if row[0] == "?":
            doubtful.add(row[2:].rstrip("/"))
            continue
        facts, _, path = row.partition("\t")
        tag, mode, digest, _ = facts.split()
        files[path] = f"{mode} {digest}"
        if tag != "H" or mode == _SUBMODULE:  # changed, in conflict, or one that git was told not to look at
            doubtful.add(path)
    filtered = set(git.filtered([*files, *doubtful]))
    doubtful |= filtered
    for path in doubtful:
        files.pop(path, None)
    examined = _digests_from_disk(git, sorted(path for path in doubtful if is_work(top, path)), filtered, is_closed)
    if examined is None:
        return None
    files = {path: digest for path, digest in files.items() if not is_own_output(top, path)} | examined
    if git.setting("core.fileMode") == "false":
        return {path: re.sub(f"^({_EXECUTABLE}|{_PLAIN}) ", "", digest) for path, digest in files.items()}
    return files


def _digests_from_disk(git: Git, paths: list[str], filtered: set[str], is_closed: _IsClosed) -> dict[str, str] | None:
    """Digests files as git would. One that may not be read is known by its size and times instead.

    No filter is run, so git's digest of a `filtered` file is of no use, and it is digested as it lies on the disk.
    """
    found: dict[str, str] = {}
    modes: dict[str, str] = {}
    for path in paths:
        file = git.folder / path
        try:
            status = file.lstat()
        except (FileNotFoundError, NotADirectoryError):
            continue
        mode = _EXECUTABLE if status.st_mode & stat.S_IXUSR else _PLAIN
        if stat.S_ISLNK(status.st_mode):
            found[path] = f"{_LINK} {git.text('hash-object', '--stdin', stdin=os.readlink(file))}"
        elif stat.S_ISDIR(status.st_mode):
            own = git_folder_of(file)
            if own and own.parent.name != "worktrees":
                found[path] = fingerprint(file, is_closed)
        elif not _may_read(file, status, is_closed) or re.search(r'[\r\n]|^"', path):
            found[path] = _size_and_times(status)
        elif path not in filtered:
            modes[path] = mode
        elif len(filtered) * status.st_size <= _FILTERED_BYTES:
            found[path] = f"{mode} {_content_digest(file)}"
        else:
            found[path] = _size_and_times(status)
    if "" in found.values():
        return None
    names = "".join(f"{path}\n" for path in modes)
    digests = git.text("hash-object", "--stdin-paths", stdin=names).split() if modes else []
    return found | {path: f"{modes[path]} {digest}" for path, digest in zip(modes, digests, strict=True)}


def _folder_digests(root: Path, is_closed: _IsClosed) -> dict[str, str] | None:
    if is_home_or_disk(root):
        return None
    listed = (entry for entry in FileList(root, lambda _: None) if isinstance(entry, str) and is_work(root, entry))
    paths = list(islice(listed, _MAX_PLAIN_FILES + 1))
    if len(paths) > _MAX_PLAIN_FILES:
        return None
    found = {}
    for path in paths:
        if os.path.lexists(file := root / path):
            status = file.lstat()
            found[path] = _content_digest(file) if _may_read(file, status, is_closed) else _size_and_times(status)
    return found


def _content_digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def _may_read(file: Path, status: os.stat_result, is_closed: _IsClosed) -> bool:
    ordinary = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_DOCUMENT_BYTES and os.access(file, os.R_OK)
    return ordinary and not holds_secrets(file.name) and not is_closed(file)


def _size_and_times(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
