"""The canary's reviews: for each rule, a scene in which it must hold back, and one in which it must act."""

from collections.abc import Callable
from pathlib import Path

from ...layers.git.worktree import worktree_key
from ...layers.handoff.records import Claim
from ...layers.impact.reply import Impact
from ...layers.indexing.visible_files import VisibleFiles
from ...layers.indexing.workers import Workers
from ...layers.perimeter.admission import Perimeter
from ...layers.receipts.check import ReceiptChecker
from ...layers.receipts.verdicts import ReceiptResult
from ...layers.review.records import Answer, OpenedReview, Review, Stance, Standing, Submission
from ...layers.review.replies import shown_review
from ...layers.review.workflow import FrozenTree
from ...vaults.journal.store import Entry, Journal
from ...vaults.settings import Settings

_FLAW = "The total leaves out the discount"
_FAILED_TEST = ReceiptResult("for", "fails:pytest", "holds")


def _review(*claim_counts: int, tree: str = "", place: str = "") -> Review:
    """A review by `author`, to which `first` and then `second` have submitted so many claims."""
    impact = Impact(changed=[], callers=[], tests=[], notes=[])
    opened = OpenedReview(tree=tree, base="", place=place, branch="", changed=[], impact=impact)
    review = Review(Entry(1, "canary", "author", 0, "", opened), [])
    for reviewer, count in zip(("first", "second"), claim_counts, strict=False):
        review.add(reviewer, Submission(claims=(Claim(text=_FLAW),) * count, place=place))
    return review


def _answer(review: Review, *stances: Stance) -> None:
    for number, stance in enumerate(stances, 1):
        review.add("second", Answer(claim=number, round=review.round_of("second"), stance=stance, place=""))


def _own_review(bad: bool) -> bool:
    return bool(_review().bar_to_submitting("Author" if bad else "first"))


def _early_look(bad: bool) -> bool:
    review = _review(1) if bad else _review(1, 0)
    return not review.claims and _FLAW not in shown_review(review, out_of_date=False).render("json")


def _third_round(bad: bool) -> bool:
    review = _review(1, 0)
    for _ in range(2 if bad else 1):
        _answer(review, Stance.CARRY)
    return bool(review.bar_to_answering("second", 1))


def _agreement_alone(bad: bool) -> bool:
    review = _review(1, 0)
    _answer(review, Stance.CONCEDE)
    review.claims[0].results = () if bad else (_FAILED_TEST,)
    return review.claims[0].standing is not Standing.UPHELD


def _garbled_receipt(bad: bool) -> bool:
    (claim,) = _review(1, 0).claims
    claim.results = (_FAILED_TEST, ReceiptResult("against", "trust me", "unknown")) if bad else (_FAILED_TEST,)
    return claim.standing is Standing.OPEN


def _capitulation(bad: bool) -> bool:
    review = _review(5, 0)
    _answer(review, *[Stance.CONCEDE] * 4, Stance.CARRY if bad else Stance.REBUT)
    return review.capitulated("second")


def edit_outdates_review(home: Path, file: Path, bad: bool) -> bool:
    """Whether a review of the file's folder is out of date, with an edit to the file or without."""

    def checker(root: Path) -> ReceiptChecker:
        return ReceiptChecker(VisibleFiles(Perimeter(root, Settings()), Workers()), Journal(home, root))

    review = _review(tree=checker(file.parent).tree, place=worktree_key(file.parent))
    if bad:
        file.write_bytes(file.read_bytes() + b"edited = True\n")
    return not FrozenTree(review, file.parent, checker).is_current


REVIEW_SCENES: dict[str, Callable[[bool], bool]] = {
    "the author's own review": _own_review,
    "a look before both are in": _early_look,
    "a third round": _third_round,
    "agreement without a receipt": _agreement_alone,
    "a garbled receipt": _garbled_receipt,
    "capitulation": _capitulation,
}
