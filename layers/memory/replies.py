"""What the `memory` and `night` channels reply."""

from pydantic import Field

from ..reply import Reply, note_lines
from ..text.escapes import one_line
from ..text.phrases import counted
from .present import ListedMemory
from .write import VALIDATIONS_NEEDED


def safe_lines(*lines: str) -> str:
    return "\n".join(one_line(line) for line in lines if line)


class RememberReply(Reply):
    id: str
    new: bool
    invariant: bool
    supersedes: str | None = None
    conflicts: list[str]
    notes: list[str]

    def as_text(self) -> str:
        head = f"{'remembered' if self.new else 'already remembered as'} {self.id}"
        head += " as an invariant" * (self.invariant and self.new)
        head += f"; it supersedes {self.supersedes}" * bool(self.supersedes)
        conflict = f"it conflicts with {', '.join(self.conflicts)}; `forget` whichever is wrong"
        return safe_lines(head, *note_lines([conflict] * bool(self.conflicts) + self.notes))


class ConfirmReply(Reply):
    id: str
    validations: int
    counted: bool
    """False if this conversation, or this actor on this day, had confirmed it already."""
    invariant: bool
    barred_by: list[str]

    def as_text(self) -> str:
        head = f"confirmed {self.id}" if self.counted else f"{self.id} was confirmed already on this occasion"
        if self.invariant:
            return f"{head}; it is an invariant"
        head += f": {self.validations} of {VALIDATIONS_NEEDED} validations"
        if self.barred_by:
            return f"{head}; it is not promoted while flagged {' and '.join(self.barred_by)}"
        return head + "; the next night promotes it" * (self.validations >= VALIDATIONS_NEEDED)


class ForgetReply(Reply):
    id: str
    erased: list[str]
    """It and its duplicates. Empty if it was forgotten already."""
    entries: int = 0
    handoffs: int = 0
    current_again: list[str] = Field(default_factory=list)
    holders: list[str] = Field(default_factory=list)
    files: list[str] = Field(default_factory=list)
    """In the user's tree. These are never changed."""
    damaged_copies: list[str] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)

    def as_text(self) -> str:
        return safe_lines(
            f"forgot {', '.join(self.erased)}" if self.erased else f"{self.id} was forgotten already",
            f"erased with it: {counted(self.entries, 'record')} that held the words" * bool(self.entries),
            f"stored again without the words, under a new id: {counted(self.handoffs, 'handoff')}"
            * bool(self.handoffs),
            *(f"{name}, which it had superseded, is current again" for name in self.current_again),
            *(f"the words are still in {place}" for place in self.holders + self.files),
            f"take them out there and run `ridgeline forget {self.id}` again, which clears the index of those files"
            * bool(self.files),
            *(f"the damaged journal {file} may still hold them; delete it" for file in self.damaged_copies),
            *note_lines(self.notes),
        )


class MemoryList(Reply):
    memories: list[ListedMemory]
    omitted: int

    def as_text(self) -> str:
        more = [f"and {self.omitted:,} more; raise --limit"] * bool(self.omitted)
        return "\n".join([each.as_text() for each in self.memories] + more) or "no memories to list"


class ExportReply(Reply):
    lines: list[str]
    notes: list[str]

    def as_text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)


class ImportReply(Reply):
    added: int
    known: int
    forgotten: int
    validations: int
    differing: list[str]

    def as_text(self) -> str:
        if not (self.added or self.known or self.forgotten or self.differing):
            return "imported 0: the input holds no memory"
        parts = [f"imported {self.added:,}", f"{self.known:,} already here"]
        parts += [f"{self.forgotten:,} left out as forgotten"] * bool(self.forgotten)
        parts += [f"{counted(self.validations, 'validation')} added"] * bool(self.validations)
        notes = [f"{name} is here with other words, which stay; drop its id to add it" for name in self.differing]
        return safe_lines(", ".join(parts), *note_lines(notes))
