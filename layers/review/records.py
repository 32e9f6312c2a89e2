"""How the journal keeps a review. Its claims, the answers, the receipts' results and the verdicts stay apart.

All the entries of one review have its id as their key.
"""

from enum import StrEnum

from pydantic import BaseModel

from ...vaults.journal.store import Record
from ..handoff.records import Claim
from ..impact.reply import Impact
from ..receipts.verdicts import Admission, ReceiptResult


class Stance(StrEnum):
    """What a reviewer may answer to one of the other's claims."""

    CONCEDE = "concede"
    REBUT = "rebut"
    CARRY = "carry"


class ChangedCode(BaseModel):
    """One file of the change under review."""

    path: str
    symbols: list[str]
    """Changed or new."""
    removed: list[str]


class OpenedReview(Record):
    """A change was frozen for review. The entry's actor is its author."""

    KIND = "review"
    TEXT = ()

    tree: str
    """The fingerprint of the files."""
    base: str
    place: str
    branch: str
    changed: list[ChangedCode]
    impact: Impact


class Submission(Record):
    """One reviewer's claims. They share an entry, so that the journal's length does not tell how many there are."""

    KIND = "review-claims"
    TEXT = ("claims",)
    ON_FORGET = "blank"

    claims: tuple[Claim, ...]
    place: str


class Answer(Record):
    """A reviewer's answer to one claim, in one round."""

    KIND = "review-answer"
    TEXT = ("reason", "receipts")
    ON_FORGET = "blank"

    claim: int
    round: int
    stance: Stance
    reason: str = ""
    receipts: tuple[str, ...] = ()
    place: str


class ReviewEvidence(Record):
    """The results of checking each claim's receipts, appended whenever a check finds something else."""

    KIND = "review-evidence"
    TEXT = ("results",)
    ON_FORGET = "blank"

    results: tuple[tuple[ReceiptResult, ...], ...]


class ReviewRuling(Record):
    """The verdict that each claim got from that evidence."""

    KIND = "review-verdict"

    admissions: tuple[Admission, ...]


DEBATE_RECORDS = Submission, Answer, ReviewEvidence, ReviewRuling
"""What follows a review's opening."""
