"""What git says of a working tree: where it stands, and a fingerprint of its content."""

import functools
import hashlib
import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..vaults.git import run_git
from ..vaults.limits import MAX_DOCUMENT_BYTES
from ..vaults.roots import git_folder_of, top_level
from ..vaults.state import state_home
from .perimeter.file_list import FileList
from .text.decoding import storable
from .tiers import holds_secrets

HANDOFF_FILE = "THINKING_HANDOFF.md"
MAX_PLAIN_FILES = 20_000
"""Outside git every file has to be read, so a larger folder gets no fingerprint."""

_OURS = re.compile(rf"(?:^|/)(?:\.?{re.escape(HANDOFF_FILE)}[^/]*\Z|\.ridgeline/|crystals/[^/]+/[^/]+\.md\Z)")
_CACHES = re.compile(r"(?:^|/)__pycache__/")
_SUBMODULE, _LINK = "160000", "120000"

Closed = Callable[[Path], bool]
"""Whether a file may never be opened."""

_COMMIT = re.compile(r"[0-9a-f]{40,64}")


class GitPosition(NamedTuple):
    place: str
    """Which worktree, and which folder in it. It stays the same when the repository moves."""
    branch: str
    commit: str
    """Both are empty where git has none."""


def repository_of(root: Path) -> Path | None:
    """The top of the checkout that knows the files in `root`. One that ignores the whole folder does not."""
    top = top_level(root)
    if top and top != root and run_git(root, "check-ignore", "-q", ".", top=top) is not None:
        return None
    return top


def worktree_key(root: Path) -> str:
    top = top_level(root)
    own = git_folder_of(top) if top else None
    if top is None or own is None:
        return ":."
    return storable(f"{own.name * (own.parent.name == 'worktrees')}:{root.relative_to(top).as_posix()}")


def position_of(root: Path) -> GitPosition:
    branch = run_git(root, "symbolic-ref", "-q", "--short", "HEAD") or b""
    commit = run_git(root, "rev-parse", "-q", "--verify", "HEAD") or b""
    return GitPosition(worktree_key(root), branch.decode("utf-8", "replace").strip(), commit.decode().strip())


def is_work(top: Path, path: str) -> bool:
    """False for our own output and for Python's caches, which come and go whatever the code does."""
    if _OURS.search(path) or _CACHES.search(path):
        return False
    state = _state_inside(top)
    return not (state and path.startswith(state))


def fingerprint(root: Path, closed: Closed) -> str:
    """A digest of every file that git does not ignore, which staging and committing leave alone. Empty if unknown."""
    top = repository_of(root)
    try:
        files = _checkout(top, closed) if top else _plain_folder(root, closed)
    except OSError:
        return ""
    if files is None:
        return ""
    listed = "\0".join(f"{path}\0{files[path]}" for path in sorted(files))
    return hashlib.sha256(os.fsencode(listed)).hexdigest()[:32]


def _checkout(top: Path, closed: Closed) -> dict[str, str] | None:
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
    examined = _examine(top, sorted(path for path in doubtful if is_work(top, path)), closed)
    if examined is None:
        return None
    state = _state_inside(top) or "\0"
    return {
        path: what for path, what in files.items() if not _OURS.search(path) and not path.startswith(state)
    } | examined


def _examine(top: Path, paths: list[str], closed: Closed) -> dict[str, str] | None:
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
                found[path] = fingerprint(file, closed)
        elif _may_read(file, status, closed) and not re.search(r'[\r\n]|^"', path):
            modes[path] = "100755" if status.st_mode & stat.S_IXUSR else "100644"
        else:
            found[path] = _stamp(status)
    asked = os.fsencode("".join(f"{path}\n" for path in modes))
    digests = run_git(top, "hash-object", "--stdin-paths", stdin=asked, top=top) if modes else b""
    if digests is None or "" in found.values():
        return None
    return found | {
        path: f"{modes[path]} {digest}" for path, digest in zip(modes, digests.decode().split(), strict=True)
    }


def _plain_folder(root: Path, closed: Closed) -> dict[str, str] | None:
    if root in (root.parent, Path(os.path.realpath(os.path.expanduser("~")))):
        return None
    listed = (entry for entry in FileList(root, lambda _: "") if isinstance(entry, str) and is_work(root, entry))
    paths = list(islice(listed, MAX_PLAIN_FILES + 1))
    if len(paths) > MAX_PLAIN_FILES:
        return None
    found = {}
    for path in filter(lambda path: os.path.lexists(root / path), paths):
        file = root / path
        status = file.lstat()
        found[path] = (
            hashlib.sha256(file.read_bytes()).hexdigest() if _may_read(file, status, closed) else _stamp(status)
        )
    return found


def _may_read(file: Path, status: os.stat_result, closed: Closed) -> bool:
    ordinary = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_DOCUMENT_BYTES and os.access(file, os.R_OK)
    return ordinary and not holds_secrets(file.name) and not closed(file)


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _state_inside(top: Path) -> str:
    return _way_down(top, state_home())


@functools.lru_cache(maxsize=32)
def _way_down(top: Path, folder: Path) -> str:
    real = Path(os.path.realpath(folder))
    return f"{real.relative_to(top).as_posix()}/" if real.is_relative_to(top) else ""


class Worktree(NamedTuple):
    root: Path
    thread: str


def thread_of(root: Path) -> str:
    """Empty outside git, and on a detached HEAD. It reads HEAD itself, since starting git costs more than a query."""
    top = top_level(root)
    records = git_folder_of(top) if top else None
    head = ""
    with suppress(OSError):
        head = (records / "HEAD").read_bytes().decode("utf-8", "replace").strip() if records else ""
    if head.endswith("/.invalid"):  # the refs are in a reftable
        return position_of(root).branch
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else ""


def worktrees_of(root: Path) -> list[Worktree]:
    """The same folder in each checkout of the repository, the main one first."""
    top = top_level(root)
    answer = os.fsdecode(run_git(root, "worktree", "list", "--porcelain") or b"") if top else ""
    tops = [Path(os.path.realpath(line[9:])) for line in answer.split("\n") if line.startswith("worktree ")]
    inner = root.relative_to(top or root)
    roots = [each / inner for each in tops if git_folder_of(each) and os.path.isdir(each / inner)]
    return [Worktree(each, thread_of(each)) for each in (roots if root in roots else [root, *roots])]


def tip_of(root: Path, thread: str) -> str:
    """Empty if there is no such branch."""
    found = run_git(root, "show-ref", "--verify", "--hash", f"refs/heads/{thread}") if "\0" not in thread else None
    return (found or b"").decode().strip()


def is_ancestor(root: Path, commit: str, of: str = "HEAD") -> bool:
    return bool(_COMMIT.fullmatch(commit)) and run_git(root, "merge-base", "--is-ancestor", commit, of) is not None


def is_on_a_branch(root: Path, commit: str) -> bool:
    """False for a commit that a rebase or a reset left behind, or that never was."""
    asked = "for-each-ref", "--count=1", "--contains", commit, "refs/heads"
    return bool(_COMMIT.fullmatch(commit) and run_git(root, *asked))


def is_committed(root: Path, path: str) -> bool:
    return not run_git(root, "status", "--porcelain", "--untracked-files=all", "--", f":(literal){path}")
