"""Tells whether the work during which a memory was stored has reached this checkout: merged, squashed or rebased."""

import os
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path

from cachetools import LRUCache, cached

from ...vaults.git import FULL_HASH, Git, GitError
from ...vaults.roots import common_git_folder, file_stamp, head_files
from ..git.repositories import changed_files
from ..git.worktree import TRUNKS, LineOfWork, current_branch, list_worktrees
from .records import Memory

_SECONDS = 1.0
"""For all of one request's comparisons. A branch that no request has examined then counts as unmerged."""
_MOST_COMPARED_FILES = 50
_CHANGED_LINE = re.compile(rb"^(?:\+(?!\+\+ )|-(?!-- )).*\w.*", re.MULTILINE)
_MOST_ANSWERS, _TRUSTED_SECONDS = 5000, 30
_answers = LRUCache[object, tuple[bool, int | None, float]](_MOST_ANSWERS)
_in_history = LRUCache[object, bool](_MOST_ANSWERS)
_ANSWERS_LOCK = threading.Lock()

Later = Callable[..., object]
"""Runs a function with its arguments, after the request."""


class Branches:
    """The branches of one worktree's repository, for one request. Memories of its own branch start no git."""

    def __init__(self, root: Path, later: Later | None = None) -> None:
        """With `later`, no git is started here. That is given the work, and until it is done the answer is yes."""
        self._root, self._later = root, later
        self._seconds_left = _SECONDS
        self._is_at_work = cache(self._has_uncommitted_work)

    def is_unmerged(self, memory: Memory) -> bool:
        """Whether a memory belongs to work that HEAD lacks. What is stored on a trunk holds for the branches too."""
        branch, commit = memory.thread, memory.commit
        if (branch and branch == self._own) or branch in TRUNKS or not FULL_HASH.fullmatch(commit):
            return False
        return self._answer(Branches._is_other_work, branch, commit, memory.time)

    def may_hold_code(self, memory: Memory, *, committed: bool) -> bool:
        """Whether code that a memory cites may be missing only for want of a merge."""
        is_other = memory.thread not in ("", self._own)
        return is_other and self._answer(Branches._may_hold, memory.thread, memory.commit, committed)

    def _answer(self, question: Callable[..., bool], branch: str, *details: object) -> bool:
        """An earlier answer stands in while both branches are where they were, or HEAD has only gained a commit."""
        common = common_git_folder(self._root) or self._root
        refs = [common / name for name in ("packed-refs", "reftable/tables.list", f"refs/heads/{branch}")]
        key = self._root, self._own, question, branch, details, *map(file_stamp, refs if "\0" not in branch else ())

        def ask(branches: Branches) -> bool:
            answer = question(branches, branch, *details)
            with _ANSWERS_LOCK:
                _answers[key] = answer, branches._moves, time.monotonic()
            return answer

        if self._later is None:
            return ask(self)
        with _ANSWERS_LOCK:
            answer, moves, asked = _answers.get(key, (True, None, 0))
        if moves != self._moves or time.monotonic() > asked + _TRUSTED_SECONDS:
            self._later(ask, Branches(self._root))
        return answer or not _only_commits_since(self._root, moves)

    @cached_property
    def _moves(self) -> int:
        """How long the log of HEAD's moves is."""
        return sum((file_stamp(log) or (0,))[0] for log in head_files(self._root)[1:])

    def _is_other_work(self, branch: str, commit: str, stored: float) -> bool:
        """This branch may be that very one, renamed and rebased since."""
        return self._is_lacking(branch, commit) and not (branch and self._line.holds(branch, commit, stored))

    def _is_lacking(self, branch: str, commit: str) -> bool:
        tip = self._tips.get(f"refs/heads/{branch}")
        if not self._has_arrived(commit):
            return not (tip and self._has_arrived(tip))  # a rebase may have replaced that commit
        if tip is None:
            return False
        if tip == commit:
            return self._is_at_work(branch)
        return not self._has_arrived(tip) and commit in _starts_of(self._root, self._tips["HEAD"], branch, tip)

    def _may_hold(self, branch: str, commit: str, committed: bool) -> bool:
        tip = self._tips.get(f"refs/heads/{branch}")
        if tip is None:
            return False
        if not self._has_arrived(commit):
            return not self._has_arrived(tip)
        return not committed and (tip == commit or not self._has_arrived(tip))

    @cached_property
    def _own(self) -> str:
        return current_branch(self._root)

    @cached_property
    def _line(self) -> LineOfWork:
        return LineOfWork(self._root, self._own)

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
        if head is None or head == commit or not FULL_HASH.fullmatch(commit):
            return head is None or head == commit
        if self._seconds_left <= 0:
            with _ANSWERS_LOCK:
                return _in_history.get((self._root, head, commit), False)
        started = time.monotonic()
        try:
            return _is_in_history(self._root, head, commit)
        except GitError:
            return False
        finally:
            self._seconds_left -= time.monotonic() - started


def _only_commits_since(root: Path, moves: int | None) -> bool:
    """Whether HEAD has lost nothing since its log had this length."""
    with suppress(OSError, IndexError), head_files(root)[1].open("rb") as log:
        return log.seek(moves or 0) <= os.fstat(log.fileno()).st_size and all(b"\tcommit: " in line for line in log)
    return True


@lru_cache(maxsize=32)
def _tips_of(root: Path, _stamps: object) -> dict[str, str]:
    listed = Git(root).text("show-ref", "--head", "--heads")
    return {name: commit for commit, _, name in (line.partition(" ") for line in listed.split("\n"))}


@cached(_in_history, lock=_ANSWERS_LOCK)
def _is_in_history(root: Path, head: str, commit: str) -> bool:
    """Whether `head` has a commit, or most of the lines that it and its ancestors changed, as after a squash.

    A commit that git no longer has is too old to be work in progress.
    """
    git = Git(root)
    if not git.commit_named(commit):
        return True
    base = git.text("merge-base", head, commit)
    if base in (commit, "", head):
        return base == commit
    names = git.fields("diff", "--name-only", "--no-renames", "--no-relative", base, commit)
    paths = [f":(top,literal){name}" for name in names[:_MOST_COMPARED_FILES]]
    patch = "-U0", "--no-color", "--no-renames", "--no-relative"
    theirs = set(_CHANGED_LINE.findall(git.output("diff", *patch, base, commit, "--", *paths)))
    if not theirs:
        return False
    ours = Git(root, seconds=2 * _SECONDS).output("log", "-p", "--format=", *patch, f"{base}..{head}", "--", *paths)
    return 2 * len(theirs.intersection(_CHANGED_LINE.findall(ours))) > len(theirs)


@lru_cache(maxsize=256)
def _starts_of(root: Path, head: str, branch: str, tip: str) -> set[str]:
    """The commits from which a branch's unmerged work set out: where it leaves `head`, and where it was made."""
    git = Git(root, or_nothing=True)
    return {*git.text("merge-base", head, tip).split(), *git.reflog(f"refs/heads/{branch}", "%H")[-1:]}
