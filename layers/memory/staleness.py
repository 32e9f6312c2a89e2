"""Decides whether a memory is stale, by finding the code that it cites: in its place, moved, changed or gone."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from cachetools import LRUCache

from ...vaults.errors import BadInputError
from ...vaults.git import GitError, ask_git, run_git
from ...vaults.index.skip_causes import SkipCause
from ...vaults.roots import common_git_folder, file_stamp, head_files
from ..git.repositories import changed_files, is_outside
from ..git.worktree import TRUNKS, LineOfWork, current_branch, is_committed, list_worktrees
from ..indexing.visible_files import VisibleFiles
from ..parsing.outline import Document
from ..perimeter.admitted import Skipped
from ..reply import PROJECT, located
from ..text.decoding import split_lines
from .citations import (
    Edit,
    code_digest,
    committed_lines,
    enclosing_symbol,
    file_digest,
    fingerprint,
    follow_edit,
    line_checksums,
    original_of,
    spans_with_code,
    symbol_span,
)
from .records import Citation, Memory

# Tells whether the work during which a memory was stored has reached this checkout.

_SECONDS = 1.0
"""For all of one request's comparisons. A branch that is left unexamined counts as unmerged."""
_MOST_COMPARED_FILES = 50
_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_CHANGED_LINE = re.compile(rb"^(?:\+(?!\+\+ )|-(?!-- )).*\w.*", re.MULTILINE)
_arrived: dict[tuple[Path, str, str], bool] = {}
"""By the root, its HEAD and another commit, so that an answer is never out of date."""
_MOST_ANSWERS, _TRUSTED_SECONDS = 5000, 30
_answers = LRUCache[object, tuple[bool, int | None, float]](_MOST_ANSWERS)
_ANSWERS_LOCK = threading.Lock()

Later = Callable[..., object]
"""Runs a function with its arguments, after the request."""


class Branches:
    """The branches of one worktree's repository, for one request. Memories of its own branch start no git."""

    def __init__(self, root: Path, later: Later | None = None) -> None:
        """With `later`, no git is started here. That is given the work, and until it is done the answer is yes."""
        self._root, self._later = root, later
        self._seconds_left = _SECONDS
        self._is_at_work = lru_cache(None)(self._has_uncommitted_work)

    def is_unmerged(self, memory: Memory) -> bool:
        """Whether a memory belongs to work that HEAD lacks. What is stored on a trunk holds for the branches too."""
        branch, commit = memory.thread, memory.commit
        if (branch and branch == self._own) or branch in TRUNKS or not _COMMIT.fullmatch(commit):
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


def _only_commits_since(root: Path, moves: int | None) -> bool:
    """Whether HEAD has lost nothing since its log had this length."""
    with suppress(OSError, IndexError), head_files(root)[1].open("rb") as log:
        return log.seek(moves or 0) <= os.fstat(log.fileno()).st_size and all(b"\tcommit: " in line for line in log)
    return True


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


# Decides whether a memory is stale, by finding the code that it cites: in its place, moved, changed or gone.

State = Literal["fresh", "moved", "changed", "gone", "elsewhere"]
FileFinder = Callable[[str, Sequence[str]], list[str]]
"""For a vault and some terms, the files that hold them all."""

_FILES_TRIED = 12
_FILES_AT_ONCE = 50
CACHED_MATCHES = 20_000


@dataclass(frozen=True, slots=True)
class CitationState:
    """Where a citation stands now.

    `elsewhere` is on a branch that is not merged, or where it cannot be checked.
    """

    state: State
    vault: str
    path: str
    start: int
    end: int
    symbol: str
    branch: str | None = None
    unchecked: str | None = None
    """Why the code cannot be looked at here."""
    change: str | None = None
    """What was added and removed, where that is known."""
    placed: bool = True
    """The lines are those of the file as it is now. Otherwise they are where the code once stood."""
    minor: bool | None = None
    """It has changed, but only a little, and not in what the memory speaks of."""

    @property
    def stale(self) -> bool:
        """Whether this citation makes its memory stale. Neither a move nor a minor change does."""
        return self.state in ("changed", "gone") and not self.minor

    def as_text(self) -> str:
        """The place, the symbol and, unless it is fresh, its state."""
        remark = self.state
        if self.branch:
            remark = f"on branch {self.branch}"
        elif self.minor:
            remark = "changed in another part"
        elif self.unchecked:
            remark = self.unchecked
        parts = [f"{located(self.vault, self.path)}:{self.start}-{self.end}"]
        if self.symbol:
            parts.append(self.symbol)
        if self.state != "fresh":
            parts.append(f"({remark})")
        if self.change:
            parts.append(self.change)
        return " ".join(parts)


class _Match(NamedTuple):
    """What one file has of a citation."""

    same: bool
    start: int = 0
    """0 if the file has neither the code nor its symbol."""
    end: int = 0
    symbol: str = ""
    edit: Edit | None = None
    """What became of the code, if this is its own file and it is not the same."""


CitationCache = MutableMapping[tuple[Citation, str], _Match]
"""What was found before, by a citation and a file's digest, so that an entry is never out of date."""
_CACHE_LOCK = threading.Lock()
"""Requests share a cache, and one that evicts is not safe across threads."""


class CitationChecker:
    """Checks memories' citations against the files of one worktree, for one request. `matches` may outlive it."""

    def __init__(
        self,
        visible_by_vault: dict[str, VisibleFiles],
        files_with_terms: FileFinder,
        matches: CitationCache,
        later: Later | None = None,
    ) -> None:
        """With `later`, what only git can say of branches is left to that."""
        self._visible_by_vault, self._matches = visible_by_vault, matches
        self.project_files = visible_by_vault[PROJECT]
        self._root = self.project_files.root
        self._files_with_terms = cache(files_with_terms)
        self._file_digest = cache(lambda vault, path: file_digest(visible_by_vault[vault], path))
        self._line_checksums = lru_cache(8)(lambda vault, path: line_checksums(visible_by_vault[vault], path))
        self.branches_at = cache(lambda home: Branches(Path(os.path.normpath(self._root / home)), later))
        """The branches of the repository that keeps the memories with this `home`."""
        self._committed_lines = cache(
            lambda vault, commit, path: committed_lines(visible_by_vault[vault].root, commit, path)
        )
        self._left_out = cache(lambda: _outside_sparse_checkout(self._root))
        self._states: dict[tuple[str, Citation], CitationState] = {}

    def prepare(self, memories: Iterable[Memory]) -> None:
        """Parses the files that changed in batches, which costs far less than one at a time."""
        cites = [each for memory in memories for each in memory.cites]
        for vault, visible in self._visible_by_vault.items():
            paths = sorted({each.path for each in cites if each.vault == vault and self._needs_parsing(each)})
            for first in range(0, len(paths), _FILES_AT_ONCE):
                visible.prepare(paths[first : first + _FILES_AT_ONCE])

    def recheck(self, memory: Memory) -> list[CitationState]:
        """Where each of a memory's citations stands now."""
        for citation in memory.cites:
            if (memory.id, citation) not in self._states:
                self._states[memory.id, citation] = self._find(memory, citation)
        return [self._states[memory.id, citation] for citation in memory.cites]

    def cite_again(self, citation: Citation, found: CitationState) -> Citation | None:
        """A new citation of the code where it was `found`. None if nothing is left of it."""
        visible = self._visible_by_vault[found.vault]
        document = visible.view(found.path).document
        if document is None or not found.placed:
            return None
        symbol, span = "", (found.start, found.end)
        edit = self._match_in_file(citation, found.path).edit
        if citation.form == "file":
            span = None
        elif citation.form == "symbol" and found.state != "gone":
            symbol = found.symbol
        elif citation.form == "symbol":  # it may have a new name
            renamed = enclosing_symbol(document, found.start, found.end)
            symbol = renamed if symbol_span(document, renamed) == span else ""
        if edit and edit.deleted:
            symbol = enclosing_symbol(document, found.start, found.end)
            if not symbol:
                return None
        try:
            renewed = fingerprint(found.vault, found.path, document, symbol, span)
        except BadInputError:  # only blank lines are left there
            return None
        digest, committed = self._file_digest(found.vault, found.path), is_committed(visible.root, found.path)
        return renewed.model_copy(update={"file": digest, "committed": committed})

    def line_checksums(self, vault: str, path: str) -> frozenset[int]:
        """The checksums of a file's lines. Code that moved there has its first line among them."""
        return self._line_checksums(vault, path) if vault in self._visible_by_vault else frozenset()

    def is_stale(self, memory: Memory | None) -> bool:
        """Whether any code that the memory cites has changed or gone."""
        return memory is not None and any(found.stale for found in self.recheck(memory))

    def _needs_parsing(self, citation: Citation) -> bool:
        digest = self._file_digest(citation.vault, citation.path)
        return digest not in ("", citation.file) and (citation, digest) not in self._matches

    def _find(self, memory: Memory, citation: Citation) -> CitationState:
        vault, path = citation.vault, citation.path
        gone = CitationState("gone", vault, path, citation.start, citation.end, citation.symbol, placed=False)
        if vault not in self._visible_by_vault:
            return replace(gone, state="elsewhere", unchecked="that vault is not here")
        if is_outside(path):
            return replace(gone, state="elsewhere", unchecked="outside this folder")
        match = self._match_in_file(citation, path, memory.commit)
        if match.same:
            in_place = citation.form == "file" or (match.start, match.end) == (citation.start, citation.end)
            state = "fresh" if in_place or not citation.digest else "moved"
            return CitationState(state, vault, path, match.start, match.end, match.symbol)
        has_file = bool(self._file_digest(vault, path))
        if not has_file and (reason := self._why_unchecked(vault, path)):
            return replace(gone, state="elsewhere", unchecked=reason)
        # While its symbol is still here, a copy of the old code in another file is only a copy.
        if not match.start and citation.digest and (moved := self._in_another_file(citation, memory.home)):
            return moved
        found = _edited_state(gone, match, has_file)
        if vault == PROJECT and self.branches_at(memory.home).may_hold_code(memory, committed=citation.committed):
            return replace(found, state="elsewhere", branch=memory.thread, change=None, placed=bool(match.start))
        if found.state == "changed" and match.edit and not match.edit.bears_on(memory.text, citation.symbol):
            return replace(found, minor=True)
        return found

    def _why_unchecked(self, vault: str, path: str) -> str:
        """Why a file that cannot be read may hold the cited code all the same. Empty if it is really gone."""
        verdict = self._visible_by_vault[vault].perimeter.admit(path)
        if isinstance(verdict, Skipped) and verdict.cause is SkipCause.TOO_LARGE:
            return "the file is too large to check"
        return "outside the sparse checkout" if vault == PROJECT and path in self._left_out() else ""

    def _in_another_file(self, citation: Citation, home: str) -> CitationState | None:
        """An inner repository's code is not followed out of it, where it could not be seen from there."""
        vault, name = citation.vault, citation.path.rpartition("/")[2]
        if not citation.symbol and not citation.distinctive and self._file_digest(vault, citation.path):
            return None
        paths = [path for path in self._files_with_terms(vault, citation.clues) if path != citation.path]
        paths = [path for path in paths if path.startswith(f"{home}/") or not home or is_outside(home)]
        for path in sorted(paths, key=lambda path: (path.rpartition("/")[2] != name, path))[:_FILES_TRIED]:
            match = self._match_in_file(citation, path)
            renamed = self._file_digest(vault, path) == citation.file
            if match.same and (renamed or citation.distinctive or _same_name(match.symbol, citation.symbol)):
                return CitationState("moved", vault, path, match.start, match.end, match.symbol)
        return None

    def _match_in_file(self, citation: Citation, path: str, commit: str = "") -> _Match:
        digest = self._file_digest(citation.vault, path)
        if not digest:
            return _Match(False)
        if digest == citation.file:
            return _Match(True, citation.start, citation.end, citation.symbol)
        with _CACHE_LOCK:
            match = self._matches.get((citation, digest))
        if match is None:
            visible = self._visible_by_vault[citation.vault]
            document = visible.view(path).document
            match = _match_in_document(document, citation) if document else _Match(False)
            if document and not match.same and path == citation.path:
                match = self._with_edit(match, citation, document, commit)
            if document and file_digest(visible, path) == digest:
                with _CACHE_LOCK:
                    self._matches[citation, digest] = match
        return match

    def _with_edit(self, match: _Match, citation: Citation, document: Document, commit: str) -> _Match:
        """Adds to a match what became of the code. A whole file that only grew counts as the same."""
        original = original_of(citation, self._committed_lines(citation.vault, commit, citation.path))
        symbol = (match.start, match.end) if match.start else None
        edit = follow_edit(citation, original, split_lines(document.text), symbol) if original else None
        if edit and edit.only_grew and citation.form == "file":
            return match._replace(same=True)
        return match._replace(edit=edit)


def _edited_state(gone: CitationState, match: _Match, has_file: bool) -> CitationState:
    """The state of code that is nowhere as it was. It has changed if its symbol is left, or if it never had one."""
    state = "changed" if match.start or (has_file and not gone.symbol) else "gone"
    if match.edit:
        return replace(
            gone, state=state, start=match.edit.start, end=match.edit.end, change=match.edit.summary, placed=True
        )
    if match.start:
        return replace(gone, state=state, start=match.start, end=match.end, placed=True)
    return replace(gone, state=state, placed=state == "changed")


def _outside_sparse_checkout(root: Path) -> set[str]:
    """The files that git tracks, but was told to leave off the disk."""
    if run_git(root, "config", "--bool", "core.sparseCheckout") != b"true\n":
        return set()
    entries = (run_git(root, "ls-files", "-z", "-t") or b"").decode("utf-8", "replace").split("\0")
    return {entry[2:] for entry in entries if entry.startswith("S ")}


def _match_in_document(document: Document, citation: Citation) -> _Match:
    """Looks for the cited code: under its symbol's name first, then in any lines with the same digest."""
    lines = split_lines(document.text)
    if citation.form == "file":
        return _Match(not citation.digest or bool(spans_with_code(lines, citation)), 1, max(len(lines), 1))
    own_span = symbol_span(document, citation.symbol)
    if not citation.digest:  # it was written by hand, so only its place is known
        place = own_span if citation.form == "symbol" else (citation.start, citation.end)
        return _Match(True, *place, citation.symbol) if place and place[0] <= len(lines) else _Match(False)
    if citation.form == "symbol" and own_span:
        return _Match(code_digest(lines[own_span[0] - 1 : own_span[1]]) == citation.digest, *own_span, citation.symbol)
    spans = spans_with_code(lines, citation)
    for start, end in spans:
        symbol = enclosing_symbol(document, start, end)
        whole = citation.form == "lines" or not symbol or (symbol_span(document, symbol) or (0, 0))[1] == end
        alike = symbol == citation.symbol or (not own_span and _same_name(symbol, citation.symbol))
        unmistakable = citation.distinctive and (not own_span or len(spans) == 1)
        if whole and (alike or unmistakable):
            return _Match(True, start, end, symbol)
    return _Match(False, *own_span, citation.symbol) if own_span else _Match(False)


def _same_name(one: str, other: str) -> bool:
    return bool(one) and one.rpartition(".")[2] == other.rpartition(".")[2]
