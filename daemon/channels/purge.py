"""The `purge` action of the `index` channel: deleting a project's state."""

from ...guards.human_lock import require_person
from ...layers.seals.manifest import accepted_file
from ...layers.upkeep.purge import (
    JournalFate,
    Purged,
    delete,
    forget_choices,
    journal_fate,
    leave_journal,
    purge_reply,
    state_paths,
)
from ...vaults.errors import RefusedError
from ..actions import Action, Actions, Request, RequestContext


class PurgeRequest(Request):
    """A request to delete a project's index, or with `everything` all its state."""

    everything: bool = False
    confirmed: bool = False
    dry_run: bool = False


def purge(context: RequestContext, request: PurgeRequest) -> Purged:
    """Closes the project and deletes its index, or all its state."""
    home, root = context.pool.home, context.project.root
    journal = journal_fate(home, root) if request.everything else JournalFate()
    paths = state_paths(home, root, journal, everything=request.everything)
    if not request.dry_run:
        if request.everything:
            _require_consent(context, request)
            forget_choices(home, root)
        context.project.close()
        context.pool.drop(root)
        if journal.left:
            leave_journal(home, root, journal.left)
        delete(paths)
    return purge_reply(paths, journal, everything=request.everything, dry_run=request.dry_run)


def _require_consent(context: RequestContext, request: PurgeRequest) -> None:
    if not request.confirmed:
        raise RefusedError(
            "this deletes this project's memories and handoffs for good, unless another checkout uses them; "
            "save them with `ridgeline memory export`, then add --yes"
        )
    if accepted_file(context.pool.home, context.project.root).exists():  # without it, any manifest would be accepted
        require_person(context.pool.home, context.project.root, request.terminal, "seal")


ACTIONS: Actions = {"purge": Action(PurgeRequest, purge)}
