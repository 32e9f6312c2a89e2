"""The `receipt` channel: it records runs and looks after the journal that holds them. It never runs a command."""

from pydantic import Field

from ...layers.receipts.commands import Command, folder_in
from ...layers.receipts.runs import FinishedCommand, record_run
from ...layers.receipts.verdicts import State
from ...layers.reply import Reply
from ...layers.text.escapes import one_line
from ...layers.worktree import position_of
from ...vaults.errors import RefusedError
from ..checkers import receipt_checker_for
from ..context import Action, Actions, RequestContext
from ..requests import Name, Request, Text


class CheckRequest(Request):
    receipt: Name


class RecordRequest(Request):
    words: list[Text] = Field(min_length=1)
    exit_code: int
    output: Text = ""
    before: str
    """What `begin` gave."""


class ReceiptState(Reply):
    receipt: str
    state: State
    reason: str

    def as_text(self) -> str:
        return one_line(f"{self.state}: {self.receipt}" + f" ({self.reason})" * bool(self.reason))

    def exit_code(self) -> int:
        return int(self.state != "holds")


class TreeFingerprint(Reply):
    tree: str

    def as_text(self) -> str:
        return self.tree


class RecordedRun(Reply):
    id: int
    receipt: str
    code: int
    problem: str | None
    """Why it cannot serve as a receipt."""

    def as_text(self) -> str:
        return self.problem or one_line(f"recorded {self.receipt}")


def check(context: RequestContext, request: CheckRequest) -> ReceiptState:
    result = receipt_checker_for(context).check("for", request.receipt)
    return ReceiptState(receipt=result.receipt, state=result.state, reason=result.reason)


def begin(context: RequestContext, request: Request) -> TreeFingerprint:
    return TreeFingerprint(tree=receipt_checker_for(context).tree)


def record(context: RequestContext, request: RecordRequest) -> RecordedRun:
    root = context.project.root
    folder = folder_in(root, request.cwd or root)
    if folder is None:
        raise RefusedError(f"the command did not run inside {root}; run it there")
    ended = FinishedCommand(Command(tuple(request.words), folder), request.exit_code, request.output, request.before)
    return record_ended(context, ended, request.actor, request.conversation)


def record_ended(context: RequestContext, ended: FinishedCommand, actor: str, conversation: str | None) -> RecordedRun:
    checker, problem = receipt_checker_for(context), None
    if not checker.tree:
        problem = "this run proves nothing, since the tree has no fingerprint; run it in a project that git can read"
    elif checker.tree != ended.tree:
        problem = "this run proves nothing, since files changed while it ran; have git ignore what it writes"
    ended = ended._replace(tree="" if problem else ended.tree)
    entry = record_run(checker.journal, checker.visible, position_of(context.project.root), ended, actor, conversation)
    receipt = f"{'fails' if ended.exit_code else 'run'}:{entry.record.command}"
    return RecordedRun(id=entry.seq, receipt=receipt, code=ended.exit_code, problem=problem)


ACTIONS: Actions = {
    "check": Action(CheckRequest, check),
    "begin": Action(Request, begin),
    "record": Action(RecordRequest, record),
}
