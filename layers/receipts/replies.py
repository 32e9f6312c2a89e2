"""What the `receipt` channel answers, about receipts, runs and the journal that holds them."""

from ..reply import Reply
from ..text.escapes import one_line
from ..text.phrases import counted
from .verdicts import State


class ReceiptState(Reply):
    """Whether one receipt holds now."""

    receipt: str
    state: State
    reason: str

    def as_text(self) -> str:
        """The state, the receipt and any reason, in one line."""
        reason = f" ({self.reason})" if self.reason else ""
        return one_line(f"{self.state}: {self.receipt}{reason}")

    def exit_code(self) -> int:
        """0 only if the receipt holds."""
        return 0 if self.state == "holds" else 1


class TreeFingerprint(Reply):
    """The fingerprint of the files just before a command runs."""

    tree: str

    def as_text(self) -> str:
        """The bare fingerprint."""
        return self.tree


class RecordedRun(Reply):
    """A run that has been added to the journal, and the receipt that cites it."""

    id: int
    """Its entry; 0 while it waits in the working tree for a journal that can be written."""
    receipt: str
    code: int
    problem: str | None
    """Why it cannot serve as a receipt."""

    def as_text(self) -> str:
        """The receipt, or why there is none."""
        return self.problem or one_line(f"recorded {self.receipt}")


class JournalState(Reply):
    """How far a sound journal reaches, and what a recovery could not save."""

    entries: int
    head: str
    lost: tuple[int, ...] = ()
    damaged_copy: str | None = None

    def as_text(self) -> str:
        """One line for the journal, and one for each thing that a recovery left behind."""
        lines = [f"the journal is sound up to entry {self.entries:,} ({self.head[:12]})"]
        if self.lost:
            lines.append(
                f"{counted(len(self.lost), 'record')} could not be saved, the first being entry {self.lost[0]}"
            )
        if self.damaged_copy:
            lines.append(f"the damaged file is kept as {one_line(self.damaged_copy)}; `forget` does not reach into it")
        return "\n".join(lines)
