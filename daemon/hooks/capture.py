"""What hooks do for handoffs: record the agent's runs, and keep a draft."""

from contextlib import suppress

from ...layers.handoff.workflow import keep_draft
from ...layers.receipts.commands import own_command
from ...layers.receipts.record import FinishedCommand, record_run
from ...layers.text.decoding import storable
from ...layers.transcripts.recent import codex_command
from ...vaults.errors import RidgelineError
from ...vaults.index.locations import index_file
from ...vaults.roots import git_folder_of
from ..checkers import handoff_project_for, receipt_checker_for
from ..context import RequestContext
from .event import HookEvent

_OUTPUT_CHARS = 16_000
_MAX_UNFINISHED = 8
_NOT_STARTED_CODES = (126, 127)
_SIGNAL_CODES = range(128, 160)


def capture(context: RequestContext, event: HookEvent) -> None:
    """Records what the event means for handoffs. It needs no index."""
    conversation = event.conversation or ""
    if not is_a_project(context):
        return
    with suppress(RidgelineError):  # such as a broken journal, which `status` reports
        _record_from_transcript(context, event)
        if event.command and event.exit_code_follows:
            if event.kind == "before":
                _command_started(context, event)
            elif not event.exit_code_in_transcript:
                _command_ended(context, event, event.call or event.command, event.exit_code, event.text)
    if event.kind in ("stop", "compact") and event.transcript and not event.subagent:
        context.project.background.run(keep_draft, handoff_project_for(context), event.transcript, conversation)


def with_exit_code(event: HookEvent) -> HookEvent:
    """The event after a command, with the exit code and the folder that its client wrote only in the transcript."""
    if event.kind != "after" or not (event.exit_code_in_transcript and event.transcript and event.call):
        return event
    ended = codex_command(event.transcript, event.call)
    if ended is None:
        return event
    return event.model_copy(update={"exit_code": ended.exit_code, "cwd": (event.cwd or event.root) / ended.folder})


def is_a_project(context: RequestContext) -> bool:
    """User-wide hooks fire in every folder. One that is no checkout is left alone until the user asks about it."""
    root = context.project.root
    if git_folder_of(root) or index_file(context.pool.home, root).exists():
        return True
    with suppress(RidgelineError):
        inner = (each for each in context.project.neighbours() if each.root.is_relative_to(root))
        return context.project.journal.folder is not None or any(inner)
    return False


def _command_started(context: RequestContext, event: HookEvent) -> None:
    """Notes the state of the files as a command starts."""
    root, conversation = context.project.root, event.conversation or ""
    if command := own_command(event.command, event.cwd or root, root):
        key = conversation, event.call or event.command
        context.project.running_commands.add(key, command, receipt_checker_for(context).tree)
        if event.exit_code_in_transcript:
            with context.project.conversations.using(conversation, event.actor) as live:
                live.unfinished_commands = [*live.unfinished_commands, event.call][-_MAX_UNFINISHED:]


def _record_from_transcript(context: RequestContext, event: HookEvent) -> None:
    """Records the commands that have ended by now. One that outlasts its tool call may fire no hook of its own."""
    if event.transcript is None:
        return
    with context.project.conversations.using(event.conversation or "", event.actor) as live:
        found = {call: codex_command(event.transcript, call) for call in live.unfinished_commands}
        live.unfinished_commands = [call for call, ended in found.items() if ended is None]
    for call, ended in found.items():
        if ended:
            _command_ended(context, event, call, ended.exit_code, ended.output)


def _command_ended(context: RequestContext, event: HookEvent, call: str, exit_code: int | None, output: str) -> None:
    """Records the run of a command that was seen to start. `exit_code` is None unless the client gave it."""
    conversation = event.conversation or ""
    started = context.project.running_commands.take((conversation, call))
    if started is None or exit_code is None or exit_code < 0 or exit_code in (*_NOT_STARTED_CODES, *_SIGNAL_CODES):
        return
    if len(output) > _OUTPUT_CHARS:
        output = output[-_OUTPUT_CHARS:].partition("\n")[2]
    command, before = started
    finished = FinishedCommand(command, exit_code, storable(output), before)
    record_run(receipt_checker_for(context), finished, event.actor, conversation)
