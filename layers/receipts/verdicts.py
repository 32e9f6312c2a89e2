"""Gives a claim its verdict from its receipts alone, so that neither its words nor its confidence can sway it."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ..perimeter.safe_lines import Redacted
from ..reply import Reply
from ..text.display import counted, one_line

Side = Literal["for", "against"]
State = Literal["holds", "fails", "unknown"]
Verdict = Literal["refuted", "contested", "unverified", "verified", "cited"]

STRONG, WEAK, THRESHOLD = 0.9, 0.5, 0.65
WEIGHTS = {"run": STRONG, "fails": STRONG} | dict.fromkeys(("file", "symbol", "text", "commit", "review"), WEAK)
DISPUTED: tuple[Verdict, ...] = ("refuted", "contested")


class ReceiptResult(NamedTuple):
    """One receipt, checked."""

    side: Side
    receipt: Redacted
    state: State
    reason: Redacted = ""


class Admission(NamedTuple):
    """A verdict with its truth (t), indeterminacy (i) and falsity (f), which need not sum to 1."""

    t: float
    i: float
    f: float
    verdict: Verdict


def admit(results: Iterable[ReceiptResult]) -> Admission:
    """Weighs a claim's checked receipts into a verdict. A receipt that is given twice counts once."""
    distinct = {(result.side, result.receipt): result for result in results}.values()

    def strongest(side: Side) -> float:
        holding = (each.receipt for each in distinct if each.side == side and each.state == "holds")
        return max((WEIGHTS[receipt.partition(":")[0]] for receipt in holding), default=0.0)

    support_fails = any(each.side == "for" and each.state == "fails" for each in distinct)
    truth = strongest("for")
    falsity = STRONG if support_fails else strongest("against")
    indeterminacy = sum(each.state == "unknown" for each in distinct) / len(distinct) if distinct else 1.0
    return Admission(truth, indeterminacy, falsity, _verdict(truth, indeterminacy, falsity))


def _verdict(truth: float, indeterminacy: float, falsity: float) -> Verdict:
    if falsity > THRESHOLD and truth <= THRESHOLD:
        return "refuted"
    if falsity > 0:
        return "contested"
    if indeterminacy > 0:
        return "unverified"
    return "verified" if truth > THRESHOLD else "cited"


# What the `receipt` channel answers, about receipts, runs and the journal that holds them.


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
