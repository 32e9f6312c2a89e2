"""Makes a citation of some code, and finds that code again: in its place, moved, changed or gone."""

import hashlib
import textwrap
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

from ...vaults.errors import BadInputError
from ..parsing.documents import Document
from ..parsing.outline import Symbol
from ..perimeter.admitted import Admitted, read_admitted
from ..reply import PROJECT, located
from ..text.decoding import split_lines
from ..text.terms import terms
from ..tiers import Tier
from ..visible_files import VisibleFiles
from ..worktree import is_ancestor, thread_of, tip_of
from .records import Citation, Memory

State = Literal["fresh", "moved", "changed", "gone", "elsewhere"]
Holders = Callable[[str, Sequence[str]], list[str]]
"""For a vault and some terms, the files that hold them all."""

_DISTINCTIVE_CHARS = 60
_CLUES = 4
_FILES_TRIED = 12
_FILES_AT_ONCE = 50
_REMEMBERED = 20_000


@dataclass(frozen=True, slots=True)
class CitationState:
    """Where a citation stands now. `elsewhere` is on a branch that is not merged, or in a vault that is not here."""

    state: State
    vault: str
    path: str
    start: int
    end: int
    symbol: str
    branch: str | None = None

    @property
    def stale(self) -> bool:
        return self.state in ("changed", "gone")

    def as_text(self) -> str:
        remarks = {"fresh": "", "elsewhere": f"on branch {self.branch}" if self.branch else "that vault is not here"}
        remark = remarks.get(self.state, self.state)
        where = f"{located(self.vault, self.path)}:{self.start}-{self.end}"
        return " ".join(filter(None, [where, self.symbol, f"({remark})" * bool(remark)]))


class _Look(NamedTuple):
    """What one file has of a citation."""

    same: bool
    start: int = 0
    """0 if the file has neither the code nor its symbol."""
    end: int = 0
    symbol: str = ""


CitationCache = dict[tuple[Citation, str], _Look]
"""By a citation and a file's digest, so an entry is never out of date."""


def cite(vault: str, path: str, document: Document, symbol: str, span: tuple[int, int] | None) -> Citation:
    """Of a symbol's whole name, else of some lines, else of the file."""
    lines = split_lines(document.text)
    form = "symbol" if symbol else "lines" if span else "file"
    start, end = _span(document, symbol) or span or (1, len(lines))
    numbers = [at for at in range(start, min(end, len(lines)) + 1) if lines[at - 1].strip()]
    if not numbers:
        raise BadInputError(f"{located(vault, path)} has no text there; cite lines that say something")
    start, end = numbers[0], numbers[-1]
    code = lines[start - 1 : end]
    symbol = symbol or _around(document, start, end)
    named = terms(symbol.rpartition(".")[2])[:1]
    longest = sorted(dict.fromkeys(terms("\n".join(code[:20]))), key=lambda term: -len(term))
    return Citation(
        vault=vault,
        path=path,
        form=form,
        symbol=symbol[:4096] if form != "file" else "",
        start=start,
        end=end,
        digest=_digest(code),
        lines=len(numbers),
        first=_checksum(code[0]),
        distinctive=sum(len(line.strip()) for line in code) >= _DISTINCTIVE_CHARS,
        clues=tuple(dict.fromkeys(named * (form == "symbol") + longest))[:_CLUES],
    )


def file_digest(visible: VisibleFiles, path: str) -> str:
    """Empty for a file that is missing, or that its name puts out of sight."""
    admitted = visible.perimeter.admit(path)
    if not isinstance(admitted, Admitted):
        return ""
    tier = visible.perimeter.default_tier if admitted.rule_tier is None else admitted.rule_tier
    try:
        return hashlib.sha256(read_admitted(visible.root, admitted)).hexdigest()[:16] * (tier <= Tier.SEMI_PRIVATE)
    except OSError:
        return ""


class CitationChecker:
    """Serves one request in one worktree. `sights` has one for each vault, and `looks` may outlive it."""

    def __init__(self, visible_by_vault: dict[str, VisibleFiles], holders: Holders, looks: CitationCache) -> None:
        self._visible_by_vault, self._looks = visible_by_vault, looks
        self._root = visible_by_vault[PROJECT].root
        self._holders = cache(holders)
        self._file = cache(lambda vault, path: file_digest(visible_by_vault[vault], path))
        self._thread = cache(lambda: thread_of(self._root))
        self._tip = cache(lambda thread: tip_of(self._root, thread))
        self._merged = cache(lambda commit: is_ancestor(self._root, commit))

    def prepare(self, memories: Iterable[Memory]) -> None:
        """Parses the files that changed in batches, which costs far less than one at a time."""
        cites = [each for memory in memories for each in memory.cites]
        for vault, visible in self._visible_by_vault.items():
            changed = {
                each.path
                for each in cites
                if each.vault == vault
                and (digest := self._file(vault, each.path)) not in ("", each.file)
                and (each, digest) not in self._looks
            }
            paths = sorted(changed)
            for first in range(0, len(paths), _FILES_AT_ONCE):
                visible.prepare(paths[first : first + _FILES_AT_ONCE])

    def recheck(self, memory: Memory) -> list[CitationState]:
        return [self._find(memory, citation) for citation in memory.cites]

    def is_stale(self, memory: Memory | None) -> bool:
        return memory is not None and any(found.stale for found in self.recheck(memory))

    def _find(self, memory: Memory, citation: Citation) -> CitationState:
        vault = citation.vault
        was = CitationState("gone", vault, citation.path, citation.start, citation.end, citation.symbol)
        if vault not in self._visible_by_vault:
            return replace(was, state="elsewhere")
        look = self._look(citation, citation.path)
        if look.same:
            state = "fresh" if (look.start, look.end) == (citation.start, citation.end) else "moved"
            return CitationState(state, vault, citation.path, *look[1:])
        # While its symbol is still here, a copy of the old code in another file is only a copy.
        if not look.start and (moved := self._in_another_file(citation)):
            return moved
        if vault == PROJECT and self._is_unmerged(memory, citation):
            return replace(was, state="elsewhere", branch=memory.thread)
        if look.start:
            return CitationState("changed", vault, citation.path, *look[1:])
        still_there = self._file(vault, citation.path) and not citation.symbol
        return replace(was, state="changed") if still_there else was

    def _in_another_file(self, citation: Citation) -> CitationState | None:
        vault, name = citation.vault, citation.path.rpartition("/")[2]
        if not citation.symbol and not citation.distinctive and self._file(vault, citation.path):
            return None
        paths = [path for path in self._holders(vault, citation.clues) if path != citation.path]
        for path in sorted(paths, key=lambda path: (path.rpartition("/")[2] != name, path))[:_FILES_TRIED]:
            look = self._look(citation, path)
            renamed = self._file(vault, path) == citation.file
            if look.same and (renamed or citation.distinctive or _same_name(look.symbol, citation.symbol)):
                return CitationState("moved", vault, path, *look[1:])
        return None

    def _is_unmerged(self, memory: Memory, citation: Citation) -> bool:
        if not memory.thread or memory.thread == self._thread() or not (tip := self._tip(memory.thread)):
            return False
        if not self._merged(memory.commit):
            return not self._merged(tip)  # a branch that was rebased and then merged has lost that commit
        return not citation.committed and (tip == memory.commit or not self._merged(tip))

    def _look(self, citation: Citation, path: str) -> _Look:
        digest = self._file(citation.vault, path)
        if not digest:
            return _Look(False)
        if digest == citation.file:
            return _Look(True, citation.start, citation.end, citation.symbol)
        if (look := self._looks.get((citation, digest))) is None:
            visible = self._visible_by_vault[citation.vault]
            document = visible.look(path).document
            look = _look_in(document, citation) if document else _Look(False)
            if len(self._looks) > _REMEMBERED:
                self._looks.clear()
            if document and file_digest(visible, path) == digest:
                self._looks[citation, digest] = look
        return look


def _look_in(document: Document, citation: Citation) -> _Look:
    lines = split_lines(document.text)
    if citation.form == "file":
        return _Look(_digest(lines) == citation.digest, 1, max(len(lines), 1))
    own = _span(document, citation.symbol)
    if citation.form == "symbol" and own:
        return _Look(_digest(lines[own[0] - 1 : own[1]]) == citation.digest, *own, citation.symbol)
    numbers = [at for at, line in enumerate(lines, 1) if line.strip()]
    spans = [
        (start, end)
        for start, end in zip(numbers, numbers[citation.lines - 1 :], strict=False)
        if _checksum(lines[start - 1]) == citation.first and _digest(lines[start - 1 : end]) == citation.digest
    ]
    for start, end in sorted(spans, key=lambda span: abs(span[0] - citation.start)):
        symbol = _around(document, start, end)
        whole = citation.form == "lines" or not symbol or (_span(document, symbol) or (0, 0))[1] == end
        alike = symbol == citation.symbol or (not own and _same_name(symbol, citation.symbol))
        if whole and (alike or (citation.distinctive and (not own or len(spans) == 1))):
            return _Look(True, start, end, symbol)
    return _Look(False, *own, citation.symbol) if own else _Look(False)


def _span(document: Document, qualified: str) -> tuple[int, int] | None:
    """Overloads count as one."""
    named = [symbol for symbol in document.outline.symbols if symbol.qualified == qualified] if qualified else []
    return (min(symbol.start for symbol in named), max(symbol.end for symbol in named)) if named else None


def _around(document: Document, start: int, end: int) -> str:
    holding: list[Symbol] = [each for each in document.outline.symbols if each.lead <= start and end <= each.end]
    return holding[-1].qualified if holding else ""


def _same_name(one: str, other: str) -> bool:
    return bool(one) and one.rpartition(".")[2] == other.rpartition(".")[2]


def _digest(lines: list[str]) -> str:
    code = textwrap.dedent("\n".join(line.rstrip() for line in lines if line.strip()))
    return hashlib.sha256(code.encode()).hexdigest()[:16]


def _checksum(line: str) -> int:
    return zlib.crc32(line.strip().encode())
