"""Observations: what hooks capture, and a handoff's claims and traps. Nobody asked to keep them, so they are bounded."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...vaults.journal import Journal
from ..handoff.tree import Position
from ..perimeter.injection import injection_lines
from ..perimeter.redaction import redact
from ..text.decoding import normalize
from ..text.terms import terms
from .calibration import outcome_of
from .days import day_of, start_of
from .keeping import new_id
from .likeness import sameness
from .records import ID_PATTERN, Claim, Observation, Sample, Sighting, Source
from .store import OBSERVED, Store
from .view import Note

MAX_OBSERVATION_CHARS = 400
MAX_A_DAY = 200
"""From hooks."""
MAX_KEPT = 2000
HOOK_WAIT_SECONDS = 0.2
_EVICTED_AT_ONCE = 200
_SCANNED_CHARS = 20_000
_FEWEST_TERMS = 3
_RECALLED = re.compile(rf"\bmemory:{ID_PATTERN}\b|\bREM_MUTATED\b")


class Claimed(NamedTuple):
    """A handoff's claim, as it was admitted."""

    text: str
    confidence: float | None
    supporting: Sequence[str]
    opposing: Sequence[str]
    verdict: str
    unparsed: bool
    """It cites code that did not parse."""
    entry: int
    """The journal entry that holds the handoff or its verdict."""


class Observer(NamedTuple):
    actor: str
    position: Position
    conversation: str | None


def observe(store: Store, text: str, observer: Observer) -> str | None:
    """The id of what a hook saw. None if it says too little, is our own output, gives orders or is over the quota."""
    seen = text[:_SCANNED_CHARS]
    text = _bounded(seen)
    if len(set(terms(text))) < _FEWEST_TERMS or _RECALLED.search(seen) or injection_lines(seen):
        return None
    journal = store.journal
    with journal.transaction(HOOK_WAIT_SECONDS):
        store.sync()
        same = store.select("sameness = ?", sameness(text))
        if any(note.memory for note in same):
            return None
        if known := _earlier(same, "hook", observer):
            _reinforce(journal, known, observer.actor)
            return known.id
        if store.count("source = 'hook' AND time >= ?", start_of(day_of(journal.clock()))) >= MAX_A_DAY:
            return None
        _make_room(store, observer.actor)
        return _append(store, text, "hook", observer, None)


def observe_handoff(store: Store, claims: Sequence[Claimed], traps: Sequence[str], observer: Observer) -> None:
    if not (claims or traps):
        return
    journal = store.journal
    with journal.transaction():
        store.sync()
        _make_room(store, observer.actor)
        for same, text in {sameness(text): text for text in map(_bounded, traps) if text}.items():
            earlier = store.select("sameness = ?", same)
            if known := _earlier(earlier, "trap", observer):
                _reinforce(journal, known, observer.actor)
            elif not any(note.memory for note in earlier):  # a draft repeats the memories that it draws on
                _append(store, text, "trap", observer, None)
        for claimed in {sameness(_bounded(each.text)): each for each in claims}.values():
            _add_claim(store, claimed, observer)


def _add_claim(store: Store, claimed: Claimed, observer: Observer) -> None:
    journal, text = store.journal, _bounded(claimed.text)
    claim = Claim(
        confidence=claimed.confidence,
        supporting=tuple(claimed.supporting),
        opposing=tuple(claimed.opposing),
        verdict=claimed.verdict,
        outcome=outcome_of(claimed.verdict, claimed.unparsed),
        entry=claimed.entry,
        entry_hash=journal.head().hash,
    )
    history = [
        note.record
        for note in store.select("sameness = ? AND source = 'claim' ORDER BY time", sameness(text))
        if isinstance(note.record, Observation) and note.record.actor.casefold() == observer.actor.casefold()
    ]
    sampled = [each.claim.outcome for each in history if each.claim and each.claim.confidence is not None]
    last = next((outcome for outcome in reversed(sampled) if outcome is not None), None)
    # Repeating a claim that held teaches nothing, and must not wash out those that did not.
    if claim.confidence is not None and claim.outcome not in (None, last):
        journal.append(Sample(stated=claim.confidence, outcome=claim.outcome or 0), observer.actor)
    _append(store, text, "claim", observer, claim, after=max((each.time for each in history), default=0))


def _bounded(text: str) -> str:
    """Redacted before it is cut, since half a secret is not recognised."""
    text = " ".join(redact(normalize(text)).encode("utf-8", "replace").decode().split())
    return text if len(text) <= MAX_OBSERVATION_CHARS else f"{text[: MAX_OBSERVATION_CHARS - 1]}…"


def _earlier(same: list[Note], source: Source, observer: Observer) -> Note | None:
    for note in same:
        record = note.record
        if (
            isinstance(record, Observation)
            and note.live
            and (record.source, record.thread) == (source, observer.position.branch)
        ):
            return note
    return None


def _reinforce(journal: Journal, note: Note, actor: str) -> None:
    if day_of(note.seen) != day_of(journal.clock()):
        journal.append(Sighting(id=note.id), actor, key=note.id)


def _make_room(store: Store, actor: str) -> None:
    """For where no night runs. Dropped ones go first, then those that were seen longest ago."""
    if store.count(OBSERVED) >= MAX_KEPT:
        oldest = store.column(f"SELECT seq FROM notes WHERE {OBSERVED} ORDER BY live, seen LIMIT ?", _EVICTED_AT_ONCE)
        store.journal.erase(oldest, actor, "too many observations")


def _append(store: Store, text: str, source: Source, observer: Observer, claim: Claim | None, after: float = 0) -> str:
    observation = Observation(
        id=new_id(store, "o"),
        text=text,
        source=source,
        actor=observer.actor,
        time=max(store.journal.clock(), after + 1e-3),
        thread=observer.position.branch,
        commit=observer.position.commit,
        conversation=observer.conversation,
        claim=claim,
    )
    store.journal.append(observation, observer.actor, key=observation.id)
    return observation.id
