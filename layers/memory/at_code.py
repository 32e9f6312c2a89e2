"""Finds the memories that cite some lines of a file, wherever an edit or a move has taken the cited code."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..reply import PROJECT
from .staleness import CitationChecker, CitationState
from .store import MemoryStore
from .view import Note

WHOLE_FILE = 1, 2**31
_KIND_ORDER = ("constraint", "gotcha", "decision", "fact")
_MOST_IN_A_FILE = 300
_MOST_MOVED = 50


class Lines(NamedTuple):
    """Some lines of a file as it is on disk now, counted from 1."""

    path: str
    start: int
    end: int
    vault: str = PROJECT


class NoteAtCode(NamedTuple):
    """A memory, and the one of its citations that lies in the lines that were asked about."""

    note: Note
    citation: CitationState

    @property
    def order(self) -> tuple[int, bool, int, float]:
        """Sorts constraints and gotchas first; within a kind, invariants, the narrowest citation, then the newest."""
        note, citation = self
        return _KIND_ORDER.index(note.kind), not note.invariant, citation.end - citation.start, -note.record.time


def notes_at(store: MemoryStore, citation_checker: CitationChecker, places: Iterable[Lines]) -> list[NoteAtCode]:
    """The live memories that cite any of these lines, each once, the most important first. Dreams are left out."""
    by_file: dict[tuple[str, str], list[Lines]] = defaultdict(list)
    for place in places:
        by_file[place.vault, place.path].append(place)
    found: dict[str, NoteAtCode] = {}
    for (vault, path), spans in by_file.items():
        notes = store.citing_file(path, _MOST_IN_A_FILE)
        notes += store.citing_first_lines(citation_checker.line_checksums(vault, path), path, _MOST_MOVED)
        citation_checker.prepare(note.memory for note in notes if note.memory)
        for note in notes:
            citations = citation_checker.recheck(note.memory) if note.memory else []
            inside = [each for each in citations if (each.vault, each.path) == (vault, path) and _touches(each, spans)]
            if inside:
                found.setdefault(note.id, NoteAtCode(note, min(inside, key=lambda each: each.end - each.start)))
    return sorted(found.values(), key=lambda each: each.order)


def other_decisions(store: MemoryStore, citation_checker: CitationChecker, note: Note) -> list[Note]:
    """The live decisions that other actors made on the code that this decision cites."""
    memory = note.memory
    if memory is None or memory.kind != "decision" or memory.dream or not note.live:
        return []
    cited = [each for each in citation_checker.recheck(memory) if each.placed]
    found = notes_at(store, citation_checker, [Lines(each.path, each.start, each.end, each.vault) for each in cited])
    return [each.note for each in found if each.note.kind == "decision" and each.note.author != note.author]


def _touches(citation: CitationState, spans: Sequence[Lines]) -> bool:
    """Code that left no trace stands on no lines, so only the whole file has it."""
    if not citation.placed:
        return any(span.start == 1 and span.end >= WHOLE_FILE[1] - 1 for span in spans)
    return any(span.start <= citation.end and citation.start <= span.end for span in spans)
