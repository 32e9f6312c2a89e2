"""The `receipt` channel: it checks receipts and records runs. It never runs a command."""

from pydantic import Field

from ...layers.receipts.check import FinishedCommand, record_run
from ...layers.receipts.runs import Command, folder_in
from ...layers.receipts.verdicts import ReceiptState, RecordedRun, TreeFingerprint
from ...layers.request import Name, Request, Text
from ...vaults.errors import RefusedError
from ..actions import RequestContext
from ..checkers import receipt_checker_for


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
    command = Command(tuple(request.words), folder)
    finished = FinishedCommand(command, request.exit_code, request.output, request.before)
    return record_run(receipt_checker_for(context), finished, request.actor, request.conversation)
