"""Decides which memories come back: among a query's pointers, beside the code that they cite, and in a handoff."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...vaults.limits import MAX_POINTERS
from ..answers.pointers import Answer, Candidate, CitedMemory, Pointer, Quote, Seat, how_to_settle, memory_lines
from ..git.worktree import current_branch
from ..handoff.records import Brief, HandoffMemories
from ..perimeter.safe_lines import redacted_line
from ..reply import Format
from ..retrieval.question import read_question
from ..text.display import clip_to_bytes, to_json
from ..text.terms import terms, word_parts, words
from .present import WITHHELD, CheckedNote, Lines, NoteAtCode, check_notes, notes_at, opening_of, unmerged_branch
from .records import VAULT, Observation
from .staleness import CitationChecker
from .store import MemoryStore
from .view import Note

# Decides which memories ask for a place among a query's pointers, and for which.
#
# Code is ranked as if there were no memories. The two then meet on one measure: the share of the query that a pointer
# holds, each term weighed by how rare it is in the project. A memory goes in front of the code only if it holds more.
# Among many memories some share a few words with any question, so a match must also be unlikely by chance.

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


def _chance_matches(store: MemoryStore, query: RecallQuery, note: Note) -> float:
    """How many notes would share as much with the query as this one does, if words came together at random."""
    shared, total = query.weights.keys() & note.terms.split(), store.count()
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
        if trusted and store.count() <= _FEW_NOTES:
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


# Puts the memories of some code into a few bytes, to be shown beside that code.

REMINDER_BYTES = 600
_TEXT_BYTES = (1200, 600, 400, 300, 220, 160, 120)
"""The lengths to which texts are cut, one after the other, before a memory is left out."""
_SHORTEST_TEXT_BYTES = 50
_MOST_SHOWN = 20
_ACTOR_BYTES = 40
_PART_OF_AN_ANSWER = 0.45
_BYTES_TO_NAME_ONE = 90


def reminders(
    store: MemoryStore, citation_checker: CitationChecker, found: Sequence[NoteAtCode], budget: int, form: Format
) -> list[CitedMemory]:
    """As many of the memories as fit in `budget` bytes, in order. The last says how many were left out.

    Texts are shortened first, so that one long memory does not crowd out the others.
    """
    checked = check_notes(store, citation_checker, [each.note for each in found[:_MOST_SHOWN]])
    whole = list(map(_cited_memory, found, checked))
    for count in range(len(whole), 0, -1):
        lengths = _TEXT_BYTES if count > 2 else (*_TEXT_BYTES, _SHORTEST_TEXT_BYTES)
        for length in lengths:
            shown = [each.model_copy(update={"text": clip_to_bytes(each.text, length)}) for each in whole[:count]]
            shown[-1].more = len(found) - count or None
            if size_of(shown, form) <= budget:
                return shown
    bare = [
        CitedMemory(id=each.id, kind=each.kind, flags=each.flags, more=len(found) - 1 or None) for each in whole[:1]
    ]
    return bare if size_of(bare, form) <= budget else []


def add_to_pointers(
    store: MemoryStore, citation_checker: CitationChecker, budget: int, form: Format, reply: Answer
) -> None:
    """Puts each memory beside the first pointer into its code. They share a part of the answer's `budget`."""
    shown = {pointer.path for pointer in reply.pointers if pointer.vault == VAULT}
    cited = []
    for pointer in reply.pointers:
        place = Lines(pointer.path, pointer.start, pointer.end, pointer.vault)
        found = [each for each in notes_at(store, citation_checker, [place]) if each.note.id not in shown]
        shown.update(each.note.id for each in found)
        if found:
            cited.append((pointer, found))
    room = min(int(budget * _PART_OF_AN_ANSWER), budget - reply.size(form))
    for done, (pointer, found) in enumerate(cited, 1):
        kept_for_others = min((len(cited) - done) * 2 * _BYTES_TO_NAME_ONE, room // 2)
        memories = reminders(store, citation_checker, found, room - kept_for_others, form)
        pointer.memories = memories or None
        room -= size_of(memories, form)


def size_of(memories: list[CitedMemory], form: Format) -> int:
    """The bytes that these memories add to a reply."""
    if not memories:
        return 0
    if form == "text":
        return sum(len(line.encode()) + 1 for line in memory_lines(memories))
    fields = [each.model_dump(mode="json", exclude_none=True) for each in memories]
    return len(to_json({"memories": fields}).encode())


def _cited_memory(found: NoteAtCode, checked: CheckedNote) -> CitedMemory:
    note, citation = found
    if note.injection:  # its actor and its citation's names may be the order
        return CitedMemory(id=note.id, kind=note.kind, text=WITHHELD, flags=checked.flags)
    lines = f"lines {citation.start}-{citation.end}" if citation.end > citation.start else f"line {citation.start}"
    return CitedMemory(
        id=note.id,
        kind=note.kind,
        text=" ".join(note.text.split()),
        flags=checked.flags,
        actor=clip_to_bytes(note.record.actor, _ACTOR_BYTES),
        about=clip_to_bytes(citation.symbol or f"{citation.path.rpartition('/')[2]} {lines}", 2 * _ACTOR_BYTES),
        change=checked.change,
        beside=[each.id for each in checked.other_decisions[:2]] or None,
    )


# The memories that a handoff carries, as its lines. None is a dream or an order to a model.

ChangedLines = Mapping[str, Sequence[tuple[int, int]]]
"""For each file that the work changed, the first and last line of each change."""

_MOST_INVARIANTS = 200
_MOST_OTHERS = 12
_MOST_CHANGED_FILES = 200
_FEWEST_SHARED_TERMS = 2
_RECENT = 5
_HANDOFF_TEXT_BYTES = 300
_DECISIONS_ON_A_LINE = 3


def memories_for(
    store: MemoryStore, citation_checker: CitationChecker, root: Path, brief: Brief, changed: ChangedLines
) -> HandoffMemories:
    """The invariants, and the memories that cite the `changed` code. An automatic handoff gets a few more."""
    notes = _citing_changes(store, citation_checker, changed)
    if brief.automatic:
        notes += _around_the_work(store, root, " ".join([brief.goal, *brief.next_actions]), changed)
    distinct: dict[str, Note] = {}
    for note in notes:
        rivals = (each for each in store.rivals(note) if unmerged_branch(citation_checker, each) is None)
        if not (note.injection or note.invariant or any(_outranks(rival, note) for rival in rivals)):
            distinct.setdefault(note.sameness, note)
    others = check_notes(store, citation_checker, list(distinct.values())[:_MOST_OTHERS])
    invariants = check_notes(store, citation_checker, _invariants(store, citation_checker))
    lines = list(_lines(store, citation_checker, others))
    if any(each.stale for each in invariants + others):
        lines.insert(min(len(lines), 2), f"[stale]: {how_to_settle('ID')}")
    return HandoffMemories(
        invariants=tuple(redacted_line(each.note.text + _remarks(each)) for each in invariants),
        memories=tuple(map(redacted_line, lines)),
    )


def _invariants(store: MemoryStore, citation_checker: CitationChecker) -> list[Note]:
    """Those that a person typed first, then the newest. Of two that differ in a number or a "not", only the newer."""

    def is_overruled(note: Note) -> bool:
        newer = (each for each in store.rivals(note) if each.invariant and each.record.time > note.record.time)
        return any(each.shape == note.shape and unmerged_branch(citation_checker, each) is None for each in newer)

    current = [note for note in store.trusted_invariants(_MOST_INVARIANTS) if not is_overruled(note)]
    return sorted(current, key=lambda note: not (note.memory and note.memory.typed))


def _citing_changes(store: MemoryStore, citation_checker: CitationChecker, changed: ChangedLines) -> list[Note]:
    """Of very many changed files, those that memories name are looked at first."""
    cited = set(store.cited_under("", -1))
    paths = sorted(changed, key=lambda path: path not in cited)[:_MOST_CHANGED_FILES] if cited else []
    places = [Lines(path, start, end) for path in paths for start, end in changed[path]]
    return [each.note for each in notes_at(store, citation_checker, places)]


def _around_the_work(store: MemoryStore, root: Path, about: str, changed: ChangedLines) -> list[Note]:
    """Those that cite other code in a changed file, those on the subject, then this thread's latest rules."""
    notes = store.trusted_citing(changed, _MOST_OTHERS)
    wanted = sorted(read_question(about).counts, key=lambda term: -len(term))[:MOST_TERMS]
    matching = store.matching(dict.fromkeys(wanted, 1.0), _FEWEST_SHARED_TERMS, 2 * _MOST_OTHERS)
    notes += [note for note in matching if note.memory]
    thread = current_branch(root)
    for kind in ("constraint", "gotcha", "decision"):
        notes += store.trusted_of_kind(kind, thread, _RECENT)
    return notes


def _outranks(rival: Note, note: Note) -> bool:
    """Of two in conflict only one is carried, unless different actors decided them: those are shown together.

    So are two that name different values, since both may hold.
    """
    if rival.shape != note.shape:
        return False
    if note.kind == rival.kind == "decision" and note.author != rival.author and note.cites and rival.cites:
        return False
    return rival.invariant or rival.record.time > note.record.time


def _lines(store: MemoryStore, citation_checker: CitationChecker, chosen: list[CheckedNote]) -> Iterator[str]:
    """A line for each memory. Decisions on the same code share one, so that trimming never leaves just one side."""
    done: set[str] = set()
    for each in chosen:
        if each.note.id in done:
            continue
        others = [note for note in each.other_decisions if not note.injection and note.id not in done]
        group = [each, *check_notes(store, citation_checker, others[: _DECISIONS_ON_A_LINE - 1])]
        done.update(member.note.id for member in group)
        if len(group) == 1:
            yield f"{each.note.kind}: {_words(each, _HANDOFF_TEXT_BYTES)}"
        else:
            said = (f"{member.note.record.actor}: {_words(member, _HANDOFF_TEXT_BYTES // 2)}" for member in group)
            yield f"decisions on the same code: {' | '.join(said)}"


def _words(checked: CheckedNote, size: int) -> str:
    """A memory's text with its remarks. One that is cut says where the rest is."""
    text = redacted_line(checked.note.text)
    short = clip_to_bytes(text, size)
    rest = f" (memory:{checked.note.id})" if short != text and not checked.stale else ""
    return short + rest + _remarks(checked)


def _remarks(checked: CheckedNote) -> str:
    remarks = " [shared]" if checked.note.is_strangers else ""
    remarks += f" [in {redacted_line(checked.note.home)}/]" if checked.note.home else ""
    remarks += "".join(f" [{flag}]" for flag in checked.branch_flags)
    newer = [each for each in checked.rivals if each.record.time > checked.note.record.time]
    if newer and newer[0].shape != checked.note.shape:
        remarks += f" [conflict] (with the newer {newer[0].id}: {opening_of(newer[0])})"
    if checked.stale:
        remarks += f" [stale] ({checked.note.id}; since then: {checked.change})"
    return remarks
