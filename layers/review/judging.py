"""Finds a review in the journal, and checks its receipts against the files that it froze."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from pathlib import Path

from ...vaults.errors import RefusedError
from ...vaults.journal.pending import read_with_pending
from ...vaults.journal.store import Journal
from ..receipts.check import Finding, ReceiptChecker
from ..worktree import list_worktrees, worktree_key
from .debate import Review
from .records import DEBATE_RECORDS, OpenedReview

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
            results += [checker.check("against", receipt) for receipt in claim.opposing]
            for answer in each.answers:
                results += [self.checker(answer.place).check("against", receipt) for receipt in answer.receipts]
            each.results = tuple(dict.fromkeys(results))

    @property
    def _home(self) -> str:
        return self._review.change.place if self._review.change.place in self._roots else self._here

    def _has_the_files(self, place: str) -> bool:
        return place in self._roots and self._checker_of(self._roots[place]).tree == self._review.change.tree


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
