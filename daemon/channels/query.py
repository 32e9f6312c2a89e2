"""The `query` channel: answers a question with at most three pointers."""

from functools import partial

from ...layers.reply import Reply
from ...layers.text.display import counted
from ..actions import Action, Actions, QueryRequest, Request, RequestContext
from ..finding.search import answer_query, warm_index


class WarmRequest(Request):
    """Asks for the index to be loaded, ahead of many queries."""


class WarmReply(Reply):
    """How many chunks are now loaded."""

    chunks: int

    def as_text(self) -> str:
        """The count in words."""
        return f"{counted(self.chunks, 'chunk')} in memory"


def warm(context: RequestContext, request: WarmRequest) -> WarmReply:
    """Loads the index, so that the queries that follow are quick."""
    return WarmReply(chunks=warm_index(context))


ACTIONS: Actions = {
    "query": Action(QueryRequest, partial(answer_query, patient=True)),
    "warm": Action(WarmRequest, warm),
}
