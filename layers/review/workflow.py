"""The steps of a blind review: opening it, submitting, answering, showing it, and citing it as a receipt.

It is tied to the fingerprint of the author's worktree. Any edit there makes it out of date, until the edit is undone.
"""

import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path, PurePath
from typing import Annotated

from pydantic import AfterValidator, Field

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import Git
from ...vaults.journal.pending import append_or_keep, turn_to_write
from ...vaults.journal.store import Journal, Record
from ...vaults.limits import MAX_IMPACT_FILES, MAX_REPLY_BYTES
from ..answers.pointers import CitedMemory
from ..git.repositories import changed_files
from ..git.worktree import (
    WHOLE_FILE,
    branch_base,
    git_position,
    git_problem,
    list_worktrees,
    repository_top,
    worktree_key,
)
from ..handoff.claims import pin_claims
from ..handoff.input import MAX_ITEM_CHARS, MAX_RECEIPTS, clean_receipt, review_claims_from_json
from ..handoff.records import Claim
from ..impact.changes import TreeChanges, changes_since, parting_commit
from ..impact.reply import Impact, within_budget
from ..indexing.visible_files import VisibleFiles
from ..perimeter.safe_lines import untrusted_line
from ..receipts.check import Finding, ReceiptChecker, parse_receipt
from ..receipts.runs import own_command
from ..receipts.verdicts import ReceiptResult
from ..request import Name, Request, Text
from ..shell.attempts import read_attempt
from .records import (
    Answer,
    ChangedCode,
    OpenedReview,
    Review,
    ReviewEvidence,
    ReviewRuling,
    Stance,
    Submission,
    read_reviews,
)
from .replies import Progress, ShownReview, progress_of, shown_review

_MakeChecker = Callable[[Path], ReceiptChecker]
"""Makes the checker of a worktree. It must not know reviews, since one review is no evidence in another."""
Place = tuple[str, int, int]
"""A path, with a first and a last line."""


def _named(actor: str) -> str:
    if not actor.strip():
        raise ValueError("is blank; give a name")
    return actor.strip()


class ReviewRequest(Request):
    """Names a review; without `id`, the latest."""

    id: Name | None = None
    actor: Annotated[Name, AfterValidator(_named)] = "user"


class OpenRequest(ReviewRequest):
    """Names the commit that the change starts from. The actor is its author."""

    base: Name | None = None


class SubmitRequest(ReviewRequest):
    """Gives a reviewer's claims, as JSON text."""

    source: Text


class RespondRequest(ReviewRequest):
    """Gives a reviewer's answer to one claim."""

    claim: int
    stance: Stance
    receipts: list[Name] = Field([], max_length=MAX_RECEIPTS)
    reason: Text = Field("", max_length=MAX_ITEM_CHARS)


def open_review(checker: ReceiptChecker, impact_of: Callable[[TreeChanges], Impact], request: OpenRequest) -> str:
    """Freezes all that differs from its base, or from where the branch began, and returns the review's id."""
    root, base = checker.visible.root, request.base
    if repository_top(root) is None or not checker.tree:
        changed_files(root)  # if git fails, this gives its reason
        raise RefusedError(git_problem(root) or f"{root} is in no git repository, so it has no change to review")
    commit = parting_commit(root, base) if base else Git(root, or_nothing=True).commit_named(branch_base(root))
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
    append_or_keep(checker.journal, opened, request.actor, review_id)
    return review_id


class ReviewSession:
    """One request's work on one review. Without an id, that is the latest."""

    def __init__(self, journal: Journal, make_checker: _MakeChecker, request: ReviewRequest) -> None:
        self._journal, self._make_checker, self._actor = journal, make_checker, request.actor
        self._here = worktree_key(journal.root)
        self._load(request.id and request.id.strip().lower().removeprefix("review:"))

    def submit(self, text: str) -> Progress:
        """Stores a reviewer's claims. The reply holds none of them, and nothing of the other's."""
        self._require_turn(None)
        claims = pin_claims(self._frozen.checker(self._here), review_claims_from_json(text))
        self._append(Submission(claims=claims, place=self._here), None)
        return progress_of(self._review, f"{self._actor}'s review is in")

    def respond(self, request: RespondRequest) -> Progress:
        """Stores a reviewer's answer to one of the other's claims."""
        number, stance = request.claim, request.stance
        self._require_turn(number)
        if stance is Stance.REBUT and not request.receipts:
            raise BadInputError("a rebuttal needs a --receipt; without one, `carry` keeps the claim in dispute")
        if stance is not Stance.REBUT and request.receipts:
            raise BadInputError(f"only `rebut` takes receipts; leave them out to {stance}")
        checker = self._frozen.checker(self._here)
        answer = Answer(
            claim=number,
            round=self._review.round_of(self._actor),
            stance=stance,
            reason=untrusted_line(request.reason),
            receipts=tuple(checker.normalize(clean_receipt(receipt)) for receipt in request.receipts),
            place=self._here,
        )
        self._append(answer, number)
        claim = self._review.claims[number - 1]
        notes = [f"{each.receipt} is unknown: {each.reason}" for each in claim.results if each.state == "unknown"]
        return progress_of(self._review, f"round {answer.round}: claim {number} is {claim.standing}", notes)

    def show(self, here: VisibleFiles, memories_at: Callable[[list[Place]], list[CitedMemory]]) -> ShownReview:
        """Gives the brief and, once both reviews are in, the claims with their receipts checked again.

        Memories are looked up afresh in the asker's worktree, so that a forgotten one is gone from the brief too.
        """
        self._judge()
        shown, change = shown_review(self._review, out_of_date=not self._frozen.is_current), self._review.change
        reviewed = self._frozen.checker(change.place).visible
        reviewed.prepare(file.path for file in change.changed)
        shown.worktree = str(reviewed.root)
        shown.changed = [file for file in change.changed if reviewed.view(file.path).state != "hidden"]
        if reviewed.names_private(change.impact.as_text()):
            shown.notes.append("the impact is left out, since it names a file that is private now")
        else:
            shown.impact = change.impact
        here.prepare(file.path for file in shown.changed)
        shown.memories = memories_at([place for file in shown.changed for place in _places_of(here, file)])
        return shown

    def _load(self, review_id: str | None) -> None:
        reviews = read_reviews(self._journal, review_id)
        if damage := self._journal.damage():  # a lost submission would let its reviewer in again, no longer blind
            raise RefusedError(damage)
        if not reviews:
            which = f"review {review_id}" if review_id else "review yet"
            raise BadInputError(f"this repository has no {which}; `ridgeline review open` starts one, and gives its id")
        self._review = reviews[-1]
        self._frozen = _FrozenTree(self._review, self._journal.root, self._make_checker)

    def _judge(self) -> None:
        """Checks the receipts again, unless the review is out of date, and records results that are new."""
        if not self._frozen.is_current:
            return
        recorded = tuple(claim.results for claim in self._review.claims)
        self._frozen.judge()
        results = tuple(claim.results for claim in self._review.claims)
        if results != recorded:
            ruling = ReviewRuling(admissions=tuple(claim.admission for claim in self._review.claims))
            with turn_to_write(self._journal):
                append_or_keep(self._journal, ReviewEvidence(results=results), self._actor, self._review.id)
                append_or_keep(self._journal, ruling, self._actor, self._review.id)

    def _require_turn(self, number: int | None) -> None:
        """Refuses an actor that may not answer that claim now, or without a claim, may not submit."""
        review, actor = self._review, self._actor
        if bar := review.bar_to_submitting(actor) if number is None else review.bar_to_answering(actor, number):
            raise RefusedError(bar)
        if not self._frozen.is_current:
            raise RefusedError(
                f"review {review.id} is out of date: a file was edited or added since it was opened "
                "(keep a review's own file outside the worktree); undo that, or open another"
            )

    def _append(self, record: Record, number: int | None) -> None:
        """Asks the rules again under the journal's lock, since another reviewer may have come in between."""
        with turn_to_write(self._journal):
            self._load(self._review.id)
            self._require_turn(number)
            append_or_keep(self._journal, record, self._actor, self._review.id)
        self._review.add(self._actor, record)
        self._judge()


class _FrozenTree:
    """The worktrees whose files are still those under review."""

    def __init__(self, review: Review, root: Path, make_checker: _MakeChecker) -> None:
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


def check_review_receipt(make_checker: _MakeChecker, checker: ReceiptChecker, review_id: str) -> Finding:
    """Says what a review proves of the files that `checker` sees."""
    try:
        review = next(iter(read_reviews(checker.journal, review_id.lower())), None)
        if review is None:
            return "unknown", "this repository has no such review"
        if damage := checker.journal.damage():
            return "unknown", damage
        if checker.tree != review.change.tree:
            return "unknown", "it is out of date: the files are not those that were reviewed"
        _FrozenTree(review, checker.visible.root, make_checker).judge()
    except (RefusedError, OSError) as error:
        return "unknown", str(error)
    return review.as_receipt()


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


def _places_of(visible: VisibleFiles, file: ChangedCode) -> list[Place]:
    """The lines of a file's changed symbols. Where those cannot tell what changed, the whole file."""
    document = visible.view(file.path).document
    if document is None or file.removed or not file.symbols:
        return [(file.path, *WHOLE_FILE)]
    return [(file.path, each.lead, each.end) for each in document.outline.symbols if each.qualified in file.symbols]
