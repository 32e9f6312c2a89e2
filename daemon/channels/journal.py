"""The actions of the `receipt` channel that verify and recover the journal."""

from ...layers.receipts.replies import JournalState
from ...vaults.errors import RefusedError
from ..context import Action, Actions, RequestContext
from ..requests import Request


def verify(context: RequestContext, request: Request) -> JournalState:
    """Recomputes the hash chain, and refuses a damaged journal."""
    journal = context.project.journal
    if fault := journal.verify():
        raise RefusedError(fault)
    head = journal.head()
    return JournalState(entries=head.seq, head=head.hash)


def recover(context: RequestContext, request: Request) -> JournalState:
    """Rebuilds a damaged journal from its intact entries. A sound journal is left as it is."""
    journal = context.project.journal
    recovery = journal.recover() if journal.verify() else None
    state = verify(context, request)
    if recovery:
        state.lost = tuple(recovery.lost)
        state.damaged_copy = str(recovery.damaged_copy) if recovery.damaged_copy else None
    return state


ACTIONS: Actions = {"verify": Action(Request, verify), "recover": Action(Request, recover)}
