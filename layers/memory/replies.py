"""What the `memory` channel replies."""

from pydantic import Field

from ..answers.pointers import how_to_settle
from ..reply import Reply, note_lines
from ..text.display import counted, one_line
from .present import ListedMemory
from .records import VALIDATIONS_NEEDED


def safe_lines(*lines: str) -> str:
    """Joins the lines that are not empty, each made safe for a terminal."""
    return "\n".join(one_line(line) for line in lines if line)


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
            head += " as an invariant"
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


class ShareReply(Reply):
    """The file of a shared memory."""

    id: str
    file: str
    new: bool
    notes: list[str]

    def as_text(self) -> str:
        """The file, then any warnings."""
        head = (
            f"wrote {self.file}; commit it to share {self.id}" if self.new else f"{self.id} is in {self.file} already"
        )
        return safe_lines(head, *note_lines(self.notes))


class ConfirmReply(Reply):
    """How far `confirm` has brought a memory towards being an invariant."""

    id: str
    validations: int
    counted: bool
    """False if this conversation, or this actor on this day, had confirmed it already."""
    invariant: bool
    barred_by: list[str]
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


class ForgetReply(Reply):
    """What `forget` erased, and where the words still are."""

    id: str
    erased: list[str]
    """It and its duplicates. Empty if it was forgotten already."""
    entries: int = 0
    """Observations, claims, traps, runs and receipts that held the words."""
    handoffs: int = 0
    current_again: list[str] = Field(default_factory=list)
    holders: list[str] = Field(default_factory=list)
    """Other memories that have the words."""
    files: list[str] = Field(default_factory=list)
    """In the user's tree. These are never changed."""
    deleted: list[str] = Field(default_factory=list)
    """The files in which it was shared."""
    damaged_copies: list[str] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)

    def as_text(self) -> str:
        """What was erased, then what is left for the user to do."""
        lines = [f"forgot {', '.join(self.erased)}" if self.erased else f"{self.id} was forgotten already"]
        lines += [f"deleted {file}; commit that to withdraw it from the team" for file in self.deleted]
        if self.entries:
            lines.append(f"erased with it: {counted(self.entries, 'record')} that held the words")
        if self.handoffs:
            lines.append(f"stored again without the words, under a new id: {counted(self.handoffs, 'handoff')}")
        lines += [f"{name}, which it had superseded, is current again" for name in self.current_again]
        lines += [f"the words are still in {place}" for place in self.holders + self.files]
        if self.files:
            lines.append(
                f"take them out there and run `ridgeline forget {self.id}` again, which clears the index of those files"
            )
        lines += [f"the damaged journal {file} may still hold them; delete it" for file in self.damaged_copies]
        return safe_lines(*lines, *note_lines(self.notes))


class MemoryList(Reply):
    """The notes that `memory list` shows, and how many its limit left out."""

    memories: list[ListedMemory]
    omitted: int
    notes: list[str] = Field(default_factory=list)

    def as_text(self) -> str:
        """Each note, newest first."""
        lines = [each.as_text() for each in self.memories]
        if self.omitted:
            lines.append(f"and {self.omitted:,} more; raise --limit")
        if any("stale" in each.flags and not each.replaced_by for each in self.memories):
            lines.append(f"[stale]: {how_to_settle('ID')}")
        return "\n".join([*(lines or ["no memories to list"]), *map(one_line, note_lines(self.notes))])


class ReviewList(MemoryList):
    """The rules that wait for the user's word."""

    def as_text(self) -> str:
        """Each of them, and how to settle it."""
        how = "`ridgeline confirm ID...` keeps these as rules, and `ridgeline forget ID` drops one for good"
        return f"{super().as_text()}\n{how}" if self.memories else "nothing waits for review"


class ExportReply(Reply):
    """The JSON Lines of `memory export`."""

    lines: list[str]
    notes: list[str]

    def as_text(self) -> str:
        """The export itself."""
        return "".join(f"{line}\n" for line in self.lines)


class ImportReply(Reply):
    """How many memories `memory import` added, and how many it left out."""

    added: int
    known: int
    forgotten: int
    validations: int
    differing: list[str]
    """Ids that are here with other words. What is here stays."""

    def as_text(self) -> str:
        """The counts, then any warnings."""
        if not (self.added or self.known or self.forgotten or self.differing):
            return "imported 0: the input holds no memory"
        parts = [f"imported {self.added:,}", f"{self.known:,} already here"]
        if self.forgotten:
            parts.append(f"{self.forgotten:,} left out as forgotten")
        if self.validations:
            parts.append(f"{counted(self.validations, 'validation')} added")
        notes = [f"{name} is here with other words, which stay; drop its id to add it" for name in self.differing]
        return safe_lines(", ".join(parts), *note_lines(notes))
