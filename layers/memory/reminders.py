"""Puts the memories of some code into a few bytes, to be shown beside that code."""

from collections.abc import Sequence

from ..answers.pointers import Answer, CitedMemory, memory_lines
from ..reply import Format
from ..text.escapes import to_json
from ..text.phrases import clip_to_bytes
from .at_code import Lines, NoteAtCode, notes_at
from .present import WITHHELD, CheckedNote, check_notes
from .records import VAULT
from .staleness import CitationChecker
from .store import MemoryStore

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
