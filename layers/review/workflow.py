"""The steps of a review: opening it, submitting, showing it and answering."""

import os
from collections.abc import Callable

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import run_git
from ...vaults.journal.pending import append_or_keep, turn_to_write
from ...vaults.journal.store import Journal, Record
from ...vaults.limits import MAX_IMPACT_FILES, MAX_REPLY_BYTES
from ..answers.pointers import CitedMemory
from ..git.branches import branch_base
from ..git.repositories import changed_files
from ..git.worktree import git_position, git_problem, repository_top, worktree_key
from ..handoff.claims import pin_claims
from ..handoff.input import clean_receipt, review_claims_from_json
from ..impact.changes import TreeChanges, changes_since, parting_commit
from ..impact.reply import Impact, within_budget
from ..indexing.visible_files import VisibleFiles
from ..perimeter.safe_lines import untrusted_line
from ..receipts.check import ReceiptChecker
from .debate import FrozenTree, MakeChecker, Review, read_reviews
from .records import Answer, ChangedCode, OpenedReview, ReviewEvidence, ReviewRuling, Stance, Submission
from .replies import Progress, ShownReview, progress_of


def open_review(
    checker: ReceiptChecker, impact_of: Callable[[TreeChanges], Impact], base: str | None, author: str
) -> str:
    """Freezes all that differs from `base`, or from where the branch began, and returns the review's id."""
    root = checker.visible.root
    if repository_top(root) is None or not checker.tree:
        changed_files(root)  # if git fails, this gives its reason
        raise RefusedError(git_problem(root) or f"{root} is in no git repository, so it has no change to review")
    commit = _base_commit(checker, base)
    changes = changes_since(checker.visible, commit or "HEAD", MAX_IMPACT_FILES)
    if not changes.files and not changes.left_out:
        raise RefusedError(f"nothing differs from {base or commit[:7]}; name an earlier commit with --base")
    position = git_position(root)
    opened = OpenedReview(
        tree=checker.tree,
        base=commit,
        place=position.place,
        branch=position.branch,
        changed=[ChangedCode(path=file.path, symbols=file.symbols, removed=file.removed) for file in changes.files],
        impact=within_budget(impact_of(changes), 2 * MAX_REPLY_BYTES, "text"),
    )
    review_id = os.urandom(4).hex()
    append_or_keep(checker.journal, opened, author, review_id)
    return review_id


class ReviewSession:
    """One request's work on one review. Without an id, that is the latest."""

    def __init__(self, journal: Journal, make_checker: MakeChecker, review_id: str | None) -> None:
        self._journal, self._make_checker = journal, make_checker
        self._here = worktree_key(journal.root)
        self._load(review_id and review_id.strip().lower().removeprefix("review:"))

    def submit(self, actor: str, text: str) -> Progress:
        """Stores a reviewer's claims. The reply holds none of them, and nothing of the other's."""
        self._require(self.review.bar_to_submitting(actor))
        checker = self.frozen.checker(self._here)
        claims = pin_claims(checker, review_claims_from_json(text))
        self._append(actor, Submission(claims=claims, place=self._here), lambda review: review.bar_to_submitting(actor))
        return progress_of(self.review, f"{actor}'s review is in")

    def respond(self, actor: str, number: int, stance: Stance, receipts: list[str], reason: str) -> Progress:
        """Stores a reviewer's answer to one of the other's claims."""
        self._require(self.review.bar_to_answering(actor, number))
        if stance is Stance.REBUT and not receipts:
            raise BadInputError("a rebuttal needs a --receipt; without one, `carry` keeps the claim in dispute")
        if stance is not Stance.REBUT and receipts:
            raise BadInputError(f"only `rebut` takes receipts; leave them out to {stance}")
        checker = self.frozen.checker(self._here)
        answer = Answer(
            claim=number,
            round=self.review.round_of(actor),
            stance=stance,
            reason=untrusted_line(reason),
            receipts=tuple(checker.normalize(clean_receipt(receipt)) for receipt in receipts),
            place=self._here,
        )
        self._append(actor, answer, lambda review: review.bar_to_answering(actor, number))
        claim = self.review.claims[number - 1]
        notes = [f"{each.receipt} is unknown: {each.reason}" for each in claim.results if each.state == "unknown"]
        return progress_of(self.review, f"round {answer.round}: claim {number} is {claim.standing}", notes)

    def judge(self, actor: str) -> None:
        """Checks the receipts again, unless the review is out of date, and records results that are new."""
        if not self.frozen.is_current:
            return
        recorded = tuple(claim.results for claim in self.review.claims)
        self.frozen.judge()
        results = tuple(claim.results for claim in self.review.claims)
        if results != recorded:
            ruling = ReviewRuling(admissions=tuple(claim.admission for claim in self.review.claims))
            with turn_to_write(self._journal):
                append_or_keep(self._journal, ReviewEvidence(results=results), actor, self.review.id)
                append_or_keep(self._journal, ruling, actor, self.review.id)

    def _load(self, review_id: str | None) -> None:
        reviews = read_reviews(self._journal, review_id)
        if damage := self._journal.damage():  # a lost submission would let its reviewer in again, no longer blind
            raise RefusedError(damage)
        if not reviews:
            which = f"review {review_id}" if review_id else "review yet"
            raise BadInputError(f"this repository has no {which}; `ridgeline review open` starts one, and gives its id")
        self.review = reviews[-1]
        self.frozen = FrozenTree(self.review, self._journal.root, self._make_checker)

    def _require(self, bar: str) -> None:
        if bar:
            raise RefusedError(bar)
        if not self.frozen.is_current:
            raise RefusedError(
                f"review {self.review.id} is out of date: a file was edited or added since it was opened "
                "(keep a review's own file outside the worktree); undo that, or open another"
            )

    def _append(self, actor: str, record: Record, bar: Callable[[Review], str]) -> None:
        """Asks the rules again under the journal's lock, since another reviewer may have come in between."""
        with turn_to_write(self._journal):
            self._load(self.review.id)
            if refusal := bar(self.review):
                raise RefusedError(refusal)
            append_or_keep(self._journal, record, actor, self.review.id)
        self.review.add(actor, record)
        self.judge(actor)


def _base_commit(checker: ReceiptChecker, base: str | None) -> str:
    root = checker.visible.root
    if base is not None:
        return parting_commit(root, base)
    return (run_git(root, "rev-parse", "-q", "--verify", branch_base(root)) or b"").decode().strip()


# Adds the brief to a review as it is shown: the changed symbols, their impact and their memories.

_WHOLE_FILE = 1, 2**31

Place = tuple[str, int, int]
"""A path, with a first and a last line."""


def add_brief(
    shown: ShownReview,
    change: OpenedReview,
    reviewed: VisibleFiles,
    here: VisibleFiles,
    memories_at: Callable[[list[Place]], list[CitedMemory]],
) -> None:
    """Memories are looked up afresh in the asker's worktree, so that a forgotten one is gone from the brief too."""
    reviewed.prepare(file.path for file in change.changed)
    shown.worktree = str(reviewed.root)
    shown.changed = [file for file in change.changed if reviewed.view(file.path).state != "hidden"]
    if reviewed.names_private(change.impact.as_text()):
        shown.notes.append("the impact is left out, since it names a file that is private now")
    else:
        shown.impact = change.impact
    here.prepare(file.path for file in shown.changed)
    shown.memories = memories_at([place for file in shown.changed for place in _places_of(here, file)])


def _places_of(visible: VisibleFiles, file: ChangedCode) -> list[Place]:
    """The lines of a file's changed symbols. Where those cannot tell what changed, the whole file."""
    document = visible.view(file.path).document
    if document is None or file.removed or not file.symbols:
        return [(file.path, *_WHOLE_FILE)]
    return [(file.path, each.lead, each.end) for each in document.outline.symbols if each.qualified in file.symbols]
