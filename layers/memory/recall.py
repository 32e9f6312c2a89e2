"""Gives memories their places among a query's pointers.

Code is ranked as if there were no memories. The two then meet on one measure: the share of the query that a pointer
holds, each term weighed by how rare it is in the project. A memory goes in front of the code only if it holds more.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...vaults.limits import MAX_POINTERS
from ..answers.excerpts import GAP, clipped, fit_coordinates
from ..answers.pointers import Answer, Pointer
from ..reply import Format
from ..text.terms import terms, word_parts, words
from .citations import CitationChecker
from .present import CheckedNote, check_notes
from .records import Observation
from .store import MemoryStore
from .view import Note

MOST_TERMS = 16
ANSWERS = 0.6
"""The share with which a memory goes in front of doubtful code."""
_OUTDOES, _MARGIN = 0.75, 0.2
"""The same for a good match in the code, and how much more than that it has to hold."""
_RELATED, _BESIDE_CODE, _OF_THE_CODES = 0.4, 0.5, 0.85
"""The share with which it takes the last pointer from doubtful code; from a good match; and relative to that match."""
_CITING = 0.3
_USUAL_TERMS = 40
_WEIGHED = 12
_CITERS = 4
_LINE_CHARS = 600
_PART_OF_BUDGET = 0.4


class RecallQuery(NamedTuple):
    weights: dict[str, float]
    """The query's most telling terms. They sum to 1."""
    thread: str
    conversation: str | None
    dreams: bool
    alone: bool
    """Only memories were asked for, so any match will do."""
    within: Callable[[Note], bool]


class CodeAnswer(NamedTuple):
    """The first round's answer without memories."""

    pointers: list[Pointer]
    share: float
    """The most that one of them holds."""
    sure: bool


class RecalledNote(NamedTuple):
    note: Note
    share: float
    citing: bool
    """It cites or names code that the answer points at."""

    @property
    def order(self) -> tuple[float, bool, float]:
        return -round(self.share + _CITING * self.citing, 2), not self.note.memory, -self.note.record.time


class MemorySlots(NamedTuple):
    leading: list[Note]
    """In front of the code."""
    trailing: list[Note]
    """After its first two pointers."""
    spare: list[Note]
    """Only where the code leaves a pointer unused."""


def share_of(weights: dict[str, float], held: Sequence[str]) -> float:
    """A long text holds terms by chance, so they count for less."""
    share = sum(weights[term] for term in weights.keys() & held)
    return round(share / (1 + 0.15 * math.log2(max(len(held) / _USUAL_TERMS, 1))), 6)


def candidates(
    store: MemoryStore, wanted: RecallQuery, code: list[Pointer], citation_checker: CitationChecker
) -> list[RecalledNote]:
    """The notes that hold much of the query, and those that cite the code at which it points. Best first."""
    seqs = store.matching(wanted.weights, 0 if wanted.alone else _RELATED)
    found = {
        note.id: RecalledNote(note, share_of(wanted.weights, note.terms.split()), False)
        for note in store.visible(seqs, wanted.thread, wanted.dreams, len(seqs) if wanted.alone else _WEIGHED)
    }
    for rank, pointer in enumerate(code[: MAX_POINTERS - 1]):
        names = pointer.symbol.split(".") if pointer.symbol else []
        symbols = [".".join(names[:count]) for count in range(len(names), 0, -1)]
        seqs = store.citing(pointer.path, symbols, pointer.start, pointer.end, _WEIGHED)
        for note in store.visible(seqs, wanted.thread, wanted.dreams, _CITERS) if seqs else ():
            share = share_of(wanted.weights, note.terms.split())
            closeness = _closeness(note, pointer, citation_checker)
            if closeness and (share or (closeness > 1 and rank == 0)):
                found[note.id] = RecalledNote(note, share, True)
    name = code[0].symbol.rpartition(".")[2] if code else ""
    if name.isidentifier() and len(word_parts(name)) > 1:  # no ordinary word, so whoever writes it means this code
        for note in store.visible(store.matching({terms(name)[0]: 1}, 1), wanted.thread, wanted.dreams, _CITERS):
            if note.memory and name in words(note.text):
                found[note.id] = RecalledNote(note, share_of(wanted.weights, note.terms.split()), True)
    fitting = (each for each in found.values() if wanted.within(each.note) and not _is_echo(each.note, wanted))
    return sorted(fitting, key=lambda each: each.order)


def arrange(store: MemoryStore, wanted: RecallQuery, found: list[RecalledNote], code: CodeAnswer) -> MemorySlots:
    places = MemorySlots([], [], [])
    placed: set[str] = set()
    for each in found:
        place = _place_of(each, wanted, code, places)
        if place is None or len(placed) >= 2 * MAX_POINTERS:
            continue
        newer = [rival for rival in store.rivals(each.note, 1) if rival.record.time > each.note.record.time]
        for note in (*newer, each.note):
            if note.sameness not in placed:
                placed.add(note.sameness)
                place.append(note)
    most = MAX_POINTERS - 1 if code.pointers else None
    return MemorySlots(places.leading[:most], places.leading[most or len(placed) :] + places.trailing, places.spare)


def interleave(places: MemorySlots, code: list[Pointer]) -> list[Note | Pointer]:
    """Of each round's pointers, a trailing memory takes only the last, and none beside a leading one."""
    order: list[Note | Pointer] = [*places.leading, *code]
    waiting = list(places.trailing)
    for last in (MAX_POINTERS - 1, 2 * MAX_POINTERS - 1)[bool(places.leading) :]:
        if waiting:
            order.insert(last, waiting.pop(0))
    return order + waiting + places.spare


def compose(
    reply: Answer,
    chosen: list[Note | Pointer],
    shown: list[CheckedNote],
    weights: dict[str, float],
    budget: int,
    form: Format,
) -> None:
    """Makes `chosen` the pointers of `reply`, within the budget. The code's excerpts give way, the last one first."""
    by_id = {each.note.id: each for each in shown}
    reply.pointers = [by_id[c.id].pointer() if isinstance(c, Note) else bare(c) for c in chosen]
    fit_coordinates(reply, budget, form)
    pairs = list(zip(chosen, reply.pointers, strict=False))
    notes = [(by_id[each.id], pointer) for each, pointer in pairs if isinstance(each, Note) and not each.injection]
    for done, (each, pointer) in enumerate(notes):
        room = (budget - reply.size(form)) // (len(notes) - done)
        most = max(int(budget * _PART_OF_BUDGET), room // (len(pairs) - len(notes) + 1))
        pointer.excerpt = _excerpt(each, pointer.end, weights, min(room, most))
        _trim(reply, pointer, budget, form)
    code = [(each, pointer) for each, pointer in pairs if isinstance(each, Pointer)]
    for whole, pointer in code:
        pointer.excerpt = whole.excerpt
        _trim(reply, pointer, budget, form)
    for whole, pointer in code:
        pointer.calls, pointer.called_by = whole.calls, whole.called_by
        if reply.size(form) > budget:
            pointer.calls = pointer.called_by = None


def bare(pointer: Pointer) -> Pointer:
    return pointer.model_copy(update={"excerpt": "", "calls": None, "called_by": None})


def shown_among(
    store: MemoryStore, citation_checker: CitationChecker, chosen: list[Note | Pointer]
) -> list[CheckedNote]:
    return check_notes(store, citation_checker, [each for each in chosen if isinstance(each, Note)])


def _place_of(each: RecalledNote, wanted: RecallQuery, code: CodeAnswer, places: MemorySlots) -> list[Note] | None:
    if wanted.alone:
        return places.leading
    share, trusted = each.share, bool(each.note.memory and not each.note.injection)
    # One word that the code has too is no subject in common.
    telling = len(wanted.weights.keys() & each.note.terms.split()) > 1 or share >= code.share + _BESIDE_CODE
    if not code.sure:
        if telling and share >= ANSWERS:
            return places.leading
        related = telling and trusted and share >= _RELATED
    else:
        if telling and trusted and share >= max(_OUTDOES, code.share + _MARGIN):
            return places.leading
        related = each.citing or (
            telling and share >= max(_BESIDE_CODE if trusted else _OUTDOES, _OF_THE_CODES * code.share)
        )
    return places.trailing if related else places.spare if share >= _BESIDE_CODE else None


def _closeness(note: Note, pointer: Pointer, citation_checker: CitationChecker) -> int:
    """2 if it cites this very code, 1 if a class or file around it, else 0."""
    closeness = 0
    for citation, found in zip(note.cites, citation_checker.recheck(note.memory) if note.memory else (), strict=True):
        if (found.vault, found.path) == (pointer.vault, pointer.path):
            overlaps = found.state != "elsewhere" and found.start <= pointer.end and pointer.start <= found.end
            same = found.symbol == pointer.symbol and citation.form != "file"
            if overlaps or (same and found.symbol):
                closeness = max(closeness, 2 if same or citation.form == "lines" else 1)
    return closeness


def _is_echo(note: Note, wanted: RecallQuery) -> bool:
    record = note.record
    return isinstance(record, Observation) and record.conversation == wanted.conversation is not None


def _excerpt(shown: CheckedNote, count: int, weights: dict[str, float], room: int) -> str:
    """Its best line, then what we know of it, then its other lines, as far as they fit."""
    lines, own = shown.lines[:count], min(len(shown.own_lines), count)
    held = [sorted(weights.keys() & terms(line), key=lambda term: -weights[term]) for line in lines[:own]]
    best, *rest = sorted(range(own), key=lambda at: -sum(weights[term] for term in held[at]))
    texts: dict[int, str] = {}
    for at in (best, *range(own, count), *rest):
        width = _LINE_CHARS if at != best else max(room * 3 // 4, 20)
        text = f"{at + 1} {clipped(lines[at], width, held[at][:1] if at < own else [])}"
        while at == best and len(text.encode()) > room and (width := width * 2 // 3):
            text = f"{at + 1} {clipped(lines[at], width, held[at][:1])}"
        if lines[at].strip() and (cost := len(text.encode()) + len(GAP) + 2) <= room + (at == best) * (len(GAP) + 2):
            texts[at], room = text, room - cost
    filled = [at for at in range(count) if lines[at].strip()]
    parts = (texts.get(at) or GAP * (before in texts) for before, at in zip([None, *filled], filled, strict=False))
    return "\n".join(filter(None, parts))


def _trim(reply: Answer, pointer: Pointer, budget: int, form: Format) -> None:
    lines = pointer.excerpt.split("\n")
    while pointer.excerpt and (excess := reply.size(form) - budget) > 0:
        while lines and (excess > -len(GAP) - 2 or lines[-1] == GAP):
            excess -= len(lines.pop().encode()) + 1
        pointer.excerpt = "\n".join([*lines, GAP]) if lines else ""
