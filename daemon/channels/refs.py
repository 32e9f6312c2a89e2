"""The `refs` channel: lists where a name is defined and used."""

from ...layers.answers.refs import RefsReply, find_references, within_budget
from ...vaults.limits import MAX_REPLY_BYTES
from ..context import Action, Actions, RequestContext
from ..requests import Name, SearchRequest
from ..seal_gate import SealGate
from ..search import scope_of, state_notes


class RefsRequest(SearchRequest):
    """Asks for the lines that hold a name, or with `literal` an exact text. `all` lifts the cap on bytes."""

    name: Name
    literal: bool = False
    all: bool = False


def refs(context: RequestContext, request: RefsRequest) -> RefsReply:
    """Lists the references.

    It always sweeps: a list that is taken for complete must not miss a file that changed a moment ago.
    """
    scope, gate = scope_of(context, request), SealGate(context)
    budget = None if request.all else MAX_REPLY_BYTES
    index_state = context.refresh(thorough=True)
    with context.project.searching() as searcher:
        narrowed = gate.narrowed(scope, searcher.corpus)
        found = find_references(searcher.corpus, searcher.graph, narrowed, request.name, request.literal, budget)
        found.notes = gate.notes + state_notes(searcher.corpus, scope, index_state) + found.notes
    return found if budget is None else within_budget(found, budget, request.format)


ACTIONS: Actions = {"refs": Action(RefsRequest, refs)}
