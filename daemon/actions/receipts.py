"""Checks a receipt, and records the command that `run` ran. Nothing here runs a command, or starts an index."""

from pydantic import Field

from ...layers.receipts.runs import Command, RecordedRun, folder_in
from ...layers.receipts.verdicts import State
from ...layers.reply import Reply
from ...layers.request import Name, Request, Text
from ...layers.text.display import one_line
from ...vaults.errors import RefusedError
from ..context import RequestContext, receipt_checker_for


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
