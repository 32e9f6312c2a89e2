"""What hooks do for handoffs: record the agent's runs, keep a draft, and hand it to a new conversation."""

from contextlib import suppress

from ...vaults.errors import RidgelineError
from ...vaults.journal import Journal
from ...vaults.locations import index_file
from ...vaults.roots import git_folder_of
from ..call import Call
from ..handoff.hooks import keep_draft, opening_text
from ..handoff.recording import command_ended, command_started
from .assisting import Seen
from .errands import Errands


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
