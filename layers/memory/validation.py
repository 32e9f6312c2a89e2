"""Confirming a memory: renewing its citations, who may validate it, and what counts towards an invariant."""

from collections.abc import Iterable, Sequence

from ...vaults.errors import RefusedError
from ..perimeter.redaction import redact
from ..receipts.check import ReceiptChecker
from ..worktree import git_position
from .days import DAY_SECONDS, day_of
from .present import check_notes
from .records import WINDOW_DAYS, Citation, Memory, Renewal, Validation
from .replies import ConfirmReply
from .sharing import publishable
from .staleness import CitationChecker
from .store import MemoryStore
from .view import Note, respelt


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
    reply.validations, reply.counted = _store(store, note.id, actor, conversation, held)
    obstacles = {"dream": note.dream, "conflict": checked.rivals, "injection": note.injection}
    reply.barred_by = [flag for flag, applies in obstacles.items() if applies]
    return reply


def _store(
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
