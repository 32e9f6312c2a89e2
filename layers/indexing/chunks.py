"""Cuts a file into chunks of at most 30 lines that follow its definitions and headings, and sorts its lines.

Comments, imports, headers and branches are told by the marks that most languages share, so that serves those without a
grammar too. A wrong guess only moves a line in the order of what is shown.
"""

import math
import re
from collections.abc import Iterator
from itertools import groupby, repeat
from typing import NamedTuple

from ...vaults.index.schema import LineKind
from ...vaults.limits import MAX_POINTER_LINES
from ..parsing.outline import Symbol
from ..text.terms import terms

_SHORTEST_VALUE = 4
"""A constant or a key with fewer lines shares a chunk with its neighbours."""

_BRANCH_WORDS = "if elif elsif elseif else for foreach while try except catch rescue match switch case when unless"
_EXIT_WORDS = "return raise throw yield"
_IMPORT_WORDS = "import from include use using package namespace require"
_BY_FIRST_TERM = {
    "": int(LineKind.EMPTY),
    **dict.fromkeys(terms(_BRANCH_WORDS), int(LineKind.BRANCH)),
    **dict.fromkeys(terms(_EXIT_WORDS), int(LineKind.EXIT)),
    **dict.fromkeys(terms(_IMPORT_WORDS), int(LineKind.IMPORT)),
}
_FIRST_TERM = re.compile(r"\n([^ \n]*+)")
# `#include`, `#[derive]` and `#private` are code.
_COMMENTS = re.compile(r"(?:\n[ \t]*+(?:(?://|#(?![a-z\[{])|--[ -])[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)))++")
_BEFORE_DOCSTRING = re.compile(r"[ \t]*(?:@\w*doc )?[ru]?")
_LONGEST_HEADER = 20


class Chunk(NamedTuple):
    """A run of lines that is indexed and ranked as one."""

    start: int
    end: int
    symbol: Symbol | None
    """The innermost symbol that has chunks of its own."""
    owner: Symbol | None
    """The symbol around that one."""
    dream: bool


def cut_into_chunks(lines: list[str], symbols: list[Symbol], dreams: list[tuple[int, int]]) -> list[Chunk]:
    """Cuts lines into chunks, in order. They cover every line that is not blank; none mixes dream with ground."""
    places = _places(symbols)
    place_of_line = [0] * (len(lines) + 1)
    for index, (symbol, _) in enumerate(places):
        if symbol:
            first, last = symbol.lead, min(symbol.end, len(lines))
            place_of_line[first : last + 1] = [index] * (last - first + 1)
    is_dream_line = [False] * (len(lines) + 1)
    for first, last in dreams:
        is_dream_line[first : last + 1] = [True for _ in is_dream_line[first : last + 1]]
    chunks: list[Chunk] = []
    start = 1
    for (place, dream), run in groupby(zip(place_of_line[1:], is_dream_line[1:], strict=False)):
        end = start + len(list(run)) - 1
        symbol, owner = places[place]
        for first, last in _pieces(lines, start, end):
            piece = Chunk(first, last, symbol, owner, dream)
            if chunks and _is_closing(lines, piece, chunks[-1]):
                chunks[-1] = chunks[-1]._replace(end=last)
            else:
                chunks.append(piece)
        start = end + 1
    return chunks


def _places(symbols: list[Symbol]) -> list[tuple[Symbol | None, Symbol | None]]:
    """The file itself, then each symbol that gets chunks of its own, with its owner."""
    places: list[tuple[Symbol | None, Symbol | None]] = [(None, None)]
    enclosing: list[Symbol] = []
    for symbol in symbols:
        while enclosing and (enclosing[-1].depth >= symbol.depth or enclosing[-1].end < symbol.line):
            enclosing.pop()
        owner = enclosing[-1] if enclosing else None
        if _has_own_chunks(symbol, owner):
            places.append((symbol, owner))
            enclosing.append(symbol)
    return places


def _has_own_chunks(symbol: Symbol, owner: Symbol | None) -> bool:
    if symbol.kind == "field" or (owner and owner.line == symbol.line):
        return False
    if owner and owner.kind in ("function", "block", "key") and _line_count(owner) <= MAX_POINTER_LINES:
        return False
    if owner and owner.kind in ("function", "value") and _line_count(symbol) == 1:
        return False
    return symbol.kind not in ("value", "key") or _line_count(symbol) >= _SHORTEST_VALUE


def _line_count(symbol: Symbol) -> int:
    return symbol.end - symbol.lead + 1


def _pieces(lines: list[str], start: int, end: int) -> Iterator[tuple[int, int]]:
    """Pieces of about equal length, each ending at a blank line if there is one near."""
    while start <= end and not lines[end - 1].strip():
        end -= 1
    while start <= end:
        if not lines[start - 1].strip():
            start += 1
            continue
        lines_left = end - start + 1
        last = end
        if lines_left > MAX_POINTER_LINES:
            pieces_left = math.ceil(lines_left / MAX_POINTER_LINES)
            even_end = start - 1 + lines_left // pieces_left
            breaks = [at for at in range(even_end - 8, start + MAX_POINTER_LINES) if not lines[at].strip()]
            last = min(breaks, key=lambda at: abs(at - even_end), default=even_end)
            while not lines[last - 1].strip():
                last -= 1
        yield start, last
        start = last + 1


def _is_closing(lines: list[str], piece: Chunk, before: Chunk) -> bool:
    """Whether a piece only closes a block, as a `}` after a class's last method does. That is not worth a chunk."""
    if piece.end - before.start >= MAX_POINTER_LINES or piece.dream != before.dream:
        return False
    if piece.symbol and piece.start <= piece.symbol.line <= piece.end:
        return False
    return all(line.strip(" \t})];,") in ("", "end") for line in lines[piece.start - 1 : piece.end])


def code_line_kinds(lines: list[str], term_text: str, symbols: list[Symbol]) -> bytes:
    """The `LineKind` of each line of a program. `term_text` has the terms of each line."""
    kinds = bytearray(map(_BY_FIRST_TERM.get, _FIRST_TERM.findall(f"\n{term_text}"), repeat(int(LineKind.PLAIN))))
    del kinds[len(lines) :]
    for symbol in symbols:
        if symbol.kind in ("class", "function") and symbol.line < symbol.end <= len(lines):
            first, last = symbol.start - 1, header_end(lines, symbol.line - 1)
            kinds[first : last + 1] = bytes([LineKind.HEADER]) * (last + 1 - first)
    text = "\n".join(["", *lines])
    for spans in (_docstrings(text), map(re.Match.span, _COMMENTS.finditer(text))):
        line = counted_to = 0
        for start, end in spans:
            line += text.count("\n", counted_to, start)
            counted_to = start
            count = text.count("\n", start, end)
            kinds[line : line + count] = bytes([LineKind.COMMENT]) * count
    return bytes(kinds)


def prose_line_kinds(term_counts: list[int]) -> bytes:
    """The `LineKind` of each line of any other text, from how many terms each has."""
    return bytes(map(bool, term_counts))  # `EMPTY` is 0, and `PLAIN` 1


def header_end(lines: list[str], first: int) -> int:
    """The index of the line that closes the parentheses of a header, which begins at index `first`."""
    depth = 0
    for last in range(first, min(first + _LONGEST_HEADER, len(lines))):
        depth += lines[last].count("(") - lines[last].count(")")
        if depth <= 0:
            return last
    return first


def _docstrings(text: str) -> Iterator[tuple[int, int]]:
    """Where the triple-quoted strings that open a line are, each from the line end before it."""
    end = 0
    while (start := text.find('"""', end)) >= 0 and (closing := text.find('"""', start + 3)) >= 0:
        line_start = text.rfind("\n", end, start)
        end = closing + 3
        if line_start >= 0 and _BEFORE_DOCSTRING.fullmatch(text, line_start + 1, start):
            yield line_start, end
