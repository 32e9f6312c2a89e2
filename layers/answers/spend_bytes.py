"""Spends the bytes of a query's answer: picks three of all that is offered, and fills the budget once.

The headings come first. What they leave goes to the memories of the code, to quoted texts, and then to the lines and
names that are most likely to be wanted.
"""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

from ...vaults.limits import MAX_POINTERS, MAX_ROUNDS
from ..reply import Format
from ..text.display import counted, one_line
from .excerpts import Excerpt, cost_of, quoted_lines, run_of
from .leads import Lead
from .pointers import Answer, Candidate, Offer, Pointer, Quote, Seat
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
_PART_FOR_A_WHOLE = 0.45
"""Of the budget. The first pointer is shown whole if its symbol is no larger."""
_TELLING_CHARS = 20
"""A shorter line, such as `else:`, says little alone."""
_BLOCK_BYTES = 20
"""About what a block costs beside its own lines: the mark of a gap, and a part of the line that names its symbol."""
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
    _spend(reply, [each for each in shown if isinstance(each, Quote)], hits, code, frame.budget - size, frame)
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


def _spend(reply: Answer, quotes: list[Quote], hits: list[Hit], code: Findings, room: int, frame: Frame) -> None:
    """Gives each quote its part of `room`, then the code what it can use, and then the quotes what is left.

    The bytes are counted by estimate: rendering the answer after every line would be slow.
    """
    for done, quote in enumerate(quotes):
        share = room // (len(quotes) - done)
        most = min(share, max(int(frame.budget * _PART_FOR_A_QUOTE), share // (len(hits) + 1)))
        room -= _lengthen(quote, most, frame.form)
    if hits:
        room = _spend_on_code(reply, hits, code, room, frame)
    for quote in quotes:
        room -= _lengthen(quote, room, frame.form)


def _lengthen(quote: Quote, most: int, form: Format) -> int:
    """Gives a quote's excerpt at most so many more bytes. Returns how many it took."""
    pointer = quote.pointer
    had = cost_of(pointer.excerpt, form) if pointer.excerpt else 0
    pointer.excerpt = "\n".join(quoted_lines(quote, had + most, form))
    return (cost_of(pointer.excerpt, form) if pointer.excerpt else 0) - had


class _Names:
    """One of an answer's lists of symbols, and those of them that have found room."""

    def __init__(self, leads: Sequence[Lead], form: Format, counts: int = 0) -> None:
        """The first name pays for the list's label, and for its `counts` of what it leaves out."""
        self.leads = leads
        self._form: Format = form
        self._first_bytes = _FIRST_NAME_BYTES + counts * _COUNT_BYTES[form]
        self._shown: set[int] = set()

    def show(self, at: int, room: int) -> int:
        """Adds a name if it fits in `room` bytes, and returns the bytes that this took."""
        cost = cost_of(one_line(self.leads[at].target), self._form)
        cost += _NEXT_NAME_BYTES if self._shown else self._first_bytes
        if cost > room:
            return 0
        self._shown.add(at)
        return cost

    def targets(self) -> list[str] | None:
        """The names that are shown, in their order."""
        return [self.leads[at].target for at in sorted(self._shown)] or None


def _spend_on_code(reply: Answer, hits: list[Hit], code: Findings, room: int, frame: Frame) -> int:
    """Gives the hits their excerpts and links, and the answer its `near`. Returns the room that is left.

    Each excerpt first gets its best lines. All the rest competes by its chance for each byte.
    """
    form, terms = frame.form, code.matches.terms if code.matches else []
    least_chance = _JUNK_SHARE * max(hit.window.chance for hit in hits)
    hits = [hit for hit in hits if hit.window.chance >= least_chance]
    excerpts = [Excerpt(hit.window, terms, form) for hit in hits]
    blocks = [excerpt.blocks() for excerpt in excerpts]
    room = _show_the_best(excerpts, blocks, hits[0].pointer, code.is_naming, room, frame.budget)

    linked = {lead[:2] for hit in hits for lead in hit.links.leads}
    near = [lead for lead in code.near if lead[:2] not in linked]
    if reply.pointers[-1] is not code.hits[-1].pointer:  # a name without a path would seem to lie in another file
        near = list(map(Lead.with_path, near))
    near_names = _Names(near, form)
    calls = [_Names(links.calls, form) for *_, links in hits]
    callers = [_Names(each.callers, form, (each.caller_count > 1) + (each.possible_callers > 0)) for *_, each in hits]
    twins = _Names(hits[0].links.twins, form, hits[0].links.twin_count > 1)

    wanted: list[tuple[float, int, Excerpt | _Names, int]] = []
    for excerpt, runs in zip(excerpts, blocks, strict=True):
        pairs = zip(excerpt.chances, map(len, excerpt.bare), strict=True)
        worths = [chance if size > _TELLING_CHARS else chance * (size / _TELLING_CHARS) ** 2 for chance, size in pairs]
        for first, stop in runs:
            cost = excerpt.cost_before[stop] - excerpt.cost_before[first]
            wanted.append((sum(worths[first:stop]) / (cost + _BLOCK_BYTES), cost, excerpt, run_of(first, stop)))
    for names in (*calls, *callers, twins, near_names):
        for at, (_, _, target, chance) in enumerate(names.leads):
            wanted.append((_NAME_WORTH * chance / (len(target) + _NEXT_NAME_BYTES), len(target), names, at))
    for _, least_cost, holder, which in sorted(wanted, key=itemgetter(0), reverse=True):
        if least_cost <= room + _NEXT_NAME_BYTES:
            room -= holder.show(which, room)

    for (pointer, _, links), excerpt, called, calling in zip(hits, excerpts, calls, callers, strict=True):
        pointer.excerpt, pointer.calls, pointer.called_by = excerpt.text(), called.targets(), calling.targets()
        if pointer.called_by:
            pointer.more_callers = links.caller_count - len(pointer.called_by) or None
            pointer.possible_callers = links.possible_callers or None
    if named := twins.targets():
        hits[0].pointer.twins, hits[0].pointer.more_twins = named, hits[0].links.twin_count - len(named) or None
    reply.near = near_names.targets()
    return room


def _show_the_best(
    excerpts: list[Excerpt], blocks: list[list[tuple[int, int]]], top: Pointer, is_naming: bool, room: int, budget: int
) -> int:
    """Shows the block of each excerpt's likeliest line, and the first pointer whole if it is short.

    For a query that names a thing, the signatures come too, and a longer first pointer. Returns the room that is left.
    """
    for number, (excerpt, runs) in enumerate(zip(excerpts, blocks, strict=True)):
        if not runs:
            continue
        if is_naming:
            room -= excerpt.show(excerpt.signature, room)
        best = excerpt.chances.index(max(excerpt.chances))
        if number == 0 and not top.whole:
            room -= excerpt.show(excerpt.everything, min(room, int(budget * _PART_FOR_A_WHOLE)))
        block = next(run_of(first, stop) for first, stop in runs if stop > best)
        room -= excerpt.show(block, room // (len(excerpts) - number))
        room -= excerpt.show(1 << best, room)
    if is_naming and not top.whole:
        room -= excerpts[0].show(excerpts[0].everything, room - budget // 5)
    return room


def _enforce_budget(answer: Answer, frame: Frame) -> None:
    """The costs above are estimates. This is the guarantee."""
    if answer.size(frame.form) <= frame.budget:
        return
    answer.near = None
    for pointer in reversed(answer.pointers):
        if answer.size(frame.form) > frame.budget:
            pointer.excerpt = ""
            pointer.drop_links()
