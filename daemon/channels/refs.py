from ...layers.answers.refs import RefsReply, find_references, within_budget
from ...vaults.limits import MAX_REPLY_BYTES
from ..context import Action, Actions, RequestContext
from ..requests import Name, SearchRequest
from ..seal_gate import SealGate
from ..search import scope_of, state_notes


class RefsRequest(SearchRequest):
    name: Name
    literal: bool = False
    all: bool = False


def refs(context: RequestContext, request: RefsRequest) -> RefsReply:
    """Always sweeps: a list that is taken for complete must not miss a file that changed a moment ago."""
    scope, gate = scope_of(context, request), SealGate(context)
    budget = None if request.all else MAX_REPLY_BYTES
    notes = context.catch_up(thorough=True)
    with context.project.searching() as searcher:
        narrowed = gate.narrowed(scope, searcher.corpus)
        found = find_references(searcher.corpus, searcher.graph, narrowed, request.name, request.literal, budget)
        found.notes[:0] = gate.notes + state_notes(searcher.corpus, scope, notes)
    return found if budget is None else within_budget(found, budget, request.format)


ACTIONS: Actions = {"refs": Action(RefsRequest, refs)}
