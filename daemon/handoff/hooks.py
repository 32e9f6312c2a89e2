"""What hooks ask of handoffs."""

from contextlib import suppress
from pathlib import Path

from ...layers.handoff.drafting import drafted_from
from ...layers.handoff.drafts import Draft, save_draft
from ...layers.handoff.tree import place_of
from ...layers.transcripts.conversation import read_conversation
from ...vaults.errors import RidgelineError
from ...vaults.journal_place import make_folder
from ..call import Call
from .desk import Desk
from .recording import checker_for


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
