"""Decides whether a memory is stale, by finding the code that it cites: in its place, moved, changed or gone.

Line ends, blank lines and common indentation do not count. Neither does a whole file's growing, nor a small edit to a
symbol in lines that the memory's words do not point to.
"""

import os
import threading
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from ...vaults.errors import BadInputError
from ...vaults.git import Git
from ...vaults.index.skip_causes import SkipCause
from ..git.repositories import is_outside
from ..git.worktree import is_committed
from ..indexing.visible_files import VisibleFiles
from ..parsing.outline import Document
from ..perimeter.admitted import Skipped
from ..reply import PROJECT, located
from ..text.decoding import split_lines
from .branches import Branches, Later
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

State = Literal["fresh", "moved", "changed", "gone", "elsewhere"]
_FileFinder = Callable[[str, Sequence[str]], list[str]]
"""For a vault and some terms, the files that hold them all."""

_FILES_TRIED = 12
_FILES_AT_ONCE = 50
CACHED_MATCHES = 20_000
_CACHE_LOCK = threading.Lock()
"""Requests share a cache, and one that evicts is not safe across threads."""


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


class CitationChecker:
    """Checks memories' citations against the files of one worktree, for one request. `matches` may outlive it."""

    def __init__(
        self,
        visible_by_vault: dict[str, VisibleFiles],
        files_with_terms: _FileFinder,
        matches: CitationCache,
        later: Later | None,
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

    def cite_again(self, memory: Memory) -> tuple[tuple[Citation, ...], list[str]]:
        """A memory's citations, made again from today's code, and a note on each that is left out as gone."""
        citations, notes = [], []
        for citation, found in zip(memory.cites, self.recheck(memory), strict=True):
            if renewed := citation if found.state == "elsewhere" else self._cite_where_found(citation, found):
                citations.append(renewed)
            else:
                notes.append(f"it no longer cites {found.symbol or found.path}, which is gone")
        return tuple(dict.fromkeys(citations)), notes

    def line_checksums(self, vault: str, path: str) -> frozenset[int]:
        """The checksums of a file's lines. Code that moved there has its first line among them."""
        return self._line_checksums(vault, path) if vault in self._visible_by_vault else frozenset()

    def is_stale(self, memory: Memory | None) -> bool:
        """Whether any code that the memory cites has changed or gone."""
        return memory is not None and any(found.stale for found in self.recheck(memory))

    def _cite_where_found(self, citation: Citation, found: CitationState) -> Citation | None:
        """None if nothing is left of the code."""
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
    git = Git(root, or_nothing=True)
    return set(git.not_checked_out() if git.text("config", "--bool", "core.sparseCheckout") == "true" else ())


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
