"""Stores a memory, or an observation that a hook made. No model is called on either, and a memory never expires.

Saying the same again adds nothing, and a wrong clock loses nothing: what is stored later has the last word.
"""

import re

from pydantic import Field

from ...vaults.errors import BadInputError, RefusedError
from ..git.worktree import git_position
from ..indexing.visible_files import VisibleFiles
from ..perimeter.injection import injection_lines
from ..redaction.redact import MARK, redact
from ..reply import Reply, note_lines, safe_lines
from ..request import Name, Request, Text
from ..text.decoding import normalize, storable
from ..text.terms import terms
from .present import CheckedNote
from .records import (
    ID_PATTERN,
    MAX_CITATIONS,
    Citation,
    KindInAnyCase,
    Memory,
    Observation,
    Sighting,
    day_of,
    start_of,
)
from .sharing import require_shareable, share
from .staleness import CitationChecker
from .store import MemoryStore
from .texts import clean_key, clean_text, sameness
from .view import Note, respelt, topic_of

_DUPLICATES_COMPARED = 50
MAX_OBSERVATION_CHARS = 400
MAX_A_DAY = 200
MAX_STORED = 2000
"""With `MAX_A_DAY`, the quota of observations. The night drops those that are not made again."""
_WAIT_SECONDS = 0.2
_SCANNED_CHARS = 20_000
_FEWEST_TERMS = 3
_OUR_OWN_OUTPUT = re.compile(rf"\bmemory:{ID_PATTERN}\b|\bREM_MUTATED\b")


class RememberRequest(Request):
    """What to remember, and the code that it is about."""

    text: Text
    kind: KindInAnyCase | None = None
    """A fact, unless it replaces a memory of another kind."""
    cites: list[Name] = Field([], max_length=MAX_CITATIONS)
    key: Text | None = None
    dream: bool = False
    share: bool = False
    replaces: Name | None = None


class RememberReply(Reply):
    """The memory that `remember` stored, or found stored already."""

    id: str
    new: bool
    invariant: bool
    supersedes: str | None = None
    conflicts: list[str]
    beside: list[str] | None = None
    """Other actors' decisions on the same code."""
    file: str | None = None
    """Where it is shared."""
    notes: list[str]

    def as_text(self) -> str:
        """The id, then any warnings."""
        head = f"{'remembered' if self.new else 'already remembered as'} {self.id}"
        if self.invariant and self.new:
            head += " as a rule that every agent is told"
        if self.supersedes:
            head += f"; it supersedes {self.supersedes}"
        if self.file:
            head += f"; commit {self.file} to share it"
        notes = list(self.notes)
        if self.beside:
            notes.insert(0, f"others decided on the same code: read memory:{' memory:'.join(self.beside)}")
        if self.conflicts:
            notes.insert(0, f"it conflicts with {', '.join(self.conflicts)}; `forget` whichever is wrong")
        return safe_lines(head, *note_lines(notes))


def remember(
    store: MemoryStore,
    checker: CitationChecker,
    request: RememberRequest,
    cites: tuple[Citation, ...],
    older: Note | None,
) -> RememberReply:
    """Stores a memory, shares it if asked to, and says what its author should know.

    `cites` and `older` are what the request's `cites` and `replaces` stand for in this store's project.
    """
    position = git_position(store.journal.root)
    draft = Memory(
        id="",
        text=clean_text(request.text),
        kind=request.kind or "fact",
        key=clean_key(request.key or ""),
        dream=request.dream,
        cites=cites,
        actor=request.actor,
        time=0,
        thread=position.branch,
        commit=position.commit,
        typed=request.terminal,
    )
    notes = ["a secret in it was redacted"] if draft.text.count(MARK) > request.text.count(MARK) else []
    gone: list[str] = []
    if older:
        draft, gone = _successor(checker, older.require_current("replace"), draft, keeps_kind=not request.kind)
    if request.share:
        require_shareable(checker, draft)
    note, new, superseded = _store(store, draft)
    if note.injection:
        notes.append("it reads as an order to a model, so query withholds its words and no agent is told it unasked")
    if superseded and superseded.invariant and not note.invariant:
        notes.append(
            f"every agent was told {superseded.id}, but not this one; for that, type it with --kind constraint"
        )
    checked = CheckedNote(store, checker, note)
    reply = RememberReply(
        id=note.id,
        new=new,
        invariant=note.invariant,
        supersedes=superseded.id if superseded else None,
        conflicts=[rival.id for rival in checked.rivals],
        beside=[each.id for each in checked.other_decisions[:3]] or None,
        notes=notes + gone,
    )
    if request.share:
        try:
            shared = share(store, checker, note, request.actor)
        except RefusedError as error:
            raise RefusedError(f"{note.id} is remembered, but not shared: {error}") from error
        reply.file = shared.file
        reply.notes += shared.notes
    elif superseded and superseded.shared:
        reply.notes.append(f"the team still has {superseded.id}; `ridgeline memory share {note.id}` replaces it")
    return reply


def add_memory(store: MemoryStore, draft: Memory) -> Note:
    """Stores a memory that is complete but for its id and its time. Saying the same again adds nothing."""
    return _store(store, draft)[0]


def observe(store: MemoryStore, visible: VisibleFiles, text: str, actor: str, conversation: str | None) -> str | None:
    """Stores what a hook saw, and returns its id. A repeat reinforces the earlier one.

    None if it is not worth keeping, names a private file or is a memory already, or if the day's quota is used.
    """
    text = _storable_text(text)
    if not text or visible.names_private(text):
        return None
    journal, position = store.journal, git_position(visible.root)
    with journal.transaction(_WAIT_SECONDS):
        store.sync()
        now = journal.clock()
        same = store.notes(sameness=sameness(text))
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
            id=store.new_id("o"),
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


def _successor(checker: CitationChecker, older: Memory, draft: Memory, *, keeps_kind: bool) -> tuple[Memory, list[str]]:
    """`draft` with an older memory's key and, if it has none, its citations. Also a note on each that is gone."""
    if older.dream != draft.dream:
        stored = "with" if older.dream else "without"
        raise RefusedError(f"{older.id} was stored {stored} --dream; replace it in the same way, or `forget` it")
    if draft.key and draft.key.casefold() != older.key.casefold():
        raise BadInputError(f"a memory that replaces {older.id} takes over its key; leave out --key")
    cites, gone = (draft.cites, []) if draft.cites else checker.cite_again(older)
    kind = older.kind if keeps_kind else draft.kind
    inherited = {"key": older.key, "replaces": older.replaces or older.id, "cites": cites, "kind": kind}
    return draft.model_copy(update=inherited), gone


def _store(store: MemoryStore, draft: Memory) -> tuple[Note, bool, Note | None]:
    """The note that says what `draft` does, whether it is new, and the one that it supersedes."""
    journal = store.journal
    with journal.transaction():
        store.sync()
        now = journal.clock()
        if known := _already_known(store, draft, now):
            return known, False, None
        older = next(iter(store.newest(1, topic=topic_of(draft), dropped="")), None)
        alike = store.newest_alike(draft.text)
        # What is said later has the last word, even if the clock was set back meanwhile.
        time = round(max([now, *(each.record.time + 1e-3 for each in (older, *alike) if each)]), 6)
        # A shared file then says whom it follows, which holds in a clone whatever the older file's date.
        replaces = older.memory.replaces or older.id if older and older.memory and older.shared else ""
        cites = respelt(draft.cites, journal.root, journal.root)
        memory = draft.model_copy(
            update={"id": store.new_id("m"), "time": time, "replaces": draft.replaces or replaces, "cites": cites}
        )
        journal.append(memory, memory.actor, key=memory.id)
    store.sync()
    return store.named(memory.id), True, older


def _already_known(store: MemoryStore, draft: Memory, now: float) -> Note | None:
    """The live memory that `draft` only repeats, if there is one.

    Words that are said again with news (changed code, a person's say, a new window, the last word) are new.
    """
    for note in store.newest(_DUPLICATES_COMPARED, sameness=sameness(draft.text), live=True):
        memory = note.memory
        if (
            memory
            and memory.duplicate_key == draft.duplicate_key
            and draft.replaces in ("", memory.replaces)
            and {each.digest for each in memory.cites} == {each.digest for each in draft.cites}
            and (note.invariant or (memory.is_young(now) and not draft.is_typed_constraint))
            and all(rival.record.time < memory.time for rival in store.rivals(note, 1))
        ):
            return note
    return None


def _storable_text(observed: str) -> str:
    """The text to store. Empty if it says too little, quotes our own output or gives orders."""
    observed = storable(normalize(observed[:_SCANNED_CHARS]))
    text = " ".join(redact(observed).split())  # before it is cut, since half a secret is not recognised
    if len(text) > MAX_OBSERVATION_CHARS:
        text = f"{text[: MAX_OBSERVATION_CHARS - 1]}…"
    junk = len(set(terms(text))) < _FEWEST_TERMS or _OUR_OWN_OUTPUT.search(observed) or injection_lines(observed)
    return "" if junk else text
