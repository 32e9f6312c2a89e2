"""Composes the answer to a query: picks three of all that is offered, and spends the budget of bytes on them once.

The headings come first. What they leave goes to the memories of the code, to quoted texts, and then to the lines and
names that are most likely to be wanted.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ...vaults.limits import MAX_POINTERS, MAX_ROUNDS
from ..reply import Format
from ..text.escapes import one_line
from ..text.phrases import counted
from .excerpts import GAP, Excerpt, quoted_lines
from .leads import Lead, Links
from .offers import Candidate, Offer, Quote, Seat
from .pointers import Answer, Pointer
from .query import Findings, Hit

_NO_MORE = "no more matches; try other words"
_INJECTION = "[injection]: excerpt withheld, as it may address a model; read shows it as quoted data"
_LONGEST_SYMBOL = 120
_PART_FOR_A_QUOTE = 0.35
"""Of the budget, where code wants the rest."""
_JUNK_SHARE = 0.01
"""A pointer with less than this share of the best one's chance gets only its heading."""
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


class Frame(NamedTuple):
    """Which round an answer is, and what it must fit in."""

    round: int
    budget: int
    form: Format


def compose(code: Findings, offers: Sequence[Offer], notes: Sequence[str], frame: Frame) -> Answer:
    """The answer from the code's findings and the other offers. `notes` are on the state of the index."""
    candidates = [each for offer in offers for each in offer.candidates]
    order = _seated(code.hits, candidates)
    chosen = order[(frame.round - 1) * MAX_POINTERS : frame.round * MAX_POINTERS]
    shown = [each.quote() if isinstance(each, Candidate) else each for each in chosen]
    reply = Answer(status="ok", pointers=[each.pointer for each in shown], notes=list(notes))
    reply.notes += [note for offer in offers for note in offer.notes]

    # Doubtful code does not make an answer weak that something else leads, or has to itself.
    has_code = any(isinstance(each, Hit) for each in chosen)
    answering = [each for each in candidates if each.seat is Seat.LEADING or (not has_code and each in chosen)]
    if not chosen:
        reply.status = "none"
        reply.notes.append(_NO_MORE if order else code.doubt)
    elif code.doubt and all(each.doubt for each in answering):
        reply.status = "weak"
        reply.notes.append(answering[0].doubt if answering else code.doubt)
    if any("injection" in pointer.flags for pointer in reply.pointers):
        reply.notes.append(_INJECTION)
    if reply.status != "ok" and not (chosen and answering):
        reply.notes += code.gaps

    size = _fit_headings(reply, frame)
    if annotators := [offer.annotate for offer in offers if offer.annotate]:
        for annotate in annotators:
            annotate(reply)
        size = reply.size(frame.form)
    shown = shown[: len(reply.pointers)]
    hits = [each for each in shown if isinstance(each, Hit)]
    if code.doubt and any(each in chosen for each in answering):  # the answer is there, so such code gets no lines
        hits = []
    _spend(_Room(frame.budget - size, frame), reply, [each for each in shown if isinstance(each, Quote)], hits, code)
    _enforce_budget(reply, frame)
    return reply


def _seated(hits: list[Hit], candidates: list[Candidate]) -> list[Hit | Candidate]:
    """One order for all rounds. Of a round's pointers, one that trails takes only the last."""
    leading, trailing, spare = ([each for each in candidates if each.seat is seat] for seat in Seat)
    trailing.sort(key=lambda each: -each.share)
    order: list[Hit | Candidate] = [*leading, *hits]
    for round_number in range(2 if leading else 1, MAX_ROUNDS + 1):
        if trailing:
            order.insert(round_number * MAX_POINTERS - 1, trailing.pop(0))
    return order + trailing + spare


def _fit_headings(answer: Answer, frame: Frame) -> int:
    """Cuts an answer that has no excerpts yet down to the budget, first pointers and then notes. Returns its size."""
    _, budget, form = frame
    pointers, notes = answer.pointers, answer.notes
    for pointer in pointers:
        if len(pointer.symbol) > _LONGEST_SYMBOL:
            pointer.symbol = f"…{pointer.symbol[-_LONGEST_SYMBOL:]}"
    symbols = [(pointer.symbol, pointer.whole) for pointer in pointers]
    for note_count in range(len(notes), -1, -1):
        for count in range(len(pointers), 0, -1):
            answer.pointers, answer.notes = pointers[:count], notes[:note_count]
            if note_count < len(notes):
                answer.notes.append("notes did not fit")
            if count < len(pointers):
                answer.notes.append(f"{counted(len(pointers) - count, 'pointer')} did not fit")
            for is_named in (True, False):
                for pointer, symbol in zip(pointers, symbols, strict=True):
                    pointer.symbol, pointer.whole = symbol if is_named else ("", None)
                if (size := answer.size(form)) <= budget:
                    return size
    answer.pointers, answer.notes = [], list(notes)
    if pointers:
        answer.notes.insert(0, f"{counted(len(pointers), 'pointer')} did not fit; raise the budget")
    while (size := answer.size(form)) > budget:
        last = answer.notes.pop()
        if len(last) > 20:
            answer.notes.append(f"{last[: len(last) * 3 // 4]}…")
    return size


class _Room:
    """The bytes that are left in an answer, spent by estimate: rendering it after every line would be slow."""

    def __init__(self, size: int, frame: Frame) -> None:
        self.left, self.budget, self._form = size, frame.budget, frame.form
        self._gap_bytes = self._cost(GAP)

    def quote(self, quote: Quote, most: int) -> None:
        """Gives a quote an excerpt of at most so many more bytes than it has."""
        pointer = quote.pointer
        had = self._cost(pointer.excerpt) if pointer.excerpt else 0
        lines = quoted_lines(quote, had + min(most, self.left), self._cost)
        pointer.excerpt = "\n".join(lines)
        self.left -= sum(map(self._cost, lines)) - had

    def show(self, excerpt: Excerpt, lines: Iterable[int], spare: int = 0) -> bool:
        """Adds lines to an excerpt, with those that name their symbols, if they all fit and leave `spare` bytes."""
        new = excerpt.with_names(lines) - excerpt.shown
        cost = sum(self._cost(excerpt.line(at)) for at in new) + self._gap_bytes * excerpt.more_gaps(new)
        if cost > self.left - spare:
            return False
        self.left -= cost
        excerpt.shown |= new
        return True

    def show_and_join(self, excerpt: Excerpt, line: int) -> None:
        """Adds one line, and then any short one that alone parts it from another: a gap's mark costs nearly as much."""
        if (
            line not in excerpt.shown
            and self.left > len(excerpt.window.lines[line].strip())
            and self.show(excerpt, [line])
        ):
            for at in excerpt.lone_gaps_beside(line):
                if len(excerpt.window.lines[at].strip()) <= _CHEAP_LINE_BYTES:
                    self.show(excerpt, [at])

    def name(self, holder: Answer | Pointer, field: str, lead: Lead, extra: int = 0) -> bool:
        """Adds a name to one of the answer's lists, if it fits with `extra` bytes."""
        listed = getattr(holder, field) or []
        cost = extra + self._cost(one_line(lead.target)) + (_NEXT_NAME_BYTES if listed else _FIRST_NAME_BYTES)
        if cost > self.left:
            return False
        self.left -= cost
        setattr(holder, field, [*listed, lead.target])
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
        size += 1 + sum(map(text.count, '\t\n"\\'))
        if not text.isascii():  # JSON spells out the joiners and variation selectors that text keeps
            size += 3 * sum(map(text.count, "\u200c\u200d\ufe0f"))
        return size


class _Offer(NamedTuple):
    worth: float
    take: Callable[[], object]


def _spend(room: _Room, reply: Answer, quotes: list[Quote], hits: list[Hit], code: Findings) -> None:
    """Gives each quote its part, then the code what it can use, and then the quotes what is left."""
    for done, quote in enumerate(quotes):
        share = room.left // (len(quotes) - done)
        room.quote(quote, min(share, max(int(room.budget * _PART_FOR_A_QUOTE), share // (len(hits) + 1))))
    if hits:
        _spend_on_code(room, reply, hits, code)
    for quote in quotes:
        room.quote(quote, room.left)


def _spend_on_code(room: _Room, reply: Answer, hits: list[Hit], code: Findings) -> None:
    """Gives the hits their excerpts and links, and the answer its `near`.

    Each excerpt first gets its best line. For a query that names a thing, the signatures come too, and the first
    pointer whole if it is short. All the rest competes by its chance for each byte.
    """
    near = code.near
    if reply.pointers[-1] is not code.hits[-1].pointer:  # a name without a path would seem to lie in another file
        near = [lead.with_path() for lead in near]
    least_chance = _JUNK_SHARE * max(hit.window.chance for hit in hits)
    hits = [hit for hit in hits if hit.window.chance >= least_chance]
    for number, (_, _, excerpt, _) in enumerate(hits):
        if code.is_naming:
            room.show(excerpt, excerpt.signature)
        room.show(excerpt, excerpt.best_lines[:1])
        if number == 0 and len(excerpt.all_lines) <= _SHORT_LINES:
            room.show(excerpt, excerpt.all_lines)
    if code.is_naming and not hits[0].pointer.whole:
        room.show(hits[0].excerpt, hits[0].excerpt.all_lines, spare=room.budget // 5)

    linked = {lead[:2] for hit in hits for lead in hit.links.leads}
    offers = [offer for hit in hits for offer in _offers(room, hit.excerpt, hit.links)]
    offers += [_name_offer(lead, partial(room.name, reply, "near", lead)) for lead in near if lead[:2] not in linked]
    for offer in sorted(offers, key=lambda offer: -offer.worth):
        offer.take()

    for pointer, _, excerpt, links in hits:
        pointer.excerpt = excerpt.text()
        pointer.called_by = _in_order(links.callers, pointer.called_by)
    reply.near = _in_order(near, reply.near)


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


def _in_order(leads: Sequence[Lead], taken: list[str] | None) -> list[str] | None:
    return [lead.target for lead in leads if lead.target in taken] if taken else None


def _enforce_budget(answer: Answer, frame: Frame) -> None:
    """The costs above are estimates. This is the guarantee."""
    if answer.size(frame.form) <= frame.budget:
        return
    answer.near = None
    for pointer in reversed(answer.pointers):
        if answer.size(frame.form) > frame.budget:
            pointer.excerpt = ""
            pointer.drop_links()
