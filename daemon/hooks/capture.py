"""What hooks do for handoffs: record the agent's runs, keep a draft, and hand it to a new conversation."""

from contextlib import suppress
from pathlib import Path

from ...layers.handoff.drafts import Draft, drafted_from, save_draft
from ...layers.memory import write
from ...layers.receipts.commands import own_command
from ...layers.receipts.runs import FinishedCommand
from ...layers.text.decoding import storable
from ...layers.transcripts.conversation import read_conversation
from ...layers.worktree import position_of, worktree_key
from ...vaults.errors import RidgelineError
from ...vaults.index.locations import index_file
from ...vaults.journal.location import make_folder
from ...vaults.roots import git_folder_of
from ..channels.receipt import record_ended
from ..checkers import receipt_checker_for, visible_files_of
from ..context import RequestContext
from ..handoff_workflow import HandoffWorkflow
from .event import HookEvent

_OUTPUT_CHARS = 16_000
_NOT_STARTED, _SIGNALLED = (126, 127), range(128, 160)


def capture(context: RequestContext, event: HookEvent) -> str:
    """The context to add, if any. None of this needs an index."""
    conversation = event.conversation or ""
    if event.kind == "start" and event.resume:
        return opening_text(context, conversation, compacted=event.compacted, actor=event.actor) or ""
    if not _is_a_project(context):
        return ""
    if event.kind in ("stop", "compact") and event.transcript:
        context.project.background.run(keep_draft, context, event.transcript, conversation)
    elif event.command:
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


def keep_draft(context: RequestContext, transcript: Path, conversation: str) -> bool:
    """At each stop and compaction; says whether there is a new draft. It reads the whole transcript, so a hook
    should not wait for it. Nothing is written in the user's tree."""
    with suppress(RidgelineError, OSError):
        read, root = read_conversation(transcript), context.project.root
        if read.goal:
            draft = Draft(
                brief=drafted_from(read, receipt_checker_for(context).visible), client=read.client, time=read.modified
            )
            save_draft(make_folder(context.pool.home, root), worktree_key(root), conversation, draft)
            return True
    return False


def opening_text(context: RequestContext, conversation: str, *, compacted: bool, actor: str) -> str | None:
    """The re-admitted handoff for a conversation's start; after a compaction, joined with that conversation's draft.

    A file that came with a clone is never loaded unasked, and neither is one that was written on another branch.
    """
    with suppress(RidgelineError, OSError):
        workflow = HandoffWorkflow(context)
        if workflow.record is None:
            workflow.shown = None  # so that a draft does not carry it in either
        if compacted and (draft := workflow.kept_draft(conversation)):
            return workflow.resumed_draft(draft).text
        if workflow.record and workflow.record.record.branch == workflow.position.branch:
            return workflow.resumed(actor).text
    return None


def command_started(context: RequestContext, line: str, cwd: Path, conversation: str) -> None:
    """For the hook before a shell tool. Not for a command that is sent to the background."""
    if command := own_command(line, cwd, context.project.root):
        context.project.running_commands.add((conversation, line), command, receipt_checker_for(context).tree)


def command_ended(
    context: RequestContext, line: str, exit_code: int | None, output: str, *, actor: str, conversation: str
) -> bool:
    """For the hook after it; says whether a run was recorded. `exit_code` is None unless the client gave it."""
    started = context.project.running_commands.take((conversation, line))
    if started is None or exit_code is None or exit_code < 0 or exit_code in (*_NOT_STARTED, *_SIGNALLED):
        return False
    if len(output) > _OUTPUT_CHARS:
        output = output[-_OUTPUT_CHARS:].partition("\n")[2]
    command, before = started
    record_ended(context, FinishedCommand(command, exit_code, storable(output), before), actor, conversation)
    return True


def observe(context: RequestContext, text: str, actor: str, conversation: str | None = None) -> str | None:
    """Stores what the salience gate let through, and gives its id. None if it is not worth keeping, names a private
    file, or cannot be stored just now: a hook never waits."""
    root = context.project.root
    with suppress(RidgelineError, OSError):
        if (kept := write.worth_keeping(text)) and not visible_files_of(context, root).names_private(kept):
            name = write.store_observation(context.project.memories.store, kept, position_of(root), actor, conversation)
            context.project.memories.synced()
            return name
    return None
