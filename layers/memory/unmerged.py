"""Tells whether the work during which a memory was stored has reached this checkout."""

import re
import time
from functools import cached_property, lru_cache
from pathlib import Path

from ...vaults.git import GitError, ask_git, run_git
from ...vaults.roots import common_git_folder, file_stamp, head_files
from ..repositories import changed_files
from ..worktree import TRUNKS, current_branch, list_worktrees

_SECONDS = 1.0
"""For all of one request's comparisons. A branch that is left unexamined counts as unmerged."""
_MOST_COMPARED_FILES = 50
_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_CHANGED_LINE = re.compile(rb"^(?:\+(?!\+\+ )|-(?!-- )).*\w.*", re.MULTILINE)
_arrived: dict[tuple[Path, str, str], bool] = {}
"""By the root, its HEAD and another commit, so that an answer is never out of date."""
_MOST_ANSWERS = 5000


class Branches:
    """The branches of one worktree's repository, for one request. Memories of its own branch start no git."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._seconds_left = _SECONDS
        self._is_at_work = lru_cache(None)(self._has_uncommitted_work)

    def is_unmerged(self, branch: str, commit: str) -> bool:
        """Whether something that was stored on this branch and commit belongs to work that HEAD lacks.

        What is stored on a trunk holds for the branches too.
        """
        if (branch and branch == self._own) or branch in TRUNKS or not _COMMIT.fullmatch(commit):
            return False
        tip = self._tips.get(f"refs/heads/{branch}")
        if not self._has_arrived(commit):
            return not (tip and self._has_arrived(tip))  # a rebase may have replaced that commit
        if tip is None:
            return False
        if tip == commit:
            return self._is_at_work(branch)
        return not self._has_arrived(tip) and commit in _starts_of(self._root, self._tips["HEAD"], branch, tip)

    def may_hold_code(self, branch: str, commit: str, *, committed: bool) -> bool:
        """Whether code that was cited on this branch and commit may be missing only for want of a merge."""
        tip = self._tips.get(f"refs/heads/{branch}") if branch and branch != self._own else None
        if tip is None:
            return False
        if not self._has_arrived(commit):
            return not self._has_arrived(tip)
        return not committed and (tip == commit or not self._has_arrived(tip))

    @cached_property
    def _own(self) -> str:
        return current_branch(self._root)

    @cached_property
    def _tips(self) -> dict[str, str]:
        """git is asked again only when one of the files that hold the branches has changed."""
        common = common_git_folder(self._root)
        if common is None:
            return {}
        refs = [common / "packed-refs", common / "reftable/tables.list", *common.glob("refs/heads/**/*")]
        try:
            return _tips_of(self._root, tuple(map(file_stamp, [*head_files(self._root), *refs])))
        except GitError:
            return {}

    def _has_uncommitted_work(self, branch: str) -> bool:
        try:
            return any(each.thread == branch and changed_files(each.root) for each in list_worktrees(self._root))
        except GitError:
            return True

    def _has_arrived(self, commit: str) -> bool:
        head = self._tips.get("HEAD")
        if head is None or head == commit or not _COMMIT.fullmatch(commit):
            return head is None or head == commit
        key, started = (self._root, head, commit), time.monotonic()
        if (known := _arrived.get(key)) is not None or self._seconds_left <= 0:
            return bool(known)
        try:
            arrived = _is_in_history(self._root, head, commit)
        except GitError:
            return False
        finally:
            self._seconds_left -= time.monotonic() - started
        if len(_arrived) >= _MOST_ANSWERS:
            _arrived.clear()
        _arrived[key] = arrived
        return arrived


@lru_cache(maxsize=32)
def _tips_of(root: Path, _stamps: object) -> dict[str, str]:
    listed = ask_git(root, "show-ref", "--head", "--heads", may_say_no=True).decode("utf-8", "replace")
    return {name: commit for commit, _, name in (line.partition(" ") for line in listed.split("\n"))}


def _is_in_history(root: Path, head: str, commit: str) -> bool:
    """Whether `head` has a commit, or most of the lines that it and its ancestors changed, as after a squash.

    A commit that git no longer has is too old to be work in progress.
    """
    if not ask_git(root, "rev-parse", "-q", "--verify", f"{commit}^{{commit}}", may_say_no=True):
        return True
    base = ask_git(root, "merge-base", head, commit, may_say_no=True).decode().strip()
    if base in (commit, "", head):
        return base == commit
    names = ask_git(root, "diff", "-z", "--name-only", "--no-renames", "--no-relative", base, commit).split(b"\0")[:-1]
    paths = [f":(top,literal){name.decode('utf-8', 'surrogateescape')}" for name in names[:_MOST_COMPARED_FILES]]
    patch = "-U0", "--no-color", "--no-renames", "--no-relative"
    theirs = set(_CHANGED_LINE.findall(ask_git(root, "diff", *patch, base, commit, "--", *paths)))
    if not theirs:
        return False
    ours = ask_git(root, "log", "-p", "--format=", *patch, f"{base}..{head}", "--", *paths, seconds=2 * _SECONDS)
    return 2 * len(theirs.intersection(_CHANGED_LINE.findall(ours))) > len(theirs)


@lru_cache(maxsize=256)
def _starts_of(root: Path, head: str, branch: str, tip: str) -> set[str]:
    """The commits from which a branch's unmerged work set out: where it leaves `head`, and where it was made."""
    base = run_git(root, "merge-base", head, tip) or b""
    reflog = run_git(root, "log", "--walk-reflogs", "--format=%H", f"refs/heads/{branch}", "--") or b""
    return {*base.decode().split(), *reflog.decode().split()[-1:]}
