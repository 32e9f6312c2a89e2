"""The rules of a review: who may submit, what stays hidden, who owes which answer, and how each claim stands."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from operator import attrgetter
from pathlib import Path, PurePath

from ...vaults.errors import RefusedError
from ...vaults.journal.pending import read_with_pending
from ...vaults.journal.store import Entry, Journal, Record
from ..git.worktree import list_worktrees, worktree_key
from ..handoff.records import Claim
from ..receipts.check import Finding, ReceiptChecker, parse_receipt
from ..receipts.runs import own_command
from ..receipts.verdicts import Admission, ReceiptResult, State, admit
from ..shell.attempts import read_attempt
from ..text.display import counted
from .records import DEBATE_RECORDS, Answer, OpenedReview, ReviewEvidence, Stance, Submission

REVIEWERS = 2
ROUNDS = 2
_CAPITULATION_CLAIMS, _CAPITULATION_PERCENT = 3, 80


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
        return ROUNDS if all(claim.answers for claim in self._facing(reviewer)) else 1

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
        if len(claim.answers) == ROUNDS:
            return f"claim {number} has had its {ROUNDS} rounds"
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


def _is_same(actor: str, other: str) -> bool:
    return actor.strip().casefold() == other.strip().casefold()


# Finds a review in the journal, and checks its receipts against the files that it froze.

MakeChecker = Callable[[Path], ReceiptChecker]
"""Makes the checker of a worktree. It must not know reviews, since one review is no evidence in another."""


def read_reviews(journal: Journal, review_id: str | None = None) -> list[Review]:
    """All the repository's reviews, oldest first, or only the one named. Their results are those last recorded."""
    later = defaultdict(list)
    for entry in sorted(read_with_pending(journal, *DEBATE_RECORDS, key=review_id), key=attrgetter("time")):
        later[entry.key].append(entry)
    return [Review(opened, later[opened.key]) for opened in read_with_pending(journal, OpenedReview, key=review_id)]


class FrozenTree:
    """The worktrees whose files are still those under review."""

    def __init__(self, review: Review, root: Path, make_checker: MakeChecker) -> None:
        self._review = review
        self._here = worktree_key(root)
        self._roots = {worktree_key(each.root): each.root for each in list_worktrees(root)}
        self._checker_of = cache(make_checker)

    @property
    def is_current(self) -> bool:
        """Whether the author's worktree is as it was. Once that is removed, this one stands in for it."""
        return self._has_the_files(self._home)

    def checker(self, place: str) -> ReceiptChecker:
        """Checks the receipts given at `place`: there if it has the same files, and else in the author's worktree."""
        found = next(filter(self._has_the_files, (place, self._home)), self._here)
        return self._checker_of(self._roots[found])

    def judge(self) -> None:
        """Checks every claim's receipts again. Those of a rebuttal count against the claim."""
        for each in self._review.claims:
            checker, claim = self.checker(each.place), each.claim
            results = [checker.check("for", receipt) for receipt in claim.supporting]
            results += [_check_against(checker, claim, receipt) for receipt in claim.opposing]
            for answer in each.answers:
                results += [_check_against(self.checker(answer.place), claim, receipt) for receipt in answer.receipts]
            each.results = tuple(dict.fromkeys(results))

    @property
    def _home(self) -> str:
        return self._review.change.place if self._review.change.place in self._roots else self._here

    def _has_the_files(self, place: str) -> bool:
        return place in self._roots and self._checker_of(self._roots[place]).tree == self._review.change.tree


def _check_against(checker: ReceiptChecker, claim: Claim, written: str) -> ReceiptResult:
    """Checks a receipt that speaks against a claim. A run that is not about the claim's code proves nothing of it."""
    result, receipt = checker.check("against", written), parse_receipt(written)
    if result.state == "holds" and receipt.kind in ("run", "fails") and not _tries(checker, receipt.subject, claim):
        return result._replace(state="unknown", reason="it runs no test or script that names the code in the claim")
    return result


def _tries(checker: ReceiptChecker, line: str, claim: Claim) -> bool:
    """Whether a command runs code that names what the claim cites: on its own line, or in a file that it is given."""
    root, command = checker.visible.root, own_command(line, checker.visible.root, checker.visible.root)
    if command is None or read_attempt(line, 0, "") is None:  # it only looked
        return False
    cited = [each for each in map(parse_receipt, claim.supporting) if each.kind in ("file", "symbol", "text")]
    symbols = [each.detail.rpartition(".")[2] for each in cited if each.kind == "symbol"]
    names = symbols or [PurePath(each.subject).stem for each in cited]
    texts = []
    for word in command.words[1:]:
        path = checker.visible.relative(str(root / command.folder / word.partition("::")[0]))
        if all(path != each.subject for each in cited):
            document = checker.visible.view(path).document if path and os.path.isfile(root / path) else None
            texts.append(document.text if document else word)
    return not set(names).isdisjoint(re.findall(r"\w+", "\n".join(texts)))


def check_review_receipt(make_checker: MakeChecker, checker: ReceiptChecker, review_id: str) -> Finding:
    """Says what a review proves of the files that `checker` sees."""
    try:
        review = next(iter(read_reviews(checker.journal, review_id.lower())), None)
        if review is None:
            return "unknown", "this repository has no such review"
        if damage := checker.journal.damage():
            return "unknown", damage
        if checker.tree != review.change.tree:
            return "unknown", "it is out of date: the files are not those that were reviewed"
        FrozenTree(review, checker.visible.root, make_checker).judge()
    except (RefusedError, OSError) as error:
        return "unknown", str(error)
    return review.as_receipt()
