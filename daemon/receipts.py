"""Receipts in an open project: the checker that a request uses, and the actions that check one or record a run.

They need no index, and start none. Nothing here runs a command.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from pydantic import Field

from ..layers.indexing.visible_files import VisibleFiles
from ..layers.perimeter.admission import Perimeter
from ..layers.receipts.check import Finding, ReceiptChecker
from ..layers.receipts.runs import Command, RecordedRun, folder_in
from ..layers.receipts.verdicts import State
from ..layers.reply import Reply
from ..layers.request import Name, Request, Text
from ..layers.text.display import one_line
from ..vaults.errors import RefusedError
from ..vaults.journal.store import Journal
from ..vaults.settings import Settings, TierSettings, load_settings
from .actions import RequestContext


class CheckRequest(Request):
    """Names one receipt to check."""

    receipt: Name


class RecordRequest(Request):
    """Tells how a command that the caller ran has ended."""

    words: list[Text] = Field(min_length=1)
    exit_code: int
    output: Text = ""
    before: str
    """What `begin` gave."""


class ReceiptState(Reply):
    """Whether one receipt holds now."""

    receipt: str
    state: State
    reason: str

    def as_text(self) -> str:
        """The state, the receipt and any reason, in one line."""
        reason = f" ({self.reason})" if self.reason else ""
        return one_line(f"{self.state}: {self.receipt}{reason}")

    def exit_code(self) -> int:
        """0 only if the receipt holds."""
        return 0 if self.state == "holds" else 1


class TreeFingerprint(Reply):
    """The fingerprint of the files just before a command runs."""

    tree: str

    def as_text(self) -> str:
        """The bare fingerprint."""
        return self.tree


def receipt_checker_for(context: RequestContext, *, public: bool = False, blind: bool = False) -> ReceiptChecker:
    """Makes the checker of receipts for one request. A `blind` one reads no settings, and opens no file."""
    settings = Settings(tiers=TierSettings(default="do_not_extract")) if blind else None
    visible = _files_in(context, context.project.root, settings, public=public)
    return ReceiptChecker(visible, context.project.journal, partial(_check_review, context))


def worktree_checker_for(context: RequestContext, root: Path) -> ReceiptChecker:
    """Makes a checker for any worktree of the project's repository, under that one's settings. It knows no reviews."""
    journal = context.project.journal if root == context.project.root else Journal(context.pool.home, root)
    return ReceiptChecker(_files_in(context, root), journal)


def files_by_worktree(context: RequestContext) -> Callable[[Path], VisibleFiles]:
    """Gives the files of any worktree of the project's repository, each of which the request reads once."""
    return cache(partial(_files_in, context))


def check(context: RequestContext, request: CheckRequest) -> ReceiptState:
    """Says whether a receipt holds now."""
    result = receipt_checker_for(context).check("for", request.receipt)
    return ReceiptState(receipt=result.receipt, state=result.state, reason=result.reason)


def begin(context: RequestContext, request: Request) -> TreeFingerprint:
    """Takes the fingerprint of the files before the caller runs a command."""
    return TreeFingerprint(tree=receipt_checker_for(context).tree)


def record(context: RequestContext, request: RecordRequest) -> RecordedRun:
    """Records a command that ran inside the root."""
    root = context.project.root
    folder = folder_in(root, request.cwd or root)
    if folder is None:
        raise RefusedError(f"the command did not run inside {root}; run it there")
    return receipt_checker_for(context).runs.record(
        Command(tuple(request.words), folder),
        request.exit_code,
        request.output,
        before=request.before,
        actor=request.actor,
        conversation=request.conversation,
    )


def _files_in(
    context: RequestContext, root: Path, settings: Settings | None = None, *, public: bool = False
) -> VisibleFiles:
    perimeter = Perimeter(root, settings or load_settings(root))
    return VisibleFiles(
        perimeter, context.pool.workers, public=public, parsed=context.project.parse_cache, home=context.pool.home
    )


def _check_review(context: RequestContext, checker: ReceiptChecker, review_id: str) -> Finding:
    from ..layers.review.workflow import check_review_receipt  # few receipts cite one, and it is slow to load

    return check_review_receipt(partial(worktree_checker_for, context), checker, review_id)
