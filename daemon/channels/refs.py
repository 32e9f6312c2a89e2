"""The `refs` channel: lists where a name is defined and used."""

from dataclasses import replace
from functools import partial

from ...layers.answers.nearest import NearestReply
from ...layers.answers.patterns import Matching, Sought, could_match
from ...layers.answers.refs import RefsReply, find_references, within_budget
from ...layers.reply import Reply
from ...vaults.errors import BadInputError
from ...vaults.limits import MAX_REPLY_BYTES
from ..context import Action, Actions, RequestContext
from ..finding.gaps import index_busy_files, miss_notes
from ..finding.seal_gate import SealGate
from ..finding.search import scope_of, state_notes
from ..project import IndexState
from ..requests import Name, SearchRequest


class RefsRequest(SearchRequest):
    """Asks for the lines that hold a name, a `literal` text or a match of a `regex`. `all` lifts the cap on bytes."""

    name: Name
    literal: bool = False
    regex: bool = False
    ignore_case: bool = False
    all: bool = False

    def sought(self) -> Sought:
        """What to look for."""
        if self.literal and self.regex:
            raise BadInputError("the text is either a literal or a regex, not both")
        if self.regex:
            return Sought(self.name, Matching.REGEX, self.ignore_case)
        return Sought(self.name, Matching.LITERAL if self.literal else Matching.NAME, self.ignore_case)


def refs(context: RequestContext, request: RefsRequest) -> RefsReply:
    """Lists the references.

    It always sweeps: a list that is taken for complete must not miss a file that changed a moment ago.
    """
    found = _find(context, request, context.refresh(thorough=True))
    return found if request.all else within_budget(found, MAX_REPLY_BYTES, request.format)


def look(context: RequestContext, request: RefsRequest) -> Reply:
    """Lists the references or, for a misspelt name, those of the nearest one, labelled as such."""
    index_state = context.refresh(thorough=True)
    exact = _find(context, request, index_state)
    for spelling in exact.similar or ():
        found = _find(context, request.model_copy(update={"name": spelling}), index_state)
        if found.total:
            reply = NearestReply(miss=f"{request.name} was not found", target=spelling, others=[], text="")
            reply.text = within_budget(found, MAX_REPLY_BYTES - reply.size("text"), "text").as_text()
            return reply
    return exact if request.all else within_budget(exact, MAX_REPLY_BYTES, request.format)


def _find(context: RequestContext, request: RefsRequest, index_state: IndexState) -> RefsReply:
    scope, gate = scope_of(context, request), SealGate(context)
    budget = None if request.all else MAX_REPLY_BYTES
    without_a_match = index_busy_files(context, partial(could_match, request.sought()))
    with context.project.searching() as searcher:
        narrowed = gate.narrowed(replace(scope, without=without_a_match), searcher.corpus)
        found = find_references(searcher.corpus, searcher.graph, narrowed, request.sought(), budget)
        found.notes = gate.notes + state_notes(searcher.corpus, scope, index_state) + found.notes
        if not found.total:
            found.notes += miss_notes(context, searcher.corpus, scope, with_busy=False)
    if found.refs and context.project.may_have_memories():
        from ..finding.cited_memories import memories_of_refs  # a project without memories does not pay for the import

        listed = found if budget is None else within_budget(found, budget, request.format)
        found.memories = memories_of_refs(context, listed, request.format)
    return found


ACTIONS: Actions = {"refs": Action(RefsRequest, refs), "look": Action(RefsRequest, look)}
