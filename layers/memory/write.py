"""Stores a memory: gives it an id, and sees whether it is known already."""

import os
from typing import NamedTuple

from ...vaults.errors import BadInputError, RefusedError
from ..perimeter.redaction import MARK
from .records import Memory
from .replies import RememberReply
from .similarity import sameness
from .store import MemoryStore
from .validation import in_window
from .view import Note, respelt, topic_of

_DUPLICATES_COMPARED = 50


class _Stored(NamedTuple):
    note: Note
    new: bool
    superseded: Note | None


def remember(store: MemoryStore, draft: Memory, original_text: str) -> RememberReply:
    """Stores a memory, and says what its author should know. `original_text` is its text before `clean_text`."""
    note, new, superseded = _store(store, draft)
    notes = []
    if draft.text.count(MARK) > original_text.count(MARK):
        notes.append("a secret in it was redacted")
    if note.injection:
        notes.append("it reads as an order to a model, so query withholds its words and it is never promoted")
    if superseded and superseded.invariant and not note.invariant:
        notes.append(f"{superseded.id} was an invariant, and this one is not")
    return RememberReply(
        id=note.id,
        new=new,
        invariant=note.invariant,
        supersedes=superseded.id if superseded else None,
        conflicts=[rival.id for rival in store.rivals(note)],
        notes=notes,
    )


def replacement_for(older: Note, draft: Memory) -> Memory:
    """`draft` as the successor of an older memory, whose key it takes over. Raises if it cannot be that."""
    memory = older.memory
    if memory is None:
        raise RefusedError(f"{older.id} is an observation, which fades by itself; leave out --replaces")
    if older.superseded or older.merged:
        raise RefusedError(f"{older.id} was replaced by {older.superseded or older.merged}; replace that one")
    if memory.dream != draft.dream:
        raise RefusedError(f"only a dream replaces a dream, and it replaces nothing else; `forget` {older.id} instead")
    if draft.key and draft.key.casefold() != memory.key.casefold():
        raise BadInputError(f"a memory that replaces {older.id} takes over its key; leave out --key")
    return draft.model_copy(update={"key": memory.key, "replaces": memory.replaces or memory.id})


def new_id(store: MemoryStore, letter: str) -> str:
    """An unused id. It is random, since it outlives the words and must not confirm a guess at them."""
    while True:
        note_id = letter + os.urandom(5).hex()
        if store.get(note_id) is None:
            return note_id


def _store(store: MemoryStore, draft: Memory) -> _Stored:
    """Appends `draft` to the journal with an id and a time. Saying the same again adds nothing."""
    journal = store.journal
    with journal.transaction():
        store.sync()
        now = journal.clock()
        if known := _already_known(store, draft, now):
            return _Stored(known, False, None)
        older = store.newest_on_topic(topic_of(draft))
        alike = store.newest_alike(draft.text)
        # What is said later has the last word, even if the clock was set back meanwhile.
        time = round(max([now, *(each.record.time + 1e-3 for each in (older, alike) if each)]), 6)
        # A shared file then says whom it follows, which holds in a clone whatever the older file's date.
        replaces = older.memory.replaces or older.id if older and older.memory and older.shared else ""
        cites = respelt(draft.cites, journal.root, journal.root)
        memory = draft.model_copy(
            update={"id": new_id(store, "m"), "time": time, "replaces": draft.replaces or replaces, "cites": cites}
        )
        journal.append(memory, memory.actor, key=memory.id)
    store.sync()
    return _Stored(store.named(memory.id), True, older)


def duplicate_key(memory: Memory) -> tuple[object, ...]:
    """A value that is equal for duplicates: the same words, of the same kind and trust, about the same code."""
    places = {(each.vault, each.path, each.symbol or (each.start, each.end)) for each in memory.cites}
    return sameness(memory.text), memory.kind, memory.key.casefold(), memory.dream, frozenset(places)


def _already_known(store: MemoryStore, draft: Memory, now: float) -> Note | None:
    """The live memory that `draft` only repeats, if there is one.

    Words that are said again with news (changed code, a person's say, a new window, the last word) are new.
    """
    for note in store.live_with_same_words(sameness(draft.text), _DUPLICATES_COMPARED):
        memory = note.memory
        if (
            memory
            and duplicate_key(memory) == duplicate_key(draft)
            and draft.replaces in ("", memory.replaces)
            and {each.digest for each in memory.cites} == {each.digest for each in draft.cites}
            and (note.invariant or (in_window(memory, now) and not draft.is_typed_constraint))
            and all(rival.record.time < memory.time for rival in store.rivals(note, 1))
        ):
            return note
    return None
