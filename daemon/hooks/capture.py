"""What hooks do for handoffs: record the agent's runs, keep a draft, and hand it to a new conversation."""

from contextlib import suppress
from pathlib import Path

from ...layers.handoff.workflow import keep_draft, opening_text
from ...layers.receipts.commands import own_command
from ...layers.receipts.record import FinishedCommand, record_run
from ...layers.text.decoding import storable
from ...vaults.errors import RidgelineError
from ...vaults.index.locations import index_file
from ...vaults.roots import git_folder_of
from ..checkers import handoff_project_for, receipt_checker_for, visible_files_of
from ..context import RequestContext
from .event import HookEvent

_OUTPUT_CHARS = 16_000
_NOT_STARTED_CODES = (126, 127)
_SIGNAL_CODES = range(128, 160)


def capture(context: RequestContext, event: HookEvent) -> str:
    """Records what the event means for handoffs, and returns any context to add. It needs no index."""
    conversation = event.conversation or ""
    if event.kind == "start" and event.resume:
        return (
            opening_text(handoff_project_for(context), conversation, compacted=event.compacted, actor=event.actor) or ""
        )
    if not _is_a_project(context):
        return ""
    if event.kind in ("stop", "compact") and event.transcript:
        context.project.background.run(keep_draft, handoff_project_for(context), event.transcript, conversation)
    elif event.command and event.exit_code_follows:
        with suppress(RidgelineError):  # such as a broken journal, which `status` reports
            if event.kind == "before":
                command_started(context, event.command, event.cwd or context.project.root, conversation)
            else:
                command_ended(
                    context, event.command, event.exit_code, event.text, actor=event.actor, conversation=conversation
                )
    return ""


def _is_a_project(context: RequestContext) -> bool:
    """User-wide hooks fire in every folder. One that is no checkout is left alone until the user asks about it."""
    root = context.project.root
    if git_folder_of(root) or index_file(context.pool.home, root).exists():
        return True
    with suppress(RidgelineError):
        return context.project.journal.folder is not None
    return False


def command_started(context: RequestContext, line: str, cwd: Path, conversation: str) -> None:
    """Notes the state of the files as a command starts. Not for one that is sent to the background."""
    if command := own_command(line, cwd, context.project.root):
        context.project.running_commands.add((conversation, line), command, receipt_checker_for(context).tree)


def command_ended(
    context: RequestContext, line: str, exit_code: int | None, output: str, *, actor: str, conversation: str
) -> bool:
    """Records the run of a command that was seen to start, and says whether it did.

    `exit_code` is None unless the client gave it.
    """
    started = context.project.running_commands.take((conversation, line))
    if started is None or exit_code is None or exit_code < 0 or exit_code in (*_NOT_STARTED_CODES, *_SIGNAL_CODES):
        return False
    if len(output) > _OUTPUT_CHARS:
        output = output[-_OUTPUT_CHARS:].partition("\n")[2]
    command, before = started
    record_run(
        receipt_checker_for(context), FinishedCommand(command, exit_code, storable(output), before), actor, conversation
    )
    return True


def observe(context: RequestContext, text: str, actor: str, conversation: str | None = None) -> str | None:
    """Stores what the salience gate let through as a memory, and returns its id.

    None if it is not worth keeping, names a private file, or cannot be stored just now: a hook never waits.
    """
    with suppress(RidgelineError, OSError):
        visible = visible_files_of(context, context.project.root)
        return context.project.memories.observe(visible, text, actor, conversation)
    return None
