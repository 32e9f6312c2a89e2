"""Stores a memory or an observation, and confirms one."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...vaults.errors import BadInputError, RefusedError
from ..git.worktree import GitPosition, git_position
from ..indexing.visible_files import VisibleFiles
from ..perimeter.injection import injection_lines
from ..receipts.check import ReceiptChecker
from ..redaction.redact import MARK, redact
from ..text.decoding import normalize
from ..text.terms import terms
from .present import check_notes
from .records import (
    DAY_SECONDS,
    ID_PATTERN,
    WINDOW_DAYS,
    Citation,
    Memory,
    Observation,
    Renewal,
    Sighting,
    Validation,
    day_of,
    start_of,
)
from .replies import ConfirmReply, RememberReply
from .sharing import publishable
from .staleness import CitationChecker
from .store import MemoryStore
from .texts import sameness
from .view import Note, respelt, topic_of

# Confirming a memory: renewing its citations, who may validate it, and what counts towards an invariant.


def confirm(
    store: MemoryStore,
    written_id: str,
    receipts: Sequence[str],
    *,
    actor: str,
    conversation: str | None,
    receipt_checker: ReceiptChecker,
    citation_checker: CitationChecker,
) -> ConfirmReply:
    """Renews a stale memory, which anyone may, and validates another actor's memory with `receipts`.

    Without receipts it also renews one whose code changed in another part, and takes one over from an unmerged branch.
    Raises if it does neither, or if a receipt does not hold.
    """
    note = store.named(written_id)
    memory = _live_memory(note)
    (checked,) = check_notes(store, citation_checker, [note])
    objection = _objection(note, memory, actor, store.journal.clock())
    if not receipts:
        objection = objection or "a validation needs a receipt that holds, such as run:COMMAND or symbol:PATH#NAME"
    holds_here = checked.branch is not None and not any(each.branch for each in checked.citations)
    renews = checked.stale or (not receipts and (holds_here or any(each.minor for each in checked.citations)))
    if objection and not renews:
        raise RefusedError(objection)
    results = [receipt_checker.check("for", receipt) for receipt in receipts]
    for result in results:
        if result.state != "holds":
            verb = "fails" if result.state == "fails" else "is unknown"
            raise RefusedError(f"{note.id} is not confirmed: {redact(result.receipt)} {verb} ({result.reason})")
    reply = ConfirmReply(id=note.id, validations=0, counted=False, invariant=note.invariant, barred_by=[])
    if renews:
        reply.renewed, reply.notes = True, _renew(store, citation_checker, note, memory, actor)
    if objection:
        earlier = [entry.record for entry in store.journal.read(Validation, key=note.id)]
        reply.validations = count_validations(memory, earlier, note.validated_words)
        return reply
    held = [redact(result.receipt) for result in results]
    reply.validations, reply.counted = _store_validation(store, note.id, actor, conversation, held)
    obstacles = {"dream": note.dream, "conflict": checked.rivals, "injection": note.injection}
    reply.barred_by = [flag for flag, applies in obstacles.items() if applies]
    return reply


def _store_validation(
    store: MemoryStore, note_id: str, actor: str, conversation: str | None, receipts: Sequence[str]
) -> tuple[int, bool]:
    """Appends a validation, once for an occasion. Returns how many count now, and whether this one was added."""
    journal = store.journal
    with journal.transaction():
        store.sync()
        now = journal.clock()
        note = store.named(note_id)
        memory, words = _live_memory(note), note.validated_words
        earlier = [entry.record for entry in journal.read(Validation, key=memory.id) if entry.record.words == words]
        occasion = f"conversation {conversation}" if conversation else f"{day_of(now)} {actor.casefold()}"
        if any(each.occasion == occasion for each in earlier):
            return count_validations(memory, earlier, words), False
        validation = Validation(
            id=memory.id, actor=actor, time=now, occasion=occasion, receipts=tuple(receipts), words=words
        )
        journal.append(validation, actor, key=memory.id)
    return count_validations(memory, [*earlier, validation], words), True


def _live_memory(note: Note) -> Memory:
    """The note's memory. Raises if it is an observation, or no longer counts."""
    if note.memory is None:
        raise RefusedError(f"{note.id} is an observation, which is never promoted; `remember` its words to keep them")
    if note.superseded or note.merged:
        raise RefusedError(f"{note.id} was replaced by {note.superseded or note.merged}; confirm that one")
    if not note.live:
        raise RefusedError(f"{note.id} was withdrawn when a commit deleted its file; `memory share` brings it back")
    return note.memory


def _objection(note: Note, memory: Memory, actor: str, now: float) -> str:
    """Why a validation by this actor could not count. Empty if it could."""
    if memory.actor.casefold() == actor.casefold():
        return f"{actor} wrote {note.id}, so cannot validate it; another actor has to"
    if not note.invariant and not in_window(memory, now):
        return f"{note.id} is over {WINDOW_DAYS} days old; `remember` it again to start a new count"
    return ""


def count_validations(memory: Memory, validations: Iterable[Validation], words: str = "") -> int:
    """How many of these validations count towards making the memory an invariant. `words` are the note's.

    The rules hold here too, since an import brings validations that `confirm` never saw.
    """
    author = memory.actor.casefold()
    return len(
        {
            each.occasion
            for each in validations
            if each.receipts
            and each.words == words
            and each.actor.casefold() != author
            and in_window(memory, each.time)
        }
    )


def in_window(memory: Memory, moment: float) -> bool:
    """Whether the memory is still young enough at that moment to be validated."""
    return moment - memory.time <= WINDOW_DAYS * DAY_SECONDS


def current_citations(citation_checker: CitationChecker, memory: Memory) -> tuple[tuple[Citation, ...], list[str]]:
    """A memory's citations, made again from today's code, and a note on each whose code is gone and so is left out."""
    citations, notes = [], []
    for citation, found in zip(memory.cites, citation_checker.recheck(memory), strict=True):
        renewed = citation if found.state == "elsewhere" else citation_checker.cite_again(citation, found)
        if renewed:
            citations.append(renewed)
        else:
            notes.append(f"it no longer cites {found.symbol or found.path}, which is gone")
    return tuple(dict.fromkeys(citations)), notes


def _renew(store: MemoryStore, citation_checker: CitationChecker, note: Note, memory: Memory, actor: str) -> list[str]:
    """Makes a stale memory fresh under its own id, in its shared file too. Returns what the actor should know."""
    citations, notes = current_citations(citation_checker, memory)
    position = git_position(store.shared_folder.root)
    if note.shared:
        path = store.shared_folder.cite_anew(note.id, publishable(citation_checker, citations), position.commit)
        notes.append(f"commit {path}, so that the team has it too")
    if not note.is_strangers:
        citations = respelt(citations, store.journal.root, store.journal.root)
        renewal = Renewal(id=note.id, cites=citations, thread=position.branch, commit=position.commit)
        store.journal.append(renewal, actor, key=note.id)
    store.sync()
    return notes


# Stores a memory: gives it an id, and sees whether it is known already.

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
        older = next(iter(store.newest(1, topic=topic_of(draft), dropped="")), None)
        alike = store.newest_alike(draft.text)
        # What is said later has the last word, even if the clock was set back meanwhile.
        time = round(max([now, *(each.record.time + 1e-3 for each in (older, *alike) if each)]), 6)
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
    for note in store.newest(_DUPLICATES_COMPARED, sameness=sameness(draft.text), live=True):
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


# Stores what hooks observe, within a daily quota. The night drops those that are not observed again.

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
    return _store_observation(store, storable, git_position(visible.root), actor, conversation)


def _storable_text(observed: str) -> str | None:
    """The text to store. None if it says too little, quotes our own output or gives orders."""
    observed = normalize(observed[:_SCANNED_CHARS]).encode("utf-8", "replace").decode()
    text = " ".join(redact(observed).split())  # before it is cut, since half a secret is not recognised
    if len(text) > MAX_OBSERVATION_CHARS:
        text = f"{text[: MAX_OBSERVATION_CHARS - 1]}…"
    junk = len(set(terms(text))) < _FEWEST_TERMS or _OUR_OWN_OUTPUT.search(observed) or injection_lines(observed)
    return None if junk else text


def _store_observation(
    store: MemoryStore, text: str, position: GitPosition, actor: str, conversation: str | None
) -> str | None:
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
