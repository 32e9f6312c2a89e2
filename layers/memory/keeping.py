"""Stores a memory, and the validations that make an invariant of it."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...vaults.errors import BadInputError, RefusedError
from ..perimeter.redaction import redact
from ..text.decoding import normalize
from ..text.terms import terms
from .days import DAY_SECONDS, day_of
from .likeness import likeness, sameness
from .records import MAX_KEY_CHARS, MAX_MEMORY_CHARS, Memory, Validation
from .store import Store
from .view import Note, topic_of

VALIDATIONS_NEEDED, WINDOW_DAYS = 3, 30


class Kept(NamedTuple):
    note: Note
    new: bool
    superseded: Note | None


def clean_text(text: str) -> str:
    """As it may be stored."""
    text = "\n".join(line.rstrip() for line in normalize(text).strip().split("\n"))
    if len(text) > MAX_MEMORY_CHARS:
        raise BadInputError(
            f"the memory has {len(text):,} characters and the limit is {MAX_MEMORY_CHARS:,}; "
            "keep the gist, and cite a file for the rest"
        )
    if not terms(text):
        raise BadInputError("the memory has no words, so no query could find it; say what to remember")
    return redact(text)


def clean_key(key: str) -> str:
    if len(key) > MAX_KEY_CHARS:
        raise BadInputError(f"the key has {len(key):,} characters and the limit is {MAX_KEY_CHARS}; use a short name")
    return redact(" ".join(normalize(key).split()))


def new_id(store: Store, letter: str) -> str:
    """Random, since it outlives the words and must not confirm a guess at them."""
    while store.get(name := letter + os.urandom(5).hex()):
        pass
    return name


def keep(store: Store, draft: Memory) -> Kept:
    """Gives `draft` its id and time. Saying the same again adds nothing."""
    journal = store.journal
    with journal.transaction():
        store.sync()
        now = journal.clock()
        if known := _already_known(store, draft, now):
            return Kept(known, False, None)
        older = store.first("topic = ? ORDER BY time DESC", topic_of(draft))
        alike = store.first("shape = ? AND live = 1 ORDER BY time DESC", likeness(draft.text).shape)
        # What is said later has the last word, even if the clock was set back meanwhile.
        time = round(max([now, *(each.record.time + 1e-3 for each in (older, alike) if each)]), 6)
        memory = draft.model_copy(update={"id": new_id(store, "m"), "time": time})
        journal.append(memory, memory.actor, key=memory.id)
    store.sync()
    return Kept(store.named(memory.id), True, older)


def validate(
    store: Store, name: str, actor: str, conversation: str | None, receipts: Sequence[str]
) -> tuple[int, bool]:
    """How many validations count now, and whether this one added to them. The receipts were checked by the caller."""
    journal = store.journal
    with journal.transaction():
        store.sync()
        memory = confirmable(store.named(name), actor, now := journal.clock())
        earlier = [entry.record for entry in journal.read(Validation, key=memory.id)]
        occasion = f"conversation {conversation}" if conversation else f"{day_of(now)} {actor.casefold()}"
        if any(each.occasion == occasion for each in earlier):
            return counting(memory, earlier), False
        validation = Validation(id=memory.id, actor=actor, time=now, occasion=occasion, receipts=tuple(receipts))
        journal.append(validation, actor, key=memory.id)
    return counting(memory, [*earlier, validation]), True


def confirmable(note: Note, actor: str, now: float) -> Memory:
    """Raises unless a validation by this actor could count."""
    memory = note.memory
    if memory is None:
        raise RefusedError(f"{note.id} is an observation, which is never promoted; `remember` its words to keep them")
    if not note.live:
        raise RefusedError(f"{note.id} was replaced by {note.superseded or note.merged}; confirm that one")
    if memory.actor.casefold() == actor.casefold():
        raise RefusedError(f"{actor} wrote {note.id}, so cannot validate it; another actor has to")
    if not note.invariant and not in_window(memory, now):
        raise RefusedError(f"{note.id} is over {WINDOW_DAYS} days old; `remember` it again to start a new count")
    return memory


def counting(memory: Memory, validations: Iterable[Validation]) -> int:
    """The rules hold here too, since an import brings validations that `validate` never saw."""
    author = memory.actor.casefold()
    return len(
        {
            each.occasion
            for each in validations
            if each.receipts and each.actor.casefold() != author and in_window(memory, each.time)
        }
    )


def in_window(memory: Memory, moment: float) -> bool:
    return moment - memory.time <= WINDOW_DAYS * DAY_SECONDS


def gist(memory: Memory) -> tuple[object, ...]:
    """Equal for true duplicates: the same words, of the same kind and trust, about the same code."""
    places = {(each.vault, each.path, each.symbol or (each.start, each.end)) for each in memory.cites}
    return sameness(memory.text), memory.kind, memory.key.casefold(), memory.dream, frozenset(places)


def _already_known(store: Store, draft: Memory, now: float) -> Note | None:
    """Words that are said again with news (changed code, a person's say, a new window, the last word) are new."""
    for note in store.select("sameness = ? AND live ORDER BY time DESC LIMIT 50", sameness(draft.text)):
        memory = note.memory
        if (
            memory
            and gist(memory) == gist(draft)
            and {each.digest for each in memory.cites} == {each.digest for each in draft.cites}
            and (note.invariant or (in_window(memory, now) and not draft.decreed))
            and all(rival.record.time < memory.time for rival in store.rivals(note, 1))
        ):
            return note
    return None
