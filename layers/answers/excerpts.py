"""Renders the lines that a pointer shows, of a file or of a quoted text."""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise

from ...vaults.index.schema import Mark
from ..indexing.line_kinds import header_end
from ..perimeter.release import WITHHELD_NAME, suspect_lines
from ..retrieval.corpus import Corpus
from ..text.escapes import printable
from ..text.terms import terms
from .offers import Quote
from .pointers import Pointer
from .windows import Window

GAP = "..."

_CODE_WIDTH = 160
_PROSE_WIDTH = 320
_QUOTE_WIDTH = 600
_NARROWEST = 12
_SEARCHED_CHARS = 100_000
_DEFINITION = int(Mark.FUNCTION | Mark.CLASS)
_STRETCH = re.compile(r"\S{1,40}")


class Excerpt:
    """The lines of one pointer that are shown so far. Every line here is known by its index in the window."""

    def __init__(self, corpus: Corpus, pointer: Pointer, window: Window, query_terms: list[str]) -> None:
        self.pointer, self.window, self._query_terms = pointer, window, query_terms
        self.shown: set[int] = set()
        self._rendered: dict[int, str] = {}
        indents = {at: len(line) - len(line.lstrip()) for at, line in enumerate(window.lines) if line.strip()}
        self._withheld = suspect_lines(window.lines) if "injection" in pointer.flags else set()
        self.all_lines = list(indents)
        """The lines that may be shown."""
        self.best_lines = sorted(indents, key=(-window.line_chances).tolist().__getitem__)
        """The same, likeliest first."""
        self._next = dict(pairwise(self.all_lines))
        self._previous = {after: before for before, after in self._next.items()}
        self._indent = min(indents.values(), default=0)
        self._width = _CODE_WIDTH if window.shape.marks & _DEFINITION else _PROSE_WIDTH
        shapes = {position: corpus.shape(position) for position in window.chunks}
        self._name_lines = {
            position: shape.name_line - window.start
            for position, shape in shapes.items()
            if shape.marks & _DEFINITION and shape.name_line - window.start in indents
        }
        self.signature: list[int] = []
        """The line that names the symbol, and those that it runs on to. For prose, the pointer has the heading."""
        if (first := self._name_lines.get(window.position)) is not None:
            last = header_end(window.lines, first)
            self.signature = [at for at in self.all_lines if first <= at <= last]

    def with_names(self, lines: Iterable[int]) -> set[int]:
        """Some lines, and where the window has several symbols, the lines that say whose they are."""
        found = set(lines)
        owners = {self.window.stretch.chunks.item(at) for at in found}
        if len(self._name_lines) > 1 or owners - {self.window.position}:
            owners.add(self.window.position)
            found.update(self._name_lines[owner] for owner in owners & self._name_lines.keys())
        return found

    def more_gaps(self, new: set[int]) -> int:
        """How many more marks of a gap the excerpt would have with these lines, or how many fewer."""
        following = (self._next.get(at, at) for at in new)
        opened = sum(at not in new and at not in self.shown for at in following)
        return opened - sum(self._previous.get(at) in self.shown for at in new)

    def lone_gaps_beside(self, line: int) -> list[int]:
        """The lines above and below a shown one that are all that parts it from another."""
        steps = (step for step in (self._previous, self._next) if line in step)
        return [step[line] for step in steps if step[line] not in self.shown and step.get(step[line]) in self.shown]

    def line(self, at: int) -> str:
        """One line with its number, cut around its weightiest query term if it is too long."""
        if at in self._withheld:
            return f"{self.window.start + at} {WITHHELD_NAME}"
        if at not in self._rendered:
            line = self.window.lines[at][self._indent :]
            held = self.window.stretch.holds[:, at].nonzero()[0] if len(line) > self._width else ()
            wanted = [self._query_terms[row] for row in held]
            self._rendered[at] = f"{self.window.start + at} {clipped(line, self._width, wanted)}"
        return self._rendered[at]

    def text(self) -> str:
        """The shown lines, with a mark for each gap."""
        lines = []
        for at in sorted(self.shown):
            lines.append(self.line(at))
            if self._next.get(at, at) not in self.shown:
                lines.append(GAP)
        return "\n".join(lines)


def quoted_lines(quote: Quote, room: int, cost: Callable[[str], int]) -> list[str]:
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
        return [shown.get(at, GAP) for before, at in steps if at in shown or before in shown]

    def show(at: int, width: int) -> bool:
        shown[at] = f"{at} {clipped(lines[at], width, held.get(at, []))}"
        if sum(map(cost, with_gaps())) > room:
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
