"""What a claim's receipts make of it. Neither its words nor its confidence are an input, so they cannot sway it."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Side = Literal["for", "against"]
State = Literal["holds", "fails", "unknown"]
Verdict = Literal["refuted", "contested", "unverified", "verified", "cited"]

STRONG, WEAK, THRESHOLD = 0.9, 0.5, 0.65
WEIGHTS = {"run": STRONG, "fails": STRONG, "file": WEAK, "symbol": WEAK, "text": WEAK, "commit": WEAK}
DISPUTED: tuple[Verdict, ...] = ("refuted", "contested")


class ReceiptResult(NamedTuple):
    """One receipt, checked."""

    side: Side
    receipt: str
    state: State
    reason: str = ""


class Admission(NamedTuple):
    """Truth, indeterminacy and falsity are independent, and need not sum to 1."""

    t: float
    i: float
    f: float
    verdict: Verdict


def admit(results: Iterable[ReceiptResult]) -> Admission:
    """A receipt that is given twice counts once."""
    distinct = {(result.side, result.receipt): result for result in results}.values()

    def strongest(side: Side) -> float:
        held = (each.receipt for each in distinct if each.side == side and each.state == "holds")
        return max((WEIGHTS[receipt.partition(":")[0]] for receipt in held), default=0.0)

    let_down = any(each.side == "for" and each.state == "fails" for each in distinct)
    t = strongest("for")
    f = STRONG if let_down else strongest("against")
    i = sum(each.state == "unknown" for each in distinct) / len(distinct) if distinct else 1.0
    return Admission(t, i, f, _verdict(t, i, f))


def _verdict(t: float, i: float, f: float) -> Verdict:
    if f > 0:
        return "refuted" if f > THRESHOLD >= t else "contested"
    if i > 0:
        return "unverified"
    return "verified" if t > THRESHOLD else "cited"
