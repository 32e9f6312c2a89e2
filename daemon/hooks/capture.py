"""What hooks do for handoffs: record the agent's runs, keep a draft, and hand it to a new conversation."""

from contextlib import suppress
from pathlib import Path

from ...layers.handoff.drafts import Draft, drafted_from, save_draft
from ...layers.memory import write
from ...layers.receipts.commands import own_command
from ...layers.receipts.runs import Ended, RunningCommands
from ...layers.text.decoding import storable
from ...layers.transcripts.conversation import read_conversation
from ...layers.worktree import place_of, position_of
from ...vaults.errors import RidgelineError
from ...vaults.index.locations import index_file
from ...vaults.journal.location import make_folder
from ...vaults.journal.store import Journal
from ...vaults.roots import git_folder_of
from ..background import Errands
from ..channels.receipt import record_ended
from ..context import Call, checker_for
from ..handoff_workflow import Desk
from ..memories import sight_of, store_of, synced
from .event import Seen

_OUTPUT_CHARS = 16_000
_NOT_STARTED, _SIGNALLED = (126, 127), range(128, 160)


def follow(call: Call, seen: Seen) -> str:
    """The context to add, if any. None of this needs an index."""
    conversation = seen.conversation or ""
    if seen.kind == "start" and seen.resume:
        return opening_text(call, conversation, compacted=seen.compacted, actor=seen.actor) or ""
    if not _is_a_project(call):
        return ""
    if seen.kind in ("stop", "compact") and seen.transcript:
        call.project.kept(Errands).run(keep_draft, call, seen.transcript, conversation)
    elif seen.command:
        with suppress(RidgelineError):  # such as a broken journal, which `status` reports
            if seen.kind == "before":
                command_started(call, seen.command, seen.cwd or call.project.root, conversation)
            else:
                command_ended(
                    call, seen.command, seen.exit_code, seen.text, actor=seen.actor, conversation=conversation
                )
    return ""


def _is_a_project(call: Call) -> bool:
    """User-wide hooks fire in every folder. One that is no checkout is left alone until the user asks about it."""
    root = call.project.root
    if git_folder_of(root) or index_file(call.shelf.home, root).exists():
        return True
    with suppress(RidgelineError):
        return call.project.kept(Journal).folder is not None
    return False


def keep_draft(call: Call, transcript: Path, conversation: str) -> bool:
    """At each stop and compaction; says whether there is a new draft. It reads the whole transcript, so a hook
    should not wait for it. Nothing is written in the user's tree."""
    with suppress(RidgelineError, OSError):
        read, root = read_conversation(transcript), call.project.root
        if read.goal:
            draft = Draft(brief=drafted_from(read, checker_for(call).sight), client=read.client, time=read.modified)
            save_draft(make_folder(call.shelf.home, root), place_of(root), conversation, draft)
            return True
    return False


def opening_text(call: Call, conversation: str, *, compacted: bool, actor: str) -> str | None:
    """The re-admitted handoff for a conversation's start; after a compaction, joined with that conversation's draft.

    A file that came with a clone is never loaded unasked, and neither is one that was written on another branch.
    """
    with suppress(RidgelineError, OSError):
        desk = Desk(call)
        if desk.record is None:
            desk.shown = None  # so that a draft does not carry it in either
        if compacted and (draft := desk.kept_draft(conversation)):
            return desk.resumed_draft(draft).text
        if desk.record and desk.record.record.branch == desk.position.branch:
            return desk.resumed(actor).text
    return None


def command_started(call: Call, line: str, cwd: Path, conversation: str) -> None:
    """For the hook before a shell tool. Not for a command that is sent to the background."""
    if command := own_command(line, cwd, call.project.root):
        call.project.kept(RunningCommands).add((conversation, line), command, checker_for(call).tree)


def command_ended(call: Call, line: str, exit_code: int | None, output: str, *, actor: str, conversation: str) -> bool:
    """For the hook after it; says whether a run was recorded. `exit_code` is None unless the client gave it."""
    started = call.project.kept(RunningCommands).take((conversation, line))
    if started is None or exit_code is None or exit_code < 0 or exit_code in (*_NOT_STARTED, *_SIGNALLED):
        return False
    if len(output) > _OUTPUT_CHARS:
        output = output[-_OUTPUT_CHARS:].partition("\n")[2]
    command, before = started
    record_ended(call, Ended(command, exit_code, storable(output), before), actor, conversation)
    return True


def observe(call: Call, text: str, actor: str, conversation: str | None = None) -> str | None:
    """Stores what the salience gate let through, and gives its id. None if it is not worth keeping, names a private
    file, or cannot be stored just now: a hook never waits."""
    root = call.project.root
    with suppress(RidgelineError, OSError):
        if (kept := write.worth_keeping(text)) and not sight_of(call, root).names_private(kept):
            name = write.store_observation(store_of(call.project), kept, position_of(root), actor, conversation)
            synced(call.project)
            return name
    return None
