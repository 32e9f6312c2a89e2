"""Confirms a memory: renews its citations when it is stale, and counts validations towards making it an invariant.

Actors are self-declared. The rules here stop an agent from agreeing with itself by accident, and not one that lies
about its name.
"""

from collections.abc import Callable, Iterable

from pydantic import Field

from ...vaults.errors import BadInputError, RefusedError
from ..git.worktree import git_position
from ..receipts.check import ReceiptChecker
from ..redaction.redact import redact
from ..reply import Reply, note_lines, safe_lines
from ..request import Name, Request, Text
from ..text.display import one_line
from .present import CheckedNote
from .records import VALIDATIONS_NEEDED, WINDOW_DAYS, Memory, Renewal, Validation, day_of
from .sharing import renew_file
from .store import MemoryStore
from .view import Note, respelt


class ConfirmRequest(Request):
    """The ids of one or more memories, between spaces or commas, and the receipts that support them."""

    id: Text
    receipts: list[Name] = Field([], max_length=10)


class ConfirmReply(Reply):
    """How far `confirm` has brought a memory towards being an invariant."""

    id: str
    validations: int = 0
    counted: bool = False
    """False if this conversation, or this actor on this day, had confirmed it already."""
    invariant: bool
    barred_by: list[str] = Field(default_factory=list)
    renewed: bool = False
    """It now cites the code as it is, and belongs to this branch."""
    kept: str | None = None
    """The observation that has become this memory."""
    notes: list[str] = Field(default_factory=list)

    def as_text(self) -> str:
        """Whether it was renewed, and the count of validations."""
        if self.kept:
            return f"kept {self.kept} as the rule {self.id}"
        lines = [f"renewed {self.id}: it is no longer stale"] if self.renewed else []
        if self.counted or not self.renewed:
            lines.append(self._validations_line())
        return safe_lines(*lines, *note_lines(self.notes))

    def _validations_line(self) -> str:
        head = f"confirmed {self.id}" if self.counted else f"{self.id} was confirmed already on this occasion"
        if self.invariant:
            return f"{head}; it is an invariant"
        head += f": {self.validations} of {VALIDATIONS_NEEDED} validations"
        if self.barred_by:
            return f"{head}; it is not promoted while flagged {' and '.join(self.barred_by)}"
        if self.validations >= VALIDATIONS_NEEDED:
            return f"{head}; the next night promotes it"
        return head


class ConfirmReplies(Reply):
    """What `confirm` did with several memories."""

    confirmed: list[ConfirmReply]
    refused: dict[str, str]
    """The reason, by the id as it was given."""

    def as_text(self) -> str:
        """The lines of each."""
        refusals = (one_line(f"{name} is not confirmed: {reason}") for name, reason in self.refused.items())
        return "\n".join([*(each.as_text() for each in self.confirmed), *refusals])

    def exit_code(self) -> int:
        """1 if any was refused."""
        return int(bool(self.refused))


def confirm_each(request: ConfirmRequest, confirm_one: Callable[[str], ConfirmReply]) -> ConfirmReply | ConfirmReplies:
    """Confirms each id of the request. Of several, one that is refused stops no other."""
    ids = request.id.replace(",", " ").split()
    if len(ids) <= 1:
        return confirm_one("".join(ids))
    reply = ConfirmReplies(confirmed=[], refused={})
    for written in dict.fromkeys(ids):
        try:
            reply.confirmed.append(confirm_one(written))
        except (BadInputError, RefusedError) as error:
            reply.refused[written[:50]] = str(error)
    return reply


def confirm(checked: CheckedNote, receipt_checker: ReceiptChecker, request: ConfirmRequest) -> ConfirmReply:
    """Renews a stale memory, which anyone may, and validates another actor's memory with the request's receipts.

    Without receipts it also renews one whose code changed in another part, and takes one over from an unmerged branch.
    Raises if it does neither, or if a receipt does not hold.
    """
    note, journal = checked.note, checked.store.journal
    memory = _live_memory(note)
    objection = _objection(note, memory, request, journal.clock())
    holds_here = checked.is_unmerged and not any(each.branch for each in checked.citations)
    renews = checked.stale or (not request.receipts and (holds_here or any(each.minor for each in checked.citations)))
    if objection and not renews:
        raise RefusedError(objection)
    results = [receipt_checker.check("for", receipt) for receipt in request.receipts]
    for result in results:
        if result.state != "holds":
            verb = "fails" if result.state == "fails" else "is unknown"
            raise RefusedError(f"{note.id} is not confirmed: {redact(result.receipt)} {verb} ({result.reason})")
    reply = ConfirmReply(id=note.id, invariant=note.invariant, renewed=renews)
    if not objection:
        obstacles = {"dream": note.dream, "conflict": checked.rivals, "injection": note.injection}
        reply.barred_by = [flag for flag, applies in obstacles.items() if applies]
    if renews:
        reply.notes = _renew(checked, memory, request.actor)
    if not objection:
        reply.counted = _validate(checked.store, note.id, request, [redact(result.receipt) for result in results])
    reply.validations = count_validations(note, (entry.record for entry in journal.read(Validation, key=note.id)))
    return reply


def count_validations(note: Note, validations: Iterable[Validation]) -> int:
    """How many of these validations count towards making the note an invariant.

    The rules hold here too, since an import brings validations that `confirm` never saw.
    """
    memory = note.memory
    if memory is None:
        return 0
    by_others = (each for each in validations if each.receipts and each.actor.casefold() != memory.actor.casefold())
    return len(
        {each.occasion for each in by_others if each.words == note.validated_words and memory.is_young(each.time)}
    )


def _live_memory(note: Note) -> Memory:
    memory = note.require_current("confirm")
    if not note.live:
        raise RefusedError(f"{note.id} was withdrawn when a commit deleted its file; `memory share` brings it back")
    return memory


def _objection(note: Note, memory: Memory, request: ConfirmRequest, now: float) -> str:
    """Why the request could not count as a validation. Empty if it could."""
    if memory.actor.casefold() == request.actor.casefold():
        return f"{request.actor} wrote {note.id}, so cannot validate it; another actor has to"
    if not note.invariant and not memory.is_young(now):
        return f"{note.id} is over {WINDOW_DAYS} days old; `remember` it again to start a new count"
    return (
        "" if request.receipts else "a validation needs a receipt that holds, such as run:COMMAND or symbol:PATH#NAME"
    )


def _validate(store: MemoryStore, note_id: str, request: ConfirmRequest, receipts: list[str]) -> bool:
    """Appends a validation, and says so. Not if this conversation, or else this actor today, has made one."""
    journal, actor, conversation = store.journal, request.actor, request.conversation
    with journal.transaction():
        store.sync()
        note, now = store.named(note_id), journal.clock()
        _live_memory(note)  # another process may have replaced it meanwhile
        words = note.validated_words
        occasion = f"conversation {conversation}" if conversation else f"{day_of(now)} {actor.casefold()}"
        earlier = (entry.record for entry in journal.read(Validation, key=note_id))
        if any((each.occasion, each.words) == (occasion, words) for each in earlier):
            return False
        validation = Validation(
            id=note_id, actor=actor, time=now, occasion=occasion, receipts=tuple(receipts), words=words
        )
        journal.append(validation, actor, key=note_id)
    return True


def _renew(checked: CheckedNote, memory: Memory, actor: str) -> list[str]:
    """Makes a stale memory fresh under its own id, in its shared file too. Returns what the actor should know."""
    store, note, root = checked.store, checked.note, checked.store.journal.root
    citations, notes = checked.checker.cite_again(memory)
    position = git_position(root)
    if note.shared:
        notes.append(renew_file(checked, citations, position.commit))
    if not note.is_strangers:
        renewal = Renewal(
            id=note.id, cites=respelt(citations, root, root), thread=position.branch, commit=position.commit
        )
        store.journal.append(renewal, actor, key=note.id)
    store.sync()
    return notes
