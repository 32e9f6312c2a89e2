"""The `night` channel: consolidates the memories, or undoes the last consolidation."""

from ...layers.night.replies import NightReply
from ...layers.night.run import run_night, undo_night
from ...vaults.errors import RefusedError
from ..context import Action, Actions, RequestContext
from ..guard_probes import anchor
from ..night import check_sentinel, open_worktrees
from ..requests import Request


class NightRequest(Request):
    """Whether to undo the last night in place of running one, and whether only to say what would change."""

    dry_run: bool = False
    undo: bool = False


def night(context: RequestContext, request: NightRequest) -> NightReply:
    """Runs a night if the sentinel allows it, and writes the anchor after it."""
    project, dry_run = context.project, request.dry_run
    store = project.memories.store
    if request.undo:
        return undo_night(store, project.root, request.actor, dry_run=dry_run)
    obstacle = check_sentinel(context, dry_run=dry_run)
    if obstacle and not dry_run:
        raise RefusedError(f"the night does not run: {obstacle}")
    notes = [f"the night itself would not run: {obstacle}"] if obstacle else []
    with open_worktrees(context, notes) as trees:
        reply = run_night(store, project.root, trees, dry_run=dry_run)
    reply.notes = notes
    if not dry_run:
        try:
            reply.anchor = anchor(project, context.pool)
        except RefusedError as error:
            reply.notes.append(str(error))
    return reply


ACTIONS: Actions = {"night": Action(NightRequest, night)}
