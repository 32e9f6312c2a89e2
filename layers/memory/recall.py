"""Gives memories their places among a query's pointers.

Code is ranked as if there were no memories. The two then meet on one measure: the share of the query that a pointer
holds, each term weighed by how rare it is in the project. A memory goes in front of the code only if it holds more.
Among many memories some share a few words with any question, so a match must also be unlikely by chance.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from ...vaults.limits import MAX_POINTERS
from ..answers.excerpts import GAP, clipped, fit_coordinates
from ..answers.pointers import Answer, Pointer
from ..reply import Format
from ..text.terms import terms, word_parts, words
from .present import CheckedNote, check_notes
from .records import Observation
from .staleness import CitationChecker
from .store import MemoryStore
from .view import Note

MOST_TERMS = 16

# The share of the query that a memory needs:
_TO_LEAD_WEAK_CODE = 0.6
_TO_LEAD_GOOD_CODE = 0.75
_TO_TRAIL_WEAK_CODE = 0.4
_TO_TRAIL_GOOD_CODE = 0.5
_TO_ANSWER_ALONE = 0.5
# And beside a good match in the code, measured against that match's own share:
_MARGIN_TO_LEAD = 0.2
_FRACTION_TO_TRAIL = 0.85

# How many notes may match as well by chance. A note that says what the code does not is worth a greater risk.
_MOST_BY_CHANCE = 0.015
_MOST_BY_CHANCE_IF_BETTER = 0.15
_MOST_BY_CHANCE_OF_ONE_TERM = 10
_FEW_NOTES = 20
"""Among so few, a match is seldom chance, so it may trail code that holds more of the query."""
_FEWEST_FOR_FREQUENCIES = 1000
"""A few notes do not tell how common a word is, so they are counted as part of this many."""

_NAMING_BONUS = 0.3
_USUAL_TERMS = 40
_MOST_SCORED = 12
_MOST_NAMING = 4
_LINE_CHARS = 600
_PART_OF_BUDGET = 0.4


class RecallQuery(NamedTuple):
    """A question, in the form in which memories are searched for it."""

    weights: dict[str, float]
    """The query's rarest terms. They sum to 1."""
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
    """A note that may go into the answer, with the share of the query that it holds."""

    note: Note
    share: float
    naming: bool
    """It names code that the answer points at."""

    @property
    def order(self) -> tuple[float, bool, float]:
        """Sorts the best match first; among equals, memories before observations, then the newest."""
        score = self.share + _NAMING_BONUS if self.naming else self.share
        return -round(score, 2), not self.note.memory, -self.note.record.time


class MemorySlots(NamedTuple):
    """The notes of an answer, by where they stand among the code's pointers."""

    leading: list[Note]
    """In front of the code."""
    trailing: list[Note]
    """After its first two pointers."""
    spare: list[Note]
    """Only where the code leaves a pointer unused."""


def candidates(store: MemoryStore, query: RecallQuery, code: list[Pointer]) -> list[RecalledNote]:
    """Finds the notes that hold much of the query, and those that name the code at which it points. Best first."""
    seqs = store.matching(query.weights, 0 if query.alone else _TO_TRAIL_WEAK_CODE)
    matching = store.visible(seqs, query.thread, query.dreams, len(seqs) if query.alone else _MOST_SCORED)
    found = {note.id: RecalledNote(note, _share_of(query, note), naming=False) for note in matching}
    for note in _notes_naming(store, query, code):
        found[note.id] = RecalledNote(note, _share_of(query, note), naming=True)
    fitting = (each for each in found.values() if query.within(each.note) and not _is_echo(each.note, query))
    return sorted(fitting, key=lambda each: each.order)


def is_good_match(query: RecallQuery, found: list[RecalledNote]) -> bool:
    """Whether the best of the notes holds enough of the query to be taken for its answer."""
    needed = _TO_ANSWER_ALONE if query.alone else _TO_LEAD_WEAK_CODE
    return max(each.share for each in found) >= needed


def arrange(store: MemoryStore, query: RecallQuery, found: list[RecalledNote], code: CodeAnswer) -> MemorySlots:
    """Puts each note in front of the code, behind it, or nowhere. A newer note that rivals one goes before it."""
    slots = MemorySlots([], [], [])
    placed: set[str] = set()
    for each in found:
        slot = _slot_for(store, each, query, code, slots)
        if slot is None or len(placed) >= 2 * MAX_POINTERS:
            continue
        newer = [rival for rival in store.rivals(each.note, 1) if rival.record.time > each.note.record.time]
        for note in (*newer, each.note):
            if note.sameness not in placed:
                placed.add(note.sameness)
                slot.append(note)
    if not code.pointers:
        return slots
    most = MAX_POINTERS - 1  # the code keeps one pointer
    return MemorySlots(slots.leading[:most], slots.leading[most:] + slots.trailing, slots.spare)


def interleave(slots: MemorySlots, code: list[Pointer]) -> list[Note | Pointer]:
    """Puts notes and code pointers into one order for all rounds.

    Of each round's pointers, a trailing memory takes only the last, and none beside a leading one.
    """
    order: list[Note | Pointer] = [*slots.leading, *code]
    waiting = list(slots.trailing)
    last_of_rounds = [MAX_POINTERS - 1, 2 * MAX_POINTERS - 1]
    for last in last_of_rounds[1:] if slots.leading else last_of_rounds:
        if waiting:
            order.insert(last, waiting.pop(0))
    return order + waiting + slots.spare


def compose(
    reply: Answer,
    chosen: list[Note | Pointer],
    shown: list[CheckedNote],
    weights: dict[str, float],
    budget: int,
    form: Format,
    add_cited: Callable[[Answer], None] | None = None,
) -> None:
    """Makes `chosen` the pointers of `reply`, within the budget. The code's excerpts give way, the last one first.

    `add_cited` puts the memories of the code beside its pointers, before the excerpts take the room.
    """
    by_id = {each.note.id: each for each in shown}
    reply.pointers = [by_id[each.id].pointer() if isinstance(each, Note) else without_excerpt(each) for each in chosen]
    fit_coordinates(reply, budget, form)
    if add_cited:
        add_cited(reply)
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
        pointer.more_callers, pointer.possible_callers = whole.more_callers, whole.possible_callers
        if reply.size(form) > budget:
            pointer.drop_links()


def without_excerpt(pointer: Pointer) -> Pointer:
    """A copy of a pointer with only its coordinates."""
    no_links = dict.fromkeys(("calls", "called_by", "more_callers", "possible_callers"))
    return pointer.model_copy(update={"excerpt": "", **no_links})


def check_chosen_notes(
    store: MemoryStore, citation_checker: CitationChecker, chosen: list[Note | Pointer]
) -> list[CheckedNote]:
    """Checks the citations of the notes that are about to be shown."""
    return check_notes(store, citation_checker, [each for each in chosen if isinstance(each, Note)])


def _share_of(query: RecallQuery, note: Note) -> float:
    """How much of the query a note holds. A long text holds terms by chance, so they count for less."""
    note_terms = note.terms.split()
    share = sum(query.weights[term] for term in query.weights.keys() & note_terms)
    return round(share / (1 + 0.15 * math.log2(max(len(note_terms) / _USUAL_TERMS, 1))), 6)


def _notes_naming(store: MemoryStore, query: RecallQuery, code: list[Pointer]) -> list[Note]:
    """The memories that name the first pointer's symbol, if that is no ordinary word and so can mean nothing else."""
    name = code[0].symbol.rpartition(".")[2] if code else ""
    if not name.isidentifier() or len(word_parts(name)) <= 1:
        return []
    notes = store.visible(store.matching({terms(name)[0]: 1}, 1), query.thread, query.dreams, _MOST_NAMING)
    return [note for note in notes if note.memory and name in words(note.text)]


def _chance_matches(store: MemoryStore, query: RecallQuery, note: Note) -> float:
    """How many notes would share as much with the query as this one does, if words came together at random."""
    shared, total = query.weights.keys() & note.terms.split(), store.count_all()
    together = math.prod(store.count_with_term(term) / max(total, _FEWEST_FOR_FREQUENCIES) for term in shared)
    return total * together * math.comb(len(query.weights), len(shared))


def _slot_for(
    store: MemoryStore, recalled: RecalledNote, query: RecallQuery, code: CodeAnswer, slots: MemorySlots
) -> list[Note] | None:
    """The list in `slots` that a note has earned, if any."""
    if query.alone:
        return slots.leading
    note, share = recalled.note, recalled.share
    trusted = bool(note.memory and not note.injection)
    on_subject = _is_on_subject(recalled, query, code, _chance_matches(store, query, note))
    if code.sure:
        leads = on_subject and trusted and share >= max(_TO_LEAD_GOOD_CODE, code.share + _MARGIN_TO_LEAD)
        needed = max(_TO_TRAIL_GOOD_CODE if trusted else _TO_LEAD_GOOD_CODE, _FRACTION_TO_TRAIL * code.share)
        if trusted and store.count_all() <= _FEW_NOTES:
            needed = _TO_TRAIL_WEAK_CODE
        trails = recalled.naming or (on_subject and share >= needed)
    else:
        leads = on_subject and share >= _TO_LEAD_WEAK_CODE
        trails = on_subject and trusted and share >= _TO_TRAIL_WEAK_CODE
    if leads:
        return slots.leading
    if trails:
        return slots.trailing
    return slots.spare if share >= _TO_TRAIL_GOOD_CODE else None


def _is_on_subject(recalled: RecalledNote, query: RecallQuery, code: CodeAnswer, by_chance: float) -> bool:
    """Whether the words that a note shares with the query are more than a coincidence."""
    if len(query.weights.keys() & recalled.note.terms.split()) <= 1:  # one word that the code has too is no subject
        return recalled.share >= code.share + _TO_TRAIL_GOOD_CODE and by_chance <= _MOST_BY_CHANCE_OF_ONE_TERM
    is_better = recalled.share >= max(_TO_LEAD_WEAK_CODE, code.share + _MARGIN_TO_LEAD)
    return by_chance <= (_MOST_BY_CHANCE_IF_BETTER if is_better else _MOST_BY_CHANCE)


def _is_echo(note: Note, query: RecallQuery) -> bool:
    """Whether the note was observed in the very conversation that is asking."""
    record = note.record
    if not isinstance(record, Observation) or query.conversation is None:
        return False
    return record.conversation == query.conversation


def _excerpt(shown: CheckedNote, count: int, weights: dict[str, float], room: int) -> str:
    """A note's best line, then what we know of the note, then its other lines, as far as they fit."""
    lines, own = shown.lines[:count], min(len(shown.own_lines), count)
    line_terms = [sorted(weights.keys() & terms(line), key=lambda term: -weights[term]) for line in lines[:own]]
    best, *rest = sorted(range(own), key=lambda at: -sum(weights[term] for term in line_terms[at]))
    gap_bytes = len(GAP) + 2
    texts: dict[int, str] = {}
    for at in (best, *range(own, count), *rest):
        focus = line_terms[at][:1] if at < own else []
        if at == best:
            text, limit = _shortened_line(at + 1, lines[at], focus, room), room
        else:
            text, limit = f"{at + 1} {clipped(lines[at], _LINE_CHARS, focus)}", room - gap_bytes
        if lines[at].strip() and len(text.encode()) <= limit:
            texts[at] = text
            room -= len(text.encode()) + gap_bytes
    parts: list[str] = []
    for at in range(count):
        if at in texts:
            parts.append(texts[at])
        elif lines[at].strip() and parts and parts[-1] != GAP:
            parts.append(GAP)
    return "\n".join(parts)


def _shortened_line(number: int, line: str, focus: list[str], room: int) -> str:
    """A numbered line, cut ever shorter around a term in `focus` until it fits in `room` bytes."""
    width = max(room * 3 // 4, 20)
    while True:
        text = f"{number} {clipped(line, width, focus)}"
        width = width * 2 // 3
        if len(text.encode()) <= room or not width:
            return text


def _trim(reply: Answer, pointer: Pointer, budget: int, form: Format) -> None:
    """Drops the last lines of a pointer's excerpt until the reply fits."""
    lines = pointer.excerpt.split("\n")
    while pointer.excerpt and (excess := reply.size(form) - budget) > 0:
        while lines and (excess > -len(GAP) - 2 or lines[-1] == GAP):
            excess -= len(lines.pop().encode()) + 1
        pointer.excerpt = "\n".join([*lines, GAP]) if lines else ""
