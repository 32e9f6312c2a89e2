"""Gives a claim its verdict from its receipts alone, so that neither its words nor its confidence can sway it.

Truth is the weight of the strongest receipt for it that holds, and falsity that of the strongest against it, or that
of a run if a receipt for it fails. Indeterminacy is the share of receipts that are unknown. So only a run verifies.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from pydantic import BaseModel

from ..perimeter.safe_lines import Redacted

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


class ReceiptReport(BaseModel):
    """A checked receipt as replies have it. The journal keeps a `ReceiptResult`, as a list."""

    side: Side
    receipt: str
    state: State
    reason: str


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
