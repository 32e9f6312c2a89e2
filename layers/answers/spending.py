"""Spends the bytes that an answer's headings leave on the lines and names most likely to be wanted."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from ..reply import Format
from ..text.escapes import one_line
from .excerpts import GAP, Excerpt
from .links import Links
from .near import Lead, Symbol
from .pointers import Answer, Pointer

_NAME_WORTH = 0.6
"""What it is worth to name a place, beside showing its line: it takes another call."""
_SHORT_LINES = 12
_CHEAP_LINE_BYTES = 16
_TELLING_CHARS = 20
"""A shorter line, such as `else:`, says little alone."""
_LINE_BYTES = 30
"""About what a line costs beside its text: its number, its indentation and the mark of a gap."""
_FIRST_NAME_BYTES, _NEXT_NAME_BYTES = 17, 3
"""What a name costs beside its own text: the first of a list also pays for the label."""
_COUNT_BYTES = {"text": 15, "json": 23}


class _Offer(NamedTuple):
    """Something that an answer could hold."""

    worth: float
    """For each byte."""
    take: Callable[[], object]


def fill(
    answer: Answer, excerpts: list[tuple[Excerpt, Links]], near: list[Lead], *, naming: bool, budget: int, form: Format
) -> set[Symbol]:
    """Gives the pointers their excerpts and links, and the answer its `near`. Returns the symbols that it names.

    Each excerpt first gets its best line. For a query that is `naming` a thing, the signatures come too, and the first
    pointer whole if it is short. All the rest competes by its chance for each byte.
    """
    room = _Room(budget - answer.size(form), form)
    for number, (excerpt, _) in enumerate(excerpts):
        if naming:
            room.show(excerpt, excerpt.signature)
        room.show(excerpt, excerpt.best_lines[:1])
        if number == 0 and len(excerpt.all_lines) <= _SHORT_LINES:
            room.show(excerpt, excerpt.all_lines)
    if naming and excerpts and not excerpts[0][0].pointer.whole:
        room.show(excerpts[0][0], excerpts[0][0].all_lines, spare=budget // 5)

    linked = {lead.symbol for _, links in excerpts for lead in (*links.calls, *links.callers)}
    offers = [offer for excerpt, links in excerpts for offer in _offers(room, excerpt, links)]
    offers += [
        _name_offer(lead, partial(room.name, answer, "near", lead)) for lead in near if lead.symbol not in linked
    ]
    for offer in sorted(offers, key=lambda offer: -offer.worth):
        offer.take()

    for excerpt, links in excerpts:
        excerpt.pointer.excerpt = excerpt.text()
        excerpt.pointer.called_by = _in_order(links.callers, excerpt.pointer.called_by)
    answer.near = _in_order(near, answer.near)
    _enforce_budget(answer, budget, form)
    return room.named


class _Room:
    """The bytes that are left in an answer, spent by estimate: rendering it after every line would be slow."""

    def __init__(self, size: int, form: Format) -> None:
        self._left, self._form = size, form
        self._gap_bytes = self._cost(GAP)
        self.named: set[Symbol] = set()

    def show(self, excerpt: Excerpt, lines: Iterable[int], spare: int = 0) -> bool:
        """Adds lines to an excerpt, with those that name their symbols, if they all fit and leave `spare` bytes."""
        new = excerpt.with_names(lines) - excerpt.shown
        cost = sum(self._cost(excerpt.line(at)) for at in new) + self._gap_bytes * excerpt.more_gaps(new)
        if cost > self._left - spare:
            return False
        self._left -= cost
        excerpt.shown |= new
        return True

    def show_and_join(self, excerpt: Excerpt, line: int) -> None:
        """Adds one line, and then any short one that alone parts it from another: a gap's mark costs nearly as much."""
        if (
            line not in excerpt.shown
            and self._left > len(excerpt.window.lines[line].strip())
            and self.show(excerpt, [line])
        ):
            for at in excerpt.lone_gaps_beside(line):
                if len(excerpt.window.lines[at].strip()) <= _CHEAP_LINE_BYTES:
                    self.show(excerpt, [at])

    def name(self, holder: Answer | Pointer, field: str, lead: Lead, extra: int = 0) -> bool:
        """Adds a name to one of the answer's lists, if it fits with `extra` bytes."""
        listed = getattr(holder, field) or []
        cost = extra + self._cost(one_line(lead.target)) + (_NEXT_NAME_BYTES if listed else _FIRST_NAME_BYTES)
        if cost > self._left:
            return False
        self._left -= cost
        setattr(holder, field, [*listed, lead.target])
        self.named.add(lead.symbol)
        return True

    def name_caller(self, pointer: Pointer, links: Links, lead: Lead) -> None:
        """Adds a caller. The first also pays for the counts of those that are left out."""
        counts = 0 if pointer.called_by else (links.caller_count > 1) + (links.possible_callers > 0)
        if self.name(pointer, "called_by", lead, counts * _COUNT_BYTES[self._form]):
            pointer.more_callers = links.caller_count - len(pointer.called_by or ()) or None
            pointer.possible_callers = links.possible_callers or None

    def _cost(self, text: str) -> int:
        """The bytes of some text, with the line end or the comma after it."""
        size = len(text.encode()) + 1
        if self._form == "text":
            return size
        size += 1 + sum(map(text.count, '\t"\\'))
        if not text.isascii():  # JSON spells out the joiners and variation selectors that text keeps
            size += 3 * sum(map(text.count, "\u200c\u200d\ufe0f"))
        return size


def _offers(room: _Room, excerpt: Excerpt, links: Links) -> Iterator[_Offer]:
    """Each line and link of one pointer."""
    lines, chances = excerpt.window.lines, excerpt.window.line_chances.tolist()
    for at in excerpt.all_lines:
        size = len(lines[at].strip())
        worth = chances[at] * min(size / _TELLING_CHARS, 1) ** 2
        yield _Offer(worth / (size + _LINE_BYTES), partial(room.show_and_join, excerpt, at))
    for lead in links.calls:
        yield _name_offer(lead, partial(room.name, excerpt.pointer, "calls", lead))
    for lead in links.callers:
        yield _name_offer(lead, partial(room.name_caller, excerpt.pointer, links, lead))


def _name_offer(lead: Lead, take: Callable[[], object]) -> _Offer:
    return _Offer(_NAME_WORTH * lead.chance / (len(lead.target) + _NEXT_NAME_BYTES), take)


def _in_order(leads: list[Lead], taken: list[str] | None) -> list[str] | None:
    return [lead.target for lead in leads if lead.target in taken] if taken else None


def _enforce_budget(answer: Answer, budget: int, form: Format) -> None:
    """The costs above are estimates. This is the guarantee."""
    if answer.size(form) <= budget:
        return
    answer.near = None
    for pointer in reversed(answer.pointers):
        if answer.size(form) > budget:
            pointer.excerpt = ""
            pointer.drop_links()
