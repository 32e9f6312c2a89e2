"""Decides which memories ask for a place among a query's pointers, and for which.

Code is ranked as if there were no memories. The two then meet on one measure: the share of the query that a pointer
holds, each term weighed by how rare it is in the project. A memory goes in front of the code only if it holds more.
Among many memories some share a few words with any question, so a match must also be unlikely by chance.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ...vaults.limits import MAX_POINTERS
from ..answers.offers import Candidate, Quote, Seat
from ..answers.pointers import Pointer
from ..text.terms import terms, word_parts, words
from .at_code import Lines, notes_at
from .present import check_notes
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
_WEAK = "weak match, probably not remembered; `memory list` shows everything"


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
    """What the code has for the first round."""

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


def recall(store: MemoryStore, checker: CitationChecker, query: RecallQuery, code: CodeAnswer) -> list[Candidate]:
    """The notes that have earned a place, best first. A newer note that rivals one goes before it."""
    found = _matching(store, query, code.pointers)
    if found and code.sure:  # a memory that is shown beside its code needs no pointer of its own
        places = [Lines(each.path, each.start, each.end, each.vault) for each in code.pointers]
        beside_code = {each.note.id for each in notes_at(store, checker, places)}
        found = [each for each in found if each.note.id not in beside_code]
    needed = _TO_ANSWER_ALONE if query.alone else _TO_LEAD_WEAK_CODE
    doubt = "" if any(each.share >= needed for each in found) else _WEAK
    placed: dict[str, Candidate] = {}
    for each in found:
        if len(placed) >= 2 * MAX_POINTERS:
            break
        if earned := _seat_for(store, each, query, code):
            newer = [rival for rival in store.rivals(each.note, 1) if rival.record.time > each.note.record.time]
            for note in (*newer, each.note):
                seat, leading = earned, sum(other.seat is Seat.LEADING for other in placed.values())
                if seat is Seat.LEADING and code.pointers and leading == MAX_POINTERS - 1:  # the code keeps one
                    seat = Seat.TRAILING
                quote = partial(_quote, store, checker, note, query.weights)
                placed.setdefault(note.sameness, Candidate(seat, -each.order[0], quote, doubt))
    return list(placed.values())


def _quote(store: MemoryStore, checker: CitationChecker, note: Note, weights: dict[str, float]) -> Quote:
    """A note as a query shows it, with its citations checked just now."""
    (checked,) = check_notes(store, checker, [note])
    pointer = checked.pointer()
    lines = {at: line for at, line in enumerate(checked.lines[: pointer.end], 1) if line.strip()}
    return Quote(pointer, {} if note.injection else lines, weights, range(len(checked.own_lines) + 1, pointer.end + 1))


def _matching(store: MemoryStore, query: RecallQuery, code: list[Pointer]) -> list[RecalledNote]:
    """Finds the notes that hold much of the query, and those that name the code at which it points. Best first."""
    seqs = store.matching(query.weights, 0 if query.alone else _TO_TRAIL_WEAK_CODE)
    matching = store.visible(seqs, query.thread, query.dreams, len(seqs) if query.alone else _MOST_SCORED)
    found = {note.id: RecalledNote(note, _share_of(query, note), naming=False) for note in matching}
    for note in _notes_naming(store, query, code):
        found[note.id] = RecalledNote(note, _share_of(query, note), naming=True)
    fitting = (each for each in found.values() if query.within(each.note) and not _is_echo(each.note, query))
    return sorted(fitting, key=lambda each: each.order)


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


def _seat_for(store: MemoryStore, recalled: RecalledNote, query: RecallQuery, code: CodeAnswer) -> Seat | None:
    """The place that a note has earned, if any."""
    if query.alone:
        return Seat.LEADING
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
        return Seat.LEADING
    if trails:
        return Seat.TRAILING
    return Seat.SPARE if share >= _TO_TRAIL_GOOD_CODE else None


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
