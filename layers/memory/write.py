"""Stores a memory, and the validations that make an invariant of it."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...vaults.errors import BadInputError, RefusedError
from ..perimeter.injection import injection_lines
from ..perimeter.redaction import redact
from ..text.decoding import normalize
from ..text.terms import terms
from ..visible_files import VisibleFiles
from ..worktree import GitPosition, position_of
from .days import DAY_SECONDS, day_of, start_of
from .records import ID_PATTERN, MAX_KEY_CHARS, MAX_MEMORY_CHARS, Memory, Observation, Sighting, Validation
from .similarity import sameness, similarity_of
from .store import MemoryStore
from .view import Note, topic_of

VALIDATIONS_NEEDED, WINDOW_DAYS = 3, 30

MAX_OBSERVATION_CHARS = 400
MAX_A_DAY = 200
MAX_KEPT = 2000
_WAIT_SECONDS = 0.2
_SCANNED_CHARS = 20_000
_FEWEST_TERMS = 3
_RECALLED = re.compile(rf"\bmemory:{ID_PATTERN}\b|\bREM_MUTATED\b")


class StoredMemory(NamedTuple):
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


def new_id(store: MemoryStore, letter: str) -> str:
    """Random, since it outlives the words and must not confirm a guess at them."""
    while store.get(name := letter + os.urandom(5).hex()):
        pass
    return name


def store_memory(store: MemoryStore, draft: Memory) -> StoredMemory:
    """Gives `draft` its id and time. Saying the same again adds nothing."""
    journal = store.journal
    with journal.transaction():
        store.sync()
        now = journal.clock()
        if known := _already_known(store, draft, now):
            return StoredMemory(known, False, None)
        older = store.first("topic = ? ORDER BY time DESC", topic_of(draft))
        alike = store.first("shape = ? AND live = 1 ORDER BY time DESC", similarity_of(draft.text).shape)
        # What is said later has the last word, even if the clock was set back meanwhile.
        time = round(max([now, *(each.record.time + 1e-3 for each in (older, alike) if each)]), 6)
        memory = draft.model_copy(update={"id": new_id(store, "m"), "time": time})
        journal.append(memory, memory.actor, key=memory.id)
    store.sync()
    return StoredMemory(store.named(memory.id), True, older)


def validate(
    store: MemoryStore, name: str, actor: str, conversation: str | None, receipts: Sequence[str]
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


def _already_known(store: MemoryStore, draft: Memory, now: float) -> Note | None:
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


def observe(store: MemoryStore, visible: VisibleFiles, text: str, actor: str, conversation: str | None) -> str | None:
    """Stores what a hook saw, and returns its id. None if it is not worth keeping, or names a private file."""
    storable = worth_keeping(text)
    if not storable or visible.names_private(storable):
        return None
    return store_observation(store, storable, position_of(visible.root), actor, conversation)


def worth_keeping(seen: str) -> str | None:
    """The text to store. None if it says too little, quotes our own output or gives orders."""
    seen = normalize(seen[:_SCANNED_CHARS]).encode("utf-8", "replace").decode()
    text = " ".join(redact(seen).split())  # before it is cut, since half a secret is not recognised
    if len(text) > MAX_OBSERVATION_CHARS:
        text = f"{text[: MAX_OBSERVATION_CHARS - 1]}…"
    junk = len(set(terms(text))) < _FEWEST_TERMS or _RECALLED.search(seen) or injection_lines(seen)
    return None if junk else text


def store_observation(
    store: MemoryStore, text: str, position: GitPosition, actor: str, conversation: str | None
) -> str | None:
    """Its id. A repeat reinforces the earlier one. None if a memory says it already, or the day's quota is used."""
    journal = store.journal
    with journal.transaction(_WAIT_SECONDS):
        store.sync()
        now = journal.clock()
        same = store.select("sameness = ?", sameness(text))
        if any(note.memory for note in same):
            return None
        for note in same:
            if note.live and note.kind == "observation" and note.record.thread == position.branch:
                if day_of(note.seen) != day_of(now):
                    journal.append(Sighting(id=note.id), actor, key=note.id)
                return note.id
        if store.count("source = 'hook' AND time BETWEEN ? AND ?", start_of(day_of(now)), now) >= MAX_A_DAY:
            return None
        if store.count("source = 'hook'") >= MAX_KEPT:  # no night has run
            oldest = store.column("SELECT seq FROM notes WHERE source = 'hook' ORDER BY live, seen LIMIT ?", MAX_A_DAY)
            journal.erase(oldest, actor, "too many observations")
        observation = Observation(
            id=new_id(store, "o"),
            text=text,
            source="hook",
            actor=actor,
            time=now,
            thread=position.branch,
            commit=position.commit,
            conversation=conversation,
        )
        journal.append(observation, actor, key=observation.id)
    return observation.id
