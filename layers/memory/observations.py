"""Stores what hooks observe, within a daily quota. The night drops those that are not observed again."""

import re

from ..perimeter.injection import injection_lines
from ..perimeter.redaction import redact
from ..text.decoding import normalize
from ..text.terms import terms
from ..visible_files import VisibleFiles
from ..worktree import GitPosition, git_position
from .days import day_of, start_of
from .records import ID_PATTERN, Observation, Sighting
from .similarity import sameness
from .store import MemoryStore
from .write import new_id

MAX_OBSERVATION_CHARS = 400
MAX_A_DAY = 200
MAX_STORED = 2000
_WAIT_SECONDS = 0.2
_SCANNED_CHARS = 20_000
_FEWEST_TERMS = 3
_OUR_OWN_OUTPUT = re.compile(rf"\bmemory:{ID_PATTERN}\b|\bREM_MUTATED\b")


def observe(store: MemoryStore, visible: VisibleFiles, text: str, actor: str, conversation: str | None) -> str | None:
    """Stores what a hook saw, and returns its id. None if it is not worth keeping, or names a private file."""
    storable = _storable_text(text)
    if not storable or visible.names_private(storable):
        return None
    return _store(store, storable, git_position(visible.root), actor, conversation)


def _storable_text(observed: str) -> str | None:
    """The text to store. None if it says too little, quotes our own output or gives orders."""
    observed = normalize(observed[:_SCANNED_CHARS]).encode("utf-8", "replace").decode()
    text = " ".join(redact(observed).split())  # before it is cut, since half a secret is not recognised
    if len(text) > MAX_OBSERVATION_CHARS:
        text = f"{text[: MAX_OBSERVATION_CHARS - 1]}…"
    junk = len(set(terms(text))) < _FEWEST_TERMS or _OUR_OWN_OUTPUT.search(observed) or injection_lines(observed)
    return None if junk else text


def _store(store: MemoryStore, text: str, position: GitPosition, actor: str, conversation: str | None) -> str | None:
    """Appends an observation to the journal, and returns its id.

    A repeat reinforces the earlier one. None if a memory says it already, or the day's quota is used.
    """
    journal = store.journal
    with journal.transaction(_WAIT_SECONDS):
        store.sync()
        now = journal.clock()
        same = store.with_same_words(sameness(text))
        if any(note.memory for note in same):
            return None
        for note in same:
            if note.live and note.kind == "observation" and note.record.thread == position.branch:
                if day_of(note.seen) != day_of(now):
                    journal.append(Sighting(id=note.id), actor, key=note.id)
                return note.id
        if store.count_from_hooks(start_of(day_of(now)), now) >= MAX_A_DAY:
            return None
        if store.count_from_hooks() >= MAX_STORED:  # no night has run
            journal.erase(store.idlest_from_hooks(MAX_A_DAY), actor, "too many observations")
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
