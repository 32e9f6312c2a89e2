"""A review as the journal keeps it, and the rules by which its entries add up to a debate.

The rules say who may submit, what stays hidden, who owes which answer, and how each claim stands. Each claim is a flaw.
Blindness stops accidents, not a hostile process: actors name themselves, and the journal is a file. All the entries of
one review have its id as their key.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from operator import attrgetter

from pydantic import BaseModel

from ...vaults.journal.pending import read_with_pending
from ...vaults.journal.store import Entry, Journal, Record
from ..handoff.records import Claim
from ..impact.reply import Impact
from ..receipts.verdicts import Admission, ReceiptResult, State, admit
from ..text.display import counted

REVIEWERS = 2
_ROUNDS = 2
_CAPITULATION_CLAIMS, _CAPITULATION_PERCENT = 3, 80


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
    TEXT = ()

    admissions: tuple[Admission, ...]


class Standing(StrEnum):
    """What its receipts make of a claim. An answer alone can keep it open, and can do no more."""

    UPHELD = "upheld"
    REFUTED = "refuted"
    OPEN = "open"


class Phase(StrEnum):
    """How far a review has come."""

    BLIND = "blind"
    ANSWERING = "answering"
    FINISHED = "finished"


@dataclass
class DebatedClaim:
    """A claim, with the other reviewer's answers and its receipts' results."""

    number: int
    by: str
    claim: Claim
    place: str
    answers: list[Answer] = field(default_factory=list)
    results: tuple[ReceiptResult, ...] = ()

    @property
    def admission(self) -> Admission:
        """Its T/I/F verdict."""
        return admit(self.results)

    @property
    def standing(self) -> Standing:
        """Only a recorded run upholds a claim, and a flaw that both reviewers see is never refuted."""
        verdict = self.admission.verdict
        if verdict == "verified":
            return Standing.UPHELD
        return Standing.REFUTED if verdict == "refuted" and not self.is_conceded else Standing.OPEN

    @property
    def is_conceded(self) -> bool:
        """Whether the other reviewer gave way, in either round."""
        return any(answer.stance is Stance.CONCEDE for answer in self.answers)

    @property
    def is_disputed(self) -> bool:
        """Whether the other reviewer has held out, and the receipts do not decide."""
        return bool(self.answers) and not self.is_conceded and self.standing is Standing.OPEN


class Review:
    """One review, as its entries tell it. An entry that breaks a rule, as one from a sandbox may, is passed over."""

    def __init__(self, opened: Entry[OpenedReview], later: Iterable[Entry[Record]]) -> None:
        self.id, self.author, self.time, self.change = opened.key, opened.actor, opened.time, opened.record
        self.reviewers: list[str] = []
        self._claims: list[DebatedClaim] = []
        for entry in later:
            self.add(entry.actor, entry.record)

    def add(self, actor: str, record: Record) -> None:
        """Takes in the next record."""
        match record:
            case Submission() if not self.bar_to_submitting(actor):
                self.reviewers.append(actor)
                numbered = enumerate(record.claims, len(self._claims) + 1)
                self._claims += [DebatedClaim(number, actor, claim, record.place) for number, claim in numbered]
            case Answer() if not self.bar_to_answering(actor, record.claim) and record.round == self.round_of(actor):
                self._claims[record.claim - 1].answers.append(record)
            case ReviewEvidence():
                for claim, results in zip(self.claims, record.results, strict=False):
                    claim.results = results

    @property
    def claims(self) -> list[DebatedClaim]:
        """Both reviewers' claims, or none while one review is missing. This is the only way to them."""
        return self._claims if len(self.reviewers) == REVIEWERS else []

    @property
    def phase(self) -> Phase:
        """A review is finished when neither reviewer owes an answer."""
        if len(self.reviewers) < REVIEWERS:
            return Phase.BLIND
        return Phase.ANSWERING if any(map(self.owed_by, self.reviewers)) else Phase.FINISHED

    def round_of(self, reviewer: str) -> int:
        """A reviewer's second round begins when it has answered each of the other's claims once."""
        return _ROUNDS if all(claim.answers for claim in self._facing(reviewer)) else 1

    def owed_by(self, reviewer: str) -> list[int]:
        """The claims that a reviewer has yet to answer: all in round one, and in round two those still disputed."""
        current = self.round_of(reviewer)
        unanswered = (claim for claim in self._facing(reviewer) if len(claim.answers) < current)
        return [claim.number for claim in unanswered if current == 1 or claim.is_disputed]

    def capitulated(self, reviewer: str) -> bool:
        """Whether a reviewer conceded at least 80% of three or more claims in round one, and rebutted none."""
        facing = self._facing(reviewer)
        if len(facing) < _CAPITULATION_CLAIMS or self.round_of(reviewer) == 1:
            return False
        stances = [claim.answers[0].stance for claim in facing]
        conceded_most = 100 * stances.count(Stance.CONCEDE) >= _CAPITULATION_PERCENT * len(stances)
        return conceded_most and Stance.REBUT not in stances

    def bar_to_submitting(self, actor: str) -> str:
        """Why this actor may not submit a review. Empty if it may."""
        if _is_same(actor, self.author):
            return f"{self.author} is the author, and cannot review its own change; ask another actor"
        if any(_is_same(actor, reviewer) for reviewer in self.reviewers):
            return f"{actor} has submitted its review, which cannot be changed"
        if len(self.reviewers) == REVIEWERS:
            return f"{' and '.join(self.reviewers)} have reviewed it; open another review for more"
        return ""

    def bar_to_answering(self, actor: str, number: int) -> str:
        """Why this actor may not answer that claim now. Empty if it may."""
        if len(self.reviewers) < REVIEWERS:
            return "there is nothing to answer until both reviews are in"
        if not any(_is_same(actor, reviewer) for reviewer in self.reviewers):
            return f"only the reviewers, {' and '.join(self.reviewers)}, answer"
        claim = next((each for each in self._facing(actor) if each.number == number), None)
        if claim is None:
            return f"the other reviewer made no claim {number}; `ridgeline review show {self.id}` numbers them"
        if claim.is_conceded:
            return f"claim {number} is conceded, which is final"
        if len(claim.answers) == _ROUNDS:
            return f"claim {number} has had its {_ROUNDS} rounds"
        if len(claim.answers) == self.round_of(actor):
            return f"claim {number} is answered in round 1; first answer {', '.join(map(str, self.owed_by(actor)))}"
        return ""

    def count(self, standing: Standing) -> int:
        """How many claims stand so."""
        return sum(claim.standing is standing for claim in self.claims)

    def as_receipt(self) -> tuple[State, str]:
        """What `review:ID` proves of the reviewed files: it holds once the review is over and has left no flaw."""
        if upheld := self.count(Standing.UPHELD):
            return "fails", f"it upheld {counted(upheld, 'flaw')}"
        if self.phase is not Phase.FINISHED:
            return "unknown", "a review is missing" if self.phase is Phase.BLIND else "its reviewers still owe answers"
        if left_open := self.count(Standing.OPEN):
            return "unknown", f"it left {counted(left_open, 'claim')} open"
        return "holds", f"{' and '.join(self.reviewers)} left no flaw standing"

    def _facing(self, reviewer: str) -> list[DebatedClaim]:
        return [claim for claim in self.claims if not _is_same(claim.by, reviewer)]


def read_reviews(journal: Journal, review_id: str | None = None) -> list[Review]:
    """All the repository's reviews, oldest first, or only the one named. Their results are those last recorded."""
    later = defaultdict(list)
    entries = read_with_pending(journal, Submission, Answer, ReviewEvidence, ReviewRuling, key=review_id)
    for entry in sorted(entries, key=attrgetter("time")):
        later[entry.key].append(entry)
    return [Review(opened, later[opened.key]) for opened in read_with_pending(journal, OpenedReview, key=review_id)]


def _is_same(actor: str, other: str) -> bool:
    return actor.strip().casefold() == other.strip().casefold()
