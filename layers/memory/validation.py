"""Confirming a memory: who may validate it, with what, and how many validations count towards an invariant."""

from collections.abc import Iterable, Sequence

from ...vaults.errors import RefusedError
from ..perimeter.redaction import redact
from ..receipts.check import ReceiptChecker
from .days import DAY_SECONDS, day_of
from .present import check_notes
from .records import WINDOW_DAYS, Memory, Validation
from .replies import ConfirmReply
from .staleness import CitationChecker
from .store import MemoryStore
from .view import Note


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
    """Adds a validation to a memory. Raises unless the actor may, every receipt holds and the memory is not stale."""
    note = store.named(written_id)
    _confirmable_memory(note, actor, store.journal.clock())
    if not receipts:
        raise RefusedError("a validation needs a receipt that holds, such as run:COMMAND or symbol:PATH#NAME")
    results = [receipt_checker.check("for", receipt) for receipt in receipts]
    for result in results:
        if result.state != "holds":
            verb = "fails" if result.state == "fails" else "is unknown"
            raise RefusedError(f"{note.id} is not confirmed: {redact(result.receipt)} {verb} ({result.reason})")
    (checked,) = check_notes(store, citation_checker, [note])
    if checked.stale:
        raise RefusedError(
            f"{note.id} is stale: the code that it cites changed; if it still holds, `remember` it again"
        )
    count, counted = _store(store, note.id, actor, conversation, [redact(result.receipt) for result in results])
    obstacles = {"dream": note.dream, "conflict": checked.rivals, "injection": note.injection}
    barred_by = [flag for flag, applies in obstacles.items() if applies]
    return ConfirmReply(id=note.id, validations=count, counted=counted, invariant=note.invariant, barred_by=barred_by)


def _store(
    store: MemoryStore, note_id: str, actor: str, conversation: str | None, receipts: Sequence[str]
) -> tuple[int, bool]:
    """Appends a validation, once for an occasion. Returns how many count now, and whether this one was added."""
    journal = store.journal
    with journal.transaction():
        store.sync()
        now = journal.clock()
        memory = _confirmable_memory(store.named(note_id), actor, now)
        earlier = [entry.record for entry in journal.read(Validation, key=memory.id)]
        occasion = f"conversation {conversation}" if conversation else f"{day_of(now)} {actor.casefold()}"
        if any(each.occasion == occasion for each in earlier):
            return count_validations(memory, earlier), False
        validation = Validation(id=memory.id, actor=actor, time=now, occasion=occasion, receipts=tuple(receipts))
        journal.append(validation, actor, key=memory.id)
    return count_validations(memory, [*earlier, validation]), True


def _confirmable_memory(note: Note, actor: str, now: float) -> Memory:
    """The note's memory. Raises unless a validation by this actor could count."""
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


def count_validations(memory: Memory, validations: Iterable[Validation]) -> int:
    """How many of these validations count towards making the memory an invariant.

    The rules hold here too, since an import brings validations that `confirm` never saw.
    """
    author = memory.actor.casefold()
    return len(
        {
            each.occasion
            for each in validations
            if each.receipts and each.actor.casefold() != author and in_window(memory, each.time)
        }
    )


def in_window(memory: Memory, moment: float) -> bool:
    """Whether the memory is still young enough at that moment to be validated."""
    return moment - memory.time <= WINDOW_DAYS * DAY_SECONDS
