"""Moves the runs and handoffs that a sandboxed agent left in the working tree into the journal."""

from contextlib import suppress
from pathlib import Path

from ...vaults.errors import RefusedError
from ...vaults.journal.pending import read_pending, remove_pending
from ...vaults.journal.store import Entry, Journal
from ..receipts.runs import Run
from ..worktree import GitPosition
from . import store
from .file import set_tracking
from .records import Handoff, PendingHandoff


def take_in_pending(journal: Journal, root: Path) -> None:
    """Appends what waits in `root`, with its own times and actors. If the journal cannot be written, it waits on."""
    runs, handoffs = read_pending(root, Run), read_pending(root, PendingHandoff)
    if not runs and not handoffs:
        return
    with suppress(RefusedError, OSError):
        with journal.transaction(wait=2):
            for _, run in runs:
                if not journal.has_entry_at(Run, run.time):
                    journal.append(run.record, run.actor, key=run.key, time=run.time)
            for _, handoff in handoffs:
                if not journal.has_entry_at(Handoff, handoff.time):
                    _append_handoff(journal, handoff)
        remove_pending(root, [each.file for each in (*runs, *handoffs)])
        if handoffs:  # git's folder was read-only too
            set_tracking(root, handoffs[-1].entry.record.track)


def _append_handoff(journal: Journal, entry: Entry[PendingHandoff]) -> None:
    pending, handoff = entry.record, entry.record.handoff
    position = GitPosition(entry.key, handoff.branch, handoff.commit)
    claims = store.store_claims(journal, pending.numbered_claims(), position, entry.actor, pending.conversation)
    traps = store.store_traps(journal, handoff.brief.traps, position, entry.actor, pending.conversation, handoff.traps)
    brief = handoff.brief.model_copy(update={"claims": (), "traps": ()})
    stored = handoff.model_copy(update={"brief": brief, "claims": claims, "traps": traps})
    journal.append(stored, entry.actor, key=entry.key, time=entry.time)
