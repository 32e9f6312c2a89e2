"""What the `memory` and `night` channels reply."""

from pydantic import BaseModel, Field

from ..answers.reply import Reply, counted, note_lines
from ..perimeter.escapes import one_line
from .calibration import Calibration
from .keeping import VALIDATIONS_NEEDED
from .night import Thread
from .showing import Listed

_CHANGES_SHOWN = 200
_CLAIMS_SHOWN = 10


def _lines(*lines: str) -> str:
    return "\n".join(one_line(line) for line in lines if line)


class Remembered(Reply):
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
        return _lines(head, *note_lines([conflict] * bool(self.conflicts) + self.notes))


class Confirmation(Reply):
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


class Forgetting(Reply):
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
        return _lines(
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


class Listing(Reply):
    memories: list[Listed]
    omitted: int

    def as_text(self) -> str:
        more = [f"and {self.omitted:,} more; raise --limit"] * bool(self.omitted)
        return "\n".join([each.as_text() for each in self.memories] + more) or "no memories to list"


class Export(Reply):
    lines: list[str]
    notes: list[str]

    def as_text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)


class Import(Reply):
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
        return _lines(", ".join(parts), *note_lines(notes))


class Changed(BaseModel):
    id: str
    change: str
    reason: str
    text: str
    """Its start. The journal's record of a night has none."""


class Night(Reply):
    day: str
    dry_run: bool
    undone: bool = False
    summary: str
    changes: list[Changed]
    erased: int = 0
    threads: list[Thread] = Field(default_factory=list)
    calibration: list[Calibration] = Field(default_factory=list)
    anchor: str | None = None
    notes: list[str] = Field(default_factory=list)

    def as_text(self) -> str:
        title = f"{'undo of the ' * self.undone}night of {self.day}{' (dry run)' * self.dry_run}: {self.summary}"
        changes = [f"  {c.change} {c.id} ({c.reason}): {c.text}" for c in self.changes[:_CHANGES_SHOWN]]
        more = f"  and {len(self.changes) - len(changes):,} more; --json lists them" * (
            len(self.changes) > len(changes)
        )
        threads = [line for thread in self.threads for line in _thread_lines(thread)]
        actors = [
            f"{each.actor}: optimism {each.bias:+.2f} over {counted(each.samples, 'claim')}; "
            + ", ".join(f"said {band.stated:.2f} and held {band.held:.2f} ({band.claims})" for band in each.bands)
            for each in self.calibration
        ]
        return _lines(title, *changes, more, *threads, *actors, *note_lines(self.notes))


def _thread_lines(thread: Thread) -> list[str]:
    entropy, change = thread.entropy, "no code changed"
    if entropy is None:
        change = "not measured"
    elif entropy.files:
        change = (
            f"entropy {entropy.before:.3f} to {entropy.after:.3f} bits ({entropy.after - entropy.before:+.3f}) "
            f"in {counted(entropy.files, 'file')}{f' ({entropy.left_out:,} more left out)' * bool(entropy.left_out)}"
        )
    claims = [
        f"  claim {each.id} by {each.actor}: {'grafted' if each.grafted else 'not grafted'}, as {each.reason}"
        for each in thread.claims[-_CLAIMS_SHOWN:]
    ]
    return [f"thread {thread.name or '(no branch)'}: {change}", *claims] if entropy or claims else []
