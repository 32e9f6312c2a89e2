"""What hooks capture. Nobody asked to keep it, so it is bounded in size and number."""

import re

from ..handoff.tree import Position
from ..perimeter.injection import injection_lines
from ..perimeter.redaction import redact
from ..text.decoding import normalize
from ..text.terms import terms
from .days import day_of, start_of
from .keeping import new_id
from .likeness import sameness
from .records import ID_PATTERN, Observation, Sighting
from .store import Store

MAX_OBSERVATION_CHARS = 400
MAX_A_DAY = 200
MAX_KEPT = 2000
_WAIT_SECONDS = 0.2
_SCANNED_CHARS = 20_000
_FEWEST_TERMS = 3
_RECALLED = re.compile(rf"\bmemory:{ID_PATTERN}\b|\bREM_MUTATED\b")


def worth_keeping(seen: str) -> str | None:
    """The text to store. None if it says too little, quotes our own output or gives orders."""
    seen = normalize(seen[:_SCANNED_CHARS]).encode("utf-8", "replace").decode()
    text = " ".join(redact(seen).split())  # before it is cut, since half a secret is not recognised
    if len(text) > MAX_OBSERVATION_CHARS:
        text = f"{text[: MAX_OBSERVATION_CHARS - 1]}…"
    junk = len(set(terms(text))) < _FEWEST_TERMS or _RECALLED.search(seen) or injection_lines(seen)
    return None if junk else text


def store_observation(store: Store, text: str, position: Position, actor: str, conversation: str | None) -> str | None:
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
