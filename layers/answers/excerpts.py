"""Spends what the coordinates leave of the budget on making the next read unnecessary."""

import re
from collections.abc import Iterable
from itertools import pairwise

from ...vaults.index.schema import Mark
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
_STRETCH = re.compile(r"\S{1,40}")


class Excerpt:
    """The lines of one pointer that are shown so far."""

    def __init__(self, pointer: Pointer, window: Window, idfs: dict[str, float]) -> None:
        self.pointer, self.window, self._idfs = pointer, window, idfs
        self.shown: set[int] = set()
        self._rendered: dict[int, str] = {}
        indents = {at: len(line) - len(words) for at, line in enumerate(window.lines) if (words := line.lstrip())}
        self.everything = [] if "injection" in pointer.flags else list(indents)
        self._following = dict(pairwise(self.everything))
        self._indent = min(indents.values(), default=0)
        self._width = _CODE_WIDTH if window.shape.marks & _DEFINITION else _PROSE_WIDTH
        scores = {at: line_score(window.terms[at], idfs) for at in self.everything if window.terms[at]}
        self.signature = self._signature()
        best = max(scores.values(), default=0)
        matched = [at for at, score in scores.items() if score > best / 4 and at not in self.signature]
        self.matches = sorted(matched, key=lambda at: -scores[at])

    def line(self, at: int) -> str:
        if at not in self._rendered:
            line = self.window.lines[at][self._indent :]
            held = self.window.terms[at] if len(line) > self._width else ()
            wanted = [max(held, key=lambda term: (self._idfs[term], term))] if held else []
            self._rendered[at] = f"{self.window.start + at} {clipped(line, self._width, wanted)}"
        return self._rendered[at]

    def text(self, shown: set[int]) -> str:
        lines = []
        for at in sorted(shown):
            lines.append(self.line(at))
            if self._following.get(at, at) not in shown:
                lines.append(GAP)
        return "\n".join(lines)

    def _signature(self) -> list[int]:
        """The line that names the symbol, and those that it runs on to. For prose, the pointer has the heading."""
        window = self.window
        first = window.shape.name_line - window.start
        if first not in self.everything or not window.shape.marks & _DEFINITION:
            return []
        depth = 0
        for last in range(first, min(first + _LONGEST_SIGNATURE, len(window.lines))):
            depth += window.lines[last].count("(") - window.lines[last].count(")")
            if depth <= 0:
                return [at for at in self.everything if first <= at <= last]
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
    start = max(min(at - width // 3, len(line) - width), 0)
    return f"{'…' * (start > 0)}{line[start : start + width]}{'…' * (start + width < len(line))}"


def fit_coordinates(answer: Answer, budget: int, form: Format) -> None:
    """Cuts an answer that has no excerpts yet down to `budget`: first long names, then pointers, then notes."""
    for pointer in answer.pointers:
        if len(pointer.symbol) > _LONGEST_SYMBOL:
            pointer.symbol = f"…{pointer.symbol[-_LONGEST_SYMBOL:]}"
    if answer.size(form) <= budget:
        return
    wanted, notes = answer.pointers, answer.notes
    for kept_notes in range(len(notes), -1, -1):
        for count in range(len(wanted), 0, -1):
            left_out = [f"{counted(len(wanted) - count, 'pointer')} did not fit"] * (count < len(wanted))
            answer.notes = notes[:kept_notes] + ["notes did not fit"] * (kept_notes < len(notes)) + left_out
            bare = [pointer.model_copy(update={"symbol": "", "whole": None}) for pointer in wanted[:count]]
            for answer.pointers in (wanted[:count], bare):
                if answer.size(form) <= budget:
                    return
    answer.pointers = []
    answer.notes = [f"{counted(len(wanted), 'pointer')} did not fit; raise the budget"] * bool(wanted) + notes
    while answer.size(form) > budget:
        last = answer.notes.pop()
        if len(last) > 20:
            answer.notes.append(f"{last[: len(last) * 3 // 4]}…")


def fill(
    answer: Answer, excerpts: list[Excerpt], links: list[tuple[list[str], list[str]]], budget: int, form: Format
) -> None:
    """Each pointer's signature and best lines; then short ones whole; then calls and callers; then whatever fits."""
    room = budget - answer.size(form)

    def cost(text: str) -> int:
        if form == "text":
            return len(text.encode()) + bool(text)
        return len(text.encode()) + sum(map(text.count, '\n\t"\\')) + (0 if text.isascii() else _joiners(text))

    def show(excerpt: Excerpt, more: Iterable[int], spare: int = 0) -> None:
        nonlocal room
        shown = excerpt.shown.union(more)
        if len(shown) > len(excerpt.shown):
            text = excerpt.text(shown)
            if (extra := cost(text) - cost(excerpt.pointer.excerpt)) <= room - spare:
                room -= extra
                excerpt.shown, excerpt.pointer.excerpt = shown, text

    for excerpt in excerpts:
        show(excerpt, excerpt.signature)
        show(excerpt, excerpt.matches[:1] or excerpt.everything[:1])
    for excerpt in excerpts:
        show(excerpt, excerpt.matches[:_FIRST_MATCHES])
    for number, excerpt in enumerate(excerpts):
        if len(excerpt.everything) <= _SHORT_LINES or (number == 0 and not excerpt.pointer.whole):
            show(excerpt, excerpt.everything, 0 if len(excerpt.everything) <= _SHORT_LINES else budget // 10)
    for excerpt, found in zip(excerpts, links, strict=False):
        for field, targets in zip(("calls", "called_by"), found, strict=True):
            for target in targets:
                listed = getattr(excerpt.pointer, field) or []
                if (extra := cost(printable(target)) + (3 if listed else 17)) <= room:
                    room -= extra
                    setattr(excerpt.pointer, field, [*listed, target])
    for turn in range(_FIRST_MATCHES, 3 * _FIRST_MATCHES):
        for excerpt in excerpts:
            show(excerpt, excerpt.matches[turn : turn + 1])
    for excerpt in excerpts:
        show(excerpt, excerpt.everything)
    # The costs above are estimates. This is the guarantee.
    for pointer in reversed(answer.pointers):
        if answer.size(form) <= budget:
            return
        pointer.excerpt, pointer.calls, pointer.called_by = "", None, None


def _joiners(text: str) -> int:
    """JSON spells out the joiners and variation selectors that text keeps."""
    return 3 * sum(map(text.count, "\u200c\u200d\ufe0f"))
