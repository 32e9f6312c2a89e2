"""Decides which memories come back: among a query's pointers (`recall`), and beside their code (`reminders`).

Code is ranked as if there were no memories. The two then meet on one measure: the share of the query that a pointer
holds, each term weighed by how rare it is in the project. A memory goes in front of the code only if it holds more.
Among many memories some share a few words with any question, so a match must also be unlikely by chance.
`scripts/benchmarks/memory.py recall` measures the thresholds.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from ...vaults.limits import MAX_POINTERS
from ..answers.pointers import Answer, Candidate, CitedMemory, Pointer, Quote, Seat, memory_lines
from ..reply import Format
from ..text.display import clip_to_bytes, to_json
from ..text.terms import terms, word_parts, words
from .present import CheckedNote, Lines, NoteAtCode, notes_at
from .records import VAULT, Observation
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

REMINDER_BYTES = 600
_TEXT_BYTES = (1200, 600, 400, 300, 220, 160, 120)
"""The lengths to which texts are cut, one after the other, before a memory is left out."""
_SHORTEST_TEXT_BYTES = 50
_MOST_SHOWN = 20
_PART_OF_AN_ANSWER = 0.45
_BYTES_TO_NAME_ONE = 90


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
    total = store.count() if found else 0
    placed: dict[str, Candidate] = {}
    for each in found:
        if len(placed) >= 2 * MAX_POINTERS:
            break
        if earned := _seat_for(store, total, each, query, code):
            newer = [rival for rival in store.rivals(each.note, 1) if rival.record.time > each.note.record.time]
            for note in (*newer, each.note):
                seat, leading = earned, sum(other.seat is Seat.LEADING for other in placed.values())
                if seat is Seat.LEADING and code.pointers and leading == MAX_POINTERS - 1:  # the code keeps one
                    seat = Seat.TRAILING
                quote = partial(_quote, CheckedNote(store, checker, note), query.weights)
                placed.setdefault(note.sameness, Candidate(seat, -each.order[0], quote, doubt))
    return list(placed.values())


def reminders(found: Sequence[NoteAtCode], budget: int, form: Format) -> list[CitedMemory]:
    """As many of the memories as fit in `budget` bytes, in order. The last says how many were left out.

    Texts are shortened first, so that one long memory does not crowd out the others.
    """
    whole = [each.beside_code() for each in found[:_MOST_SHOWN]]
    for count in range(len(whole), 0, -1):
        lengths = _TEXT_BYTES if count > 2 else (*_TEXT_BYTES, _SHORTEST_TEXT_BYTES)
        for length in lengths:
            shown = [each.model_copy(update={"text": clip_to_bytes(each.text, length)}) for each in whole[:count]]
            shown[-1].more = len(found) - count or None
            if _size_of(shown, form) <= budget:
                return shown
    bare = [
        CitedMemory(id=each.id, kind=each.kind, flags=each.flags, more=len(found) - 1 or None) for each in whole[:1]
    ]
    return bare if _size_of(bare, form) <= budget else []


def add_to_pointers(store: MemoryStore, checker: CitationChecker, budget: int, form: Format, reply: Answer) -> None:
    """Puts each memory beside the first pointer into its code. They share a part of the answer's `budget`."""
    shown = {pointer.path for pointer in reply.pointers if pointer.vault == VAULT}
    cited = []
    for pointer in reply.pointers:
        place = Lines(pointer.path, pointer.start, pointer.end, pointer.vault)
        found = [each for each in notes_at(store, checker, [place]) if each.note.id not in shown]
        shown.update(each.note.id for each in found)
        if found:
            cited.append((pointer, found))
    room = min(int(budget * _PART_OF_AN_ANSWER), budget - reply.size(form))
    for done, (pointer, found) in enumerate(cited, 1):
        kept_for_others = min((len(cited) - done) * 2 * _BYTES_TO_NAME_ONE, room // 2)
        memories = reminders(found, room - kept_for_others, form)
        pointer.memories = memories or None
        room -= _size_of(memories, form)


def _size_of(memories: list[CitedMemory], form: Format) -> int:
    """The bytes that these memories add to a reply."""
    if not memories:
        return 0
    if form == "text":
        return sum(len(line.encode()) + 1 for line in memory_lines(memories))
    fields = [each.model_dump(mode="json", exclude_none=True) for each in memories]
    return len(to_json({"memories": fields}).encode())


def _quote(checked: CheckedNote, weights: dict[str, float]) -> Quote:
    """A note as a query shows it, with its citations checked just now."""
    pointer = checked.pointer()
    lines = {at: line for at, line in enumerate(checked.lines[: pointer.end], 1) if line.strip()}
    return Quote(
        pointer, {} if checked.note.injection else lines, weights, range(len(checked.own_lines) + 1, pointer.end + 1)
    )


def _matching(store: MemoryStore, query: RecallQuery, code: list[Pointer]) -> list[RecalledNote]:
    """Finds the notes that hold much of the query, and those that name the code at which it points. Best first."""
    least, limit = (0, -1) if query.alone else (_TO_TRAIL_WEAK_CODE, _MOST_SCORED)
    matching = store.matching(query.weights, least, limit, thread=query.thread, dreams=query.dreams)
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
    notes = store.matching({terms(name)[0]: 1}, 1, _MOST_NAMING, thread=query.thread, dreams=query.dreams)
    return [note for note in notes if note.memory and name in words(note.text)]


def _chance_matches(store: MemoryStore, total: int, query: RecallQuery, note: Note) -> float:
    """How many notes would share as much with the query as this one does, if words came together at random."""
    shared = query.weights.keys() & note.terms.split()
    together = math.prod(store.count_with_term(term) / max(total, _FEWEST_FOR_FREQUENCIES) for term in shared)
    return total * together * math.comb(len(query.weights), len(shared))


def _seat_for(
    store: MemoryStore, total: int, recalled: RecalledNote, query: RecallQuery, code: CodeAnswer
) -> Seat | None:
    """The place that a note has earned among `total` notes, if any."""
    if query.alone:
        return Seat.LEADING
    note, share = recalled.note, recalled.share
    trusted = bool(note.memory and not note.injection)
    on_subject = _is_on_subject(recalled, query, code, _chance_matches(store, total, query, note))
    if code.sure:
        leads = on_subject and trusted and share >= max(_TO_LEAD_GOOD_CODE, code.share + _MARGIN_TO_LEAD)
        needed = max(_TO_TRAIL_GOOD_CODE if trusted else _TO_LEAD_GOOD_CODE, _FRACTION_TO_TRAIL * code.share)
        if trusted and total <= _FEW_NOTES:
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
