"""Cuts a file into chunks of at most 30 lines that follow its definitions and headings."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ...vaults.limits import MAX_POINTER_LINES
from ..parsing.outline import Symbol

_SHORTEST_VALUE = 4
"""A constant with fewer lines shares a chunk with its neighbours."""


class Chunk(NamedTuple):
    start: int
    end: int
    symbol: Symbol | None
    """The innermost symbol that has chunks of its own."""
    owner: Symbol | None
    """The symbol around that one."""
    dream: bool


def cut(lines: list[str], symbols: list[Symbol], dreams: list[tuple[int, int]]) -> list[Chunk]:
    """Chunks in order. They cover every line that is not blank, and none mixes dream with ground."""
    places = _places(symbols)
    holder = [0] * (len(lines) + 1)
    for index, (symbol, _) in enumerate(places):
        if symbol:
            first, last = symbol.lead, min(symbol.end, len(lines))
            holder[first : last + 1] = [2 * index] * (last - first + 1)
    for first, last in dreams:
        holder[first : last + 1] = [held | 1 for held in holder[first : last + 1]]
    chunks: list[Chunk] = []
    start = 1
    for held, run in groupby(holder[1:]):
        end = start + len(list(run)) - 1
        symbol, owner = places[held >> 1]
        for first, last in _pieces(lines, start, end):
            piece = Chunk(first, last, symbol, owner, bool(held & 1))
            if chunks and _is_closing(lines, piece, chunks[-1]):
                chunks[-1] = chunks[-1]._replace(end=last)
            else:
                chunks.append(piece)
        start = end + 1
    return chunks


def _places(symbols: list[Symbol]) -> list[tuple[Symbol | None, Symbol | None]]:
    """The file itself, then each symbol that gets chunks of its own, with its owner."""
    places: list[tuple[Symbol | None, Symbol | None]] = [(None, None)]
    around: list[Symbol] = []
    for symbol in symbols:
        while around and (around[-1].depth >= symbol.depth or around[-1].end < symbol.line):
            around.pop()
        owner = around[-1] if around else None
        if owner and (owner.line == symbol.line or (owner.kind == "function" and _lines(owner) <= MAX_POINTER_LINES)):
            continue
        if symbol.kind == "value" and _lines(symbol) < _SHORTEST_VALUE:
            continue
        places.append((symbol, owner))
        around.append(symbol)
    return places


def _lines(symbol: Symbol) -> int:
    return symbol.end - symbol.lead + 1


def _pieces(lines: list[str], start: int, end: int) -> Iterator[tuple[int, int]]:
    """Pieces of about equal length, each ending at a blank line if there is one near."""
    while start <= end and not lines[end - 1].strip():
        end -= 1
    while start <= end:
        if not lines[start - 1].strip():
            start += 1
            continue
        left = end - start + 1
        last = end
        if left > MAX_POINTER_LINES:
            even = start - 1 + left // -(-left // MAX_POINTER_LINES)
            breaks = [at for at in range(even - 8, start + MAX_POINTER_LINES) if not lines[at].strip()]
            last = min(breaks, key=lambda at: abs(at - even), default=even)
            while not lines[last - 1].strip():
                last -= 1
        yield start, last
        start = last + 1


def _is_closing(lines: list[str], piece: Chunk, before: Chunk) -> bool:
    """A `}` or an `end` after a class's last method is not worth a chunk."""
    if piece.end - before.start >= MAX_POINTER_LINES or piece.dream != before.dream:
        return False
    if piece.symbol and piece.start <= piece.symbol.line <= piece.end:
        return False
    return all(line.strip(" \t})];,") in ("", "end") for line in lines[piece.start - 1 : piece.end])
