"""Finds a review in the journal, and checks its receipts against the files that it froze."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from pathlib import Path, PurePath

from ...vaults.errors import RefusedError
from ...vaults.journal.pending import read_with_pending
from ...vaults.journal.store import Journal
from ..handoff.records import Claim
from ..receipts.attempts import read_attempt
from ..receipts.check import Finding, ReceiptChecker, parse_receipt
from ..receipts.commands import own_command
from ..receipts.verdicts import ReceiptResult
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
