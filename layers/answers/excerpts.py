"""Renders the lines that a pointer shows, of a file or of a quoted text."""

import re
from itertools import accumulate, pairwise

from ..indexing.chunks import header_end
from ..perimeter.release import WITHHELD_NAME, suspect_lines
from ..reply import Format
from ..retrieval.corpus import DEFINITION, INJECTION
from ..text.display import printable
from ..text.terms import terms
from .pointers import Quote
from .windows import Window

_GAP = "..."

_CODE_WIDTH = 160
_PROSE_WIDTH = 320
_QUOTE_WIDTH = 600
_NARROWEST = 12
_SEARCHED_CHARS = 100_000
_BLOCK_LINES, _BLOCK_BYTES, _DEFINITION_BYTES = 12, 280, 420
"""A body, a literal or a statement up to this size is shown whole or not at all. A definition may have more bytes."""
_CHEAP_HOLE_BYTES = 28
_GOES_ON = re.compile(r"[)\]}]|\{$|end\b|</|/?>|`")
"""What opens a line that belongs to the block above, though it is not indented."""
_STRETCH = re.compile(r"\S{1,40}")


def cost_of(text: str, form: Format) -> int:
    """The bytes that some text takes in a reply, with the line end or the comma after it."""
    size = len(text.encode()) + 1
    if form == "text":
        return size
    size += 1 + sum(map(text.count, '\t\n"\\'))
    if not text.isascii():  # JSON spells out the joiners and variation selectors that text keeps
        size += 3 * sum(map(text.count, "\u200c\u200d\ufe0f"))
    return size


class Excerpt:
    """The lines of one window that are shown so far.

    Blank lines are never shown, so a line is known here by its place among the others. A set of lines is a number in
    which their bits are set.
    """

    def __init__(self, window: Window, query_terms: list[str], form: Format) -> None:
        self.shown = 0
        rows = [row for row, line in enumerate(window.lines) if line and not line.isspace()]
        lines = [window.lines[row].rstrip() for row in rows]
        self.bare = list(map(str.lstrip, lines))
        """Each line without its indentation."""
        self.chances: list[float] = window.line_chances[rows].tolist()
        self.everything = (1 << len(rows)) - 1
        self._indents = [len(line) - len(bare) for line, bare in zip(lines, self.bare, strict=True)]
        self._texts = _numbered(window, rows, lines, min(self._indents, default=0), query_terms)
        self._costs = [len(text.encode()) + 1 if form == "text" else cost_of(text, form) for text in self._texts]
        self.cost_before = [0, *accumulate(self._costs)]
        """For each line and for the end, the bytes of all the lines above."""
        self._gap_cost = cost_of(_GAP, form)
        self._owners: list[int] = window.stretch.chunks[rows].tolist()
        self._position = window.position
        self._names = {chunk: rows.index(row) for chunk, row in window.name_rows.items() if row in rows}
        self.signature = 0
        """The line that names the symbol, and those that it runs on to. For prose, the pointer has the heading."""
        if (first := self._names.get(window.position)) is not None:
            self.signature = run_of(first, header_end(lines, first) + 1)

    def blocks(self) -> list[tuple[int, int]]:
        """The runs of lines that are shown together or not at all, each as its first and the one after its last.

        A block is a line and what is indented under it, if that is short. Any other line stands alone.
        """
        indents, found, first = self._indents, [], 0
        while first < len(indents):
            stop, indent = first + 1, indents[first]
            while stop < len(indents) and stop - first <= _BLOCK_LINES:
                if indents[stop] < indent or (indents[stop] == indent and not _GOES_ON.match(self.bare[stop])):
                    break
                stop += 1
            most_bytes = _DEFINITION_BYTES if first in self._names.values() else _BLOCK_BYTES
            if stop - first > _BLOCK_LINES or self.cost_before[stop] - self.cost_before[first] > most_bytes:
                stop = first + 1
            found.append((first, stop))
            first = stop
        return found

    def show(self, lines: int, room: int) -> int:
        """Shows more lines if they fit in `room` bytes, and returns the bytes that this took.

        With them come the lines that say whose they are, and any hole beside them that costs little more than its mark.
        """
        if not lines & ~self.shown:
            return 0
        first, last = (lines & -lines).bit_length() - 1, lines.bit_length() - 1
        owners = {*self._owners[first : last + 1], self._position}
        if len(self._names) > 1 or len(owners) > 1:
            lines |= sum({1 << self._names[owner] for owner in owners & self._names.keys()})
        shown = self.shown | lines
        above = (shown & (1 << first) - 1).bit_length()
        below = shown >> last + 1 | 1 << len(self._texts) - last - 1
        joined = 0
        for start, stop in (above or first, first), (last + 1, last + (below & -below).bit_length()):
            if start < stop and self.cost_before[stop] - self.cost_before[start] <= _CHEAP_HOLE_BYTES:
                joined |= run_of(start, stop)
        for attempt in (shown | joined, shown) if joined else (shown,):
            if (cost := self._cost_of_showing(attempt)) <= room:
                self.shown = attempt
                return cost
        return 0

    def text(self) -> str:
        """The shown lines, with a mark for each gap."""
        shown, marked = self.shown, self.shown | self.shown << 1
        return "\n".join([text if shown >> at & 1 else _GAP for at, text in enumerate(self._texts) if marked >> at & 1])

    def _cost_of_showing(self, shown: int) -> int:
        old, within = self.shown, self.everything
        cost = self._gap_cost * ((shown << 1 & ~shown & within).bit_count() - (old << 1 & ~old & within).bit_count())
        new = shown & ~old
        while new:
            at = new.bit_length() - 1
            cost += self._costs[at]
            new ^= 1 << at
        return cost


def run_of(first: int, stop: int) -> int:
    """The set of the lines from `first` up to `stop`."""
    return (1 << stop) - (1 << first)


def _numbered(window: Window, rows: list[int], lines: list[str], indent: int, query_terms: list[str]) -> list[str]:
    """Some of a window's lines with their numbers, each cut around its weightiest query term if it is too long."""
    width = _CODE_WIDTH if window.shape.marks & DEFINITION else _PROSE_WIDTH
    withheld = suspect_lines(window.lines) if window.shape.marks & INJECTION else ()
    start, texts = window.start, []
    for row, line in zip(rows, lines, strict=True):
        if row in withheld:
            texts.append(f"{start + row} {WITHHELD_NAME}")
        elif len(line) - indent <= width:
            texts.append(f"{start + row} {line[indent:]}")
        else:
            wanted = [query_terms[term] for term in window.stretch.holds[:, row].nonzero()[0]]
            texts.append(f"{start + row} {clipped(line[indent:], width, wanted)}")
    return printable("\n".join(texts)).split("\n") if texts else []


def quoted_lines(quote: Quote, room: int, form: Format) -> list[str]:
    """The numbered lines of a quote that fit in `room` bytes, with a mark for each gap.

    The title and the best line are cut to fit. The facts follow, then the other lines, the best first.
    """
    lines, weights = quote.lines, quote.weights
    own = [at for at in lines if at not in quote.facts]
    held = {at: sorted(weights.keys() & terms(lines[at]), key=lambda term: (-weights[term], term)) for at in own}
    by_worth = sorted(own, key=lambda at: -sum(weights[term] for term in held[at]))
    needed = list(dict.fromkeys(own[: quote.has_title] + by_worth[:1]))
    shown: dict[int, str] = {}

    def with_gaps() -> list[str]:
        steps = pairwise([0, *lines])
        return [shown.get(at, _GAP) for before, at in steps if at in shown or before in shown]

    def show(at: int, width: int) -> bool:
        shown[at] = f"{at} {clipped(lines[at], width, held.get(at, []))}"
        if sum(cost_of(line, form) for line in with_gaps()) > room:
            del shown[at]
        return at in shown

    for at in needed:
        width = max(room * 3 // 4 // len(needed), _NARROWEST)
        while not show(at, width) and width > _NARROWEST:
            width = width * 2 // 3
    for at in filter(lines.__contains__, quote.facts):
        show(at, _QUOTE_WIDTH)
    for at in by_worth:
        if at not in needed and not show(at, _QUOTE_WIDTH):
            break
    return with_gaps()


def clipped(line: str, width: int, wanted: list[str]) -> str:
    """A line that is safe to print, cut to `width` around the first place that holds a wanted term."""
    line = line.rstrip()
    if len(line) > width:
        found = _STRETCH.finditer(line, 0, _SEARCHED_CHARS) if wanted else ()
        at = next((stretch.start() for stretch in found if wanted[0] in terms(stretch[0])), 0)
        line = around(line, at, width)
    return printable(line)


def around(line: str, at: int, width: int) -> str:
    """Cuts `width` characters out of a line so that the column `at` is among them."""
    start = max(min(at - width // 3, len(line) - width), 0)
    opening = "…" if start > 0 else ""
    closing = "…" if start + width < len(line) else ""
    return f"{opening}{line[start : start + width]}{closing}"
