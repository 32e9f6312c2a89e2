"""Decides where a query is answered from: the files and memories, the messages of the past, or both.

A topic or a name with a good answer in the files never opens an index of messages, nor imports its code.
"""

from ...layers.answers.pointers import Answer
from ...layers.history.question_kinds import HISTORY, Asks, what_is_asked
from ...vaults.conversation_vault import CONVERSATIONS, is_attached
from ...vaults.errors import RefusedError
from ..context import RequestContext
from ..requests import QueryRequest
from .search import answer_query


def answer_question(context: RequestContext, request: QueryRequest) -> Answer:
    """Answers a query. One that asks why or when draws on the commits, and on the conversations if they were added."""
    asks, code = what_is_asked(request.text), None
    if request.vaults:
        vaults = [name for name in context.project.message_vaults() if name in request.vaults]
    elif asks is not Asks.OTHER:
        vaults = [name for name in context.project.message_vaults() if name == HISTORY or _has_conversations(context)]
    else:
        code = answer_query(context, request, with_history=HISTORY in context.project.message_vaults())
        vaults = [CONVERSATIONS] if code.status != "ok" and _has_conversations(context) else []
    if not vaults:
        return code or answer_query(context, request)
    from .message_answers import answer_beside_code, answer_from_messages

    if set(vaults) == set(request.vaults):
        return answer_from_messages(context, request, vaults)
    return answer_beside_code(context, request, vaults, asks, code)


def _has_conversations(context: RequestContext) -> bool:
    """A choice that cannot be read counts, so that the answer says what is wrong with it."""
    try:
        return is_attached(context.pool.home, context.project.root)
    except (RefusedError, OSError):
        return True
