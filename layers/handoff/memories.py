"""Chooses the memories that a handoff carries, and writes their lines. None is a dream or an order to a model."""

from collections.abc import Iterator, Mapping, Sequence

from ..answers.pointers import how_to_settle
from ..git.worktree import changed_lines, current_branch
from ..memory.present import CheckedNote, Lines, check_notes, notes_at, opening_of
from ..memory.recall import MOST_TERMS
from ..memory.staleness import CitationChecker
from ..memory.store import MemoryStore
from ..memory.view import Note
from ..perimeter.safe_lines import redacted_line
from ..retrieval.question import read_question
from ..text.display import clip_to_bytes
from .records import Brief, HandoffMemories

_ChangedLines = Mapping[str, Sequence[tuple[int, int]]]
"""For each file that the work changed, the first and last line of each change."""

_MOST_INVARIANTS = 200
_MOST_OTHERS = 12
_MOST_CHANGED_FILES = 200
_FEWEST_SHARED_TERMS = 2
_RECENT = 5
_TEXT_BYTES = 300
_DECISIONS_ON_A_LINE = 3


def memories_for(store: MemoryStore, checker: CitationChecker, brief: Brief) -> HandoffMemories:
    """The invariants, typed ones first, and the memories that cite the changed code. An automatic one gets more."""
    changed = changed_lines(store.journal.root)
    notes = _citing_changes(store, checker, changed)
    if brief.automatic:
        notes += _around_the_work(store, " ".join([brief.goal, *brief.next_actions]), changed)
    distinct: dict[str, Note] = {}
    for note in notes:
        rivals = _merged_rivals(CheckedNote(store, checker, note))
        if not (note.injection or note.invariant or any(_outranks(rival, note) for rival in rivals)):
            distinct.setdefault(note.sameness, note)
    others = check_notes(store, checker, list(distinct.values())[:_MOST_OTHERS])
    invariants = [
        each for each in check_notes(store, checker, store.trusted_invariants(_MOST_INVARIANTS)) if _stands(each)
    ]
    invariants.sort(key=lambda each: not (each.note.memory and each.note.memory.typed))
    lines = list(_lines(others))
    if any(each.stale for each in invariants + others):
        lines.insert(min(len(lines), 2), f"[stale]: {how_to_settle('ID')}")
    return HandoffMemories(
        invariants=tuple(redacted_line(each.note.text + _remarks(each)) for each in invariants),
        memories=tuple(map(redacted_line, lines)),
    )


def _merged_rivals(checked: CheckedNote) -> Iterator[Note]:
    return (rival for rival in checked.rivals if not checked.check(rival).is_unmerged)


def _stands(invariant: CheckedNote) -> bool:
    """Of two invariants that differ in a number or a "not", only the newer does."""
    note = invariant.note
    return not any(
        each.invariant and each.shape == note.shape and each.record.time > note.record.time
        for each in _merged_rivals(invariant)
    )


def _citing_changes(store: MemoryStore, checker: CitationChecker, changed: _ChangedLines) -> list[Note]:
    """Of very many changed files, those that memories name are looked at first."""
    cited = set(store.cited_under("", -1))
    paths = sorted(changed, key=lambda path: path not in cited)[:_MOST_CHANGED_FILES] if cited else []
    places = [Lines(path, start, end) for path in paths for start, end in changed[path]]
    return [each.note for each in notes_at(store, checker, places)]


def _around_the_work(store: MemoryStore, about: str, changed: _ChangedLines) -> list[Note]:
    """Those that cite other code in a changed file, those on the subject, then this thread's latest rules."""
    notes = store.trusted_citing(changed, _MOST_OTHERS)
    wanted = sorted(read_question(about).counts, key=lambda term: -len(term))[:MOST_TERMS]
    matching = store.matching(dict.fromkeys(wanted, 1.0), _FEWEST_SHARED_TERMS, 2 * _MOST_OTHERS)
    notes += [note for note in matching if note.memory]
    thread = current_branch(store.journal.root)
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


def _lines(chosen: list[CheckedNote]) -> Iterator[str]:
    """A line for each memory. Decisions on the same code share one, so that trimming never leaves just one side."""
    done: set[str] = set()
    for each in chosen:
        if each.note.id in done:
            continue
        others = [note for note in each.other_decisions if not note.injection and note.id not in done]
        group = [each, *map(each.check, others[: _DECISIONS_ON_A_LINE - 1])]
        done.update(member.note.id for member in group)
        if len(group) == 1:
            yield f"{each.note.kind}: {_words(each, _TEXT_BYTES)}"
        else:
            said = (f"{member.note.record.actor}: {_words(member, _TEXT_BYTES // 2)}" for member in group)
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
