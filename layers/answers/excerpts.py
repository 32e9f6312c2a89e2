"""Fits an answer into its budget, and fills the bytes that are left with the lines most worth showing."""

import re
from collections.abc import Iterable
from itertools import pairwise

from ...vaults.index.schema import Mark
from ..perimeter.release import WITHHELD_NAME, suspect_lines
from ..reply import Format
from ..text.escapes import printable
from ..text.phrases import counted
from ..text.terms import terms
from .pointers import Answer, Pointer
from .windows import Window, line_score

GAP = "..."

_CODE_WIDTH = 160
_PROSE_WIDTH = 320
_FIRST_MATCHES = 2
_SHORT_LINES = 12
_LONGEST_SIGNATURE = 20
_LONGEST_SYMBOL = 120
_SEARCHED_CHARS = 100_000
_DEFINITION = int(Mark.FUNCTION | Mark.CLASS)
_FIRST_LINK_BYTES, _NEXT_LINK_BYTES = 17, 3
"""What a link costs beside its own text: the first of a list also pays for the label."""
_STRETCH = re.compile(r"\S{1,40}")


class Excerpt:
    """The lines of one pointer that are shown so far."""

    def __init__(self, pointer: Pointer, window: Window, idfs: dict[str, float]) -> None:
        self.pointer, self.window, self._idfs = pointer, window, idfs
        self.shown: set[int] = set()
        self._rendered: dict[int, str] = {}
        indents = {at: len(line) - len(line.lstrip()) for at, line in enumerate(window.lines) if line.strip()}
        self._withheld = suspect_lines(window.lines) if "injection" in pointer.flags else set()
        self.all_lines = list(indents)
        """The lines that may be shown. Every line here is known by its index in the window."""
        self._next_line = dict(pairwise(self.all_lines))
        self._indent = min(indents.values(), default=0)
        self._width = _CODE_WIDTH if window.shape.marks & _DEFINITION else _PROSE_WIDTH
        scores = {at: line_score(window.terms[at], idfs) for at in self.all_lines if window.terms[at]}
        self.signature = self._signature()
        best = max(scores.values(), default=0)
        matched = [at for at, score in scores.items() if score > best / 4 and at not in self.signature]
        self.matches = sorted(matched, key=lambda at: -scores[at])
        """The lines that hold the query's terms, best first."""

    def line(self, at: int) -> str:
        """One line with its number, cut around its rarest query term if it is too long."""
        if at in self._withheld:
            return f"{self.window.start + at} {WITHHELD_NAME}"
        if at not in self._rendered:
            line = self.window.lines[at][self._indent :]
            line_terms = self.window.terms[at] if len(line) > self._width else ()
            wanted = [max(line_terms, key=lambda term: (self._idfs[term], term))] if line_terms else []
            self._rendered[at] = f"{self.window.start + at} {clipped(line, self._width, wanted)}"
        return self._rendered[at]

    def text(self, shown: set[int]) -> str:
        """The excerpt that shows these lines, with a mark for each gap."""
        lines = []
        for at in sorted(shown):
            lines.append(self.line(at))
            if self._next_line.get(at, at) not in shown:
                lines.append(GAP)
        return "\n".join(lines)

    def _signature(self) -> list[int]:
        """The line that names the symbol, and those that it runs on to. For prose, the pointer has the heading."""
        window = self.window
        first = window.shape.name_line - window.start
        if first not in self.all_lines or not window.shape.marks & _DEFINITION:
            return []
        depth = 0
        for last in range(first, min(first + _LONGEST_SIGNATURE, len(window.lines))):
            depth += window.lines[last].count("(") - window.lines[last].count(")")
            if depth <= 0:
                return [at for at in self.all_lines if first <= at <= last]
        return [first]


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


def fit_coordinates(answer: Answer, budget: int, form: Format) -> None:
    """Cuts an answer that has no excerpts yet down to `budget`: first long names, then pointers, then notes."""
    for pointer in answer.pointers:
        if len(pointer.symbol) > _LONGEST_SYMBOL:
            pointer.symbol = f"…{pointer.symbol[-_LONGEST_SYMBOL:]}"
    if answer.size(form) <= budget:
        return
    pointers, notes = answer.pointers, answer.notes
    for note_count in range(len(notes), -1, -1):
        for count in range(len(pointers), 0, -1):
            answer.notes = notes[:note_count]
            if note_count < len(notes):
                answer.notes.append("notes did not fit")
            if count < len(pointers):
                answer.notes.append(f"{counted(len(pointers) - count, 'pointer')} did not fit")
            unnamed = [pointer.model_copy(update={"symbol": "", "whole": None}) for pointer in pointers[:count]]
            for attempt in (pointers[:count], unnamed):
                answer.pointers = attempt
                if answer.size(form) <= budget:
                    return
    answer.pointers, answer.notes = [], list(notes)
    if pointers:
        answer.notes.insert(0, f"{counted(len(pointers), 'pointer')} did not fit; raise the budget")
    while answer.size(form) > budget:
        last = answer.notes.pop()
        if len(last) > 20:
            answer.notes.append(f"{last[: len(last) * 3 // 4]}…")


def fill(
    answer: Answer, excerpts: list[Excerpt], links: list[tuple[list[str], list[str]]], budget: int, form: Format
) -> None:
    """Gives the pointers their excerpts and links, as far as the budget goes.

    First come each pointer's signature and best lines; then short ones whole; then calls and callers; then the rest.
    """
    room = _Room(budget - answer.size(form), form)
    for excerpt in excerpts:
        room.show(excerpt, excerpt.signature)
        room.show(excerpt, excerpt.matches[:1] or excerpt.all_lines[:1])
    for excerpt in excerpts:
        room.show(excerpt, excerpt.matches[:_FIRST_MATCHES])
    for number, excerpt in enumerate(excerpts):
        if len(excerpt.all_lines) <= _SHORT_LINES:
            room.show(excerpt, excerpt.all_lines)
        elif number == 0 and not excerpt.pointer.whole:
            room.show(excerpt, excerpt.all_lines, spare=budget // 10)
    for excerpt, (calls, callers) in zip(excerpts, links, strict=True):
        excerpt.pointer.calls = room.take_links(calls)
        excerpt.pointer.called_by = room.take_links(callers)
    for turn in range(_FIRST_MATCHES, 3 * _FIRST_MATCHES):
        for excerpt in excerpts:
            room.show(excerpt, excerpt.matches[turn : turn + 1])
    for excerpt in excerpts:
        room.show(excerpt, excerpt.all_lines)
    # The costs above are estimates. This is the guarantee.
    for pointer in reversed(answer.pointers):
        if answer.size(form) <= budget:
            return
        pointer.excerpt, pointer.calls, pointer.called_by = "", None, None


class _Room:
    """The bytes that are left in an answer, spent by estimate: rendering it after every line would be slow."""

    def __init__(self, size: int, form: Format) -> None:
        self._left, self._form = size, form

    def show(self, excerpt: Excerpt, more: Iterable[int], spare: int = 0) -> None:
        """Adds lines to an excerpt, if they all fit and leave `spare` bytes."""
        shown = excerpt.shown.union(more)
        if len(shown) == len(excerpt.shown):
            return
        text = excerpt.text(shown)
        extra = self._cost(text) - self._cost(excerpt.pointer.excerpt)
        if extra <= self._left - spare:
            self._left -= extra
            excerpt.shown, excerpt.pointer.excerpt = shown, text

    def take_links(self, targets: list[str]) -> list[str] | None:
        """Pays for the links that fit, and returns them."""
        taken: list[str] = []
        for target in targets:
            extra = self._cost(printable(target)) + (_NEXT_LINK_BYTES if taken else _FIRST_LINK_BYTES)
            if extra <= self._left:
                self._left -= extra
                taken.append(target)
        return taken or None

    def _cost(self, text: str) -> int:
        size = len(text.encode())
        if self._form == "text":
            return size + 1 if text else 0
        size += sum(map(text.count, '\n\t"\\'))
        if not text.isascii():  # JSON spells out the joiners and variation selectors that text keeps
            size += 3 * sum(map(text.count, "\u200c\u200d\ufe0f"))
        return size
