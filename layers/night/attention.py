"""Finds what a night cannot settle by itself, and the command with which a person can."""

from collections.abc import Callable, Iterator

from pydantic import BaseModel

from ..answers.pointers import how_to_settle
from ..memory.at_code import other_decisions
from ..memory.present import CheckedNote, opening_of
from ..memory.staleness import CitationChecker
from ..memory.store import MemoryStore

_MOST_OF_A_KIND = 200


class OpenMatter(BaseModel):
    """Something that needs a person."""

    ids: list[str]
    problem: str
    command: str


def open_matters(store: MemoryStore, checker_for: Callable[[str], CitationChecker]) -> list[OpenMatter]:
    """Stale memories, conflicts, rival decisions and bad shared files. `checker_for` gives a thread's checker."""
    matters = [*_stale(store, checker_for), *_conflicts(store), *_rival_decisions(store, checker_for)]
    for warning in store.shared_files.warnings():
        matters.append(OpenMatter(ids=[], problem=warning, command="mend or delete it, then `ridgeline memory list`"))
    return matters


def _stale(store: MemoryStore, checker_for: Callable[[str], CitationChecker]) -> Iterator[OpenMatter]:
    for note in store.live_with_citations():
        citations = checker_for(note.record.thread).recheck(note.memory) if note.memory else []
        if change := CheckedNote(note, citations, [], []).change:
            problem = f'{note.id} "{opening_of(note)}" is stale: {change}'
            yield OpenMatter(ids=[note.id], problem=problem, command=how_to_settle(note.id))


def _conflicts(store: MemoryStore) -> Iterator[OpenMatter]:
    for newer in store.newest_in_conflicts(_MOST_OF_A_KIND):
        for older in store.rivals(newer):
            problem = f'{newer.id} "{opening_of(newer)}" contradicts the older {older.id} "{opening_of(older)}"'
            command = f"`ridgeline forget {older.id}`, or forget the newer if that is the wrong one"
            yield OpenMatter(ids=[newer.id, older.id], problem=problem, command=command)


def _rival_decisions(store: MemoryStore, checker_for: Callable[[str], CitationChecker]) -> Iterator[OpenMatter]:
    named: set[str] = set()
    for note in store.listing(False, False, "decision", None, _MOST_OF_A_KIND)[0]:
        others = other_decisions(store, checker_for(note.record.thread), note)
        ids = [each.id for each in (note, *others)]
        if others and not named.issuperset(ids):
            named.update(ids)
            said = ", ".join(f'{each.id} "{opening_of(each)}"' for each in (note, *others[:2]))
            command = f"compare them with `ridgeline read memory:{note.id}`; `ridgeline forget ID` drops one"
            yield OpenMatter(ids=ids, problem=f"different actors decided on the same code: {said}", command=command)
