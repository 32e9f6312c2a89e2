from contextlib import suppress
from dataclasses import replace

from ...layers.answers.pointers import Answer
from ...layers.answers.query import AnswerRequest, answer
from ...layers.reply import Reply
from ...layers.retrieval.question import read_question
from ...layers.text.phrases import counted
from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.limits import MAX_QUERY_BYTES, MAX_REPLY_BYTES
from ...vaults.switches import conversation_is_off
from ..context import Action, Actions, RequestContext
from ..project import MEMORY
from ..requests import QueryRequest, Request
from ..seal_gate import SealGate
from ..search import scope_of, spans_of, state_notes

_TRIES_BEFORE_SWEEP = 2
_TRIES_BEFORE_LEAVING_OUT = 4
_MOST_TRIES = 12


class WarmRequest(Request):
    """Gets ready for many queries."""


class Warmed(Reply):
    terms: int

    def as_text(self) -> str:
        return f"{counted(self.terms, 'common term')} in memory"


def query(context: RequestContext, request: QueryRequest) -> Answer:
    conversations = context.project.conversations
    if not (request.follow and (name := conversations.latest(request.actor))):
        return checked_answer(context, request)
    with conversations.using(name, request.actor) as live:
        in_play = [] if conversation_is_off(context.pool.home, name) else list(live.kept.in_play)
    reply = checked_answer(context, request.model_copy(update={"in_play": in_play, "conversation": name}))
    with conversations.using(name, request.actor) as live:
        live.kept.serve(spans_of(reply))
    return reply


def checked_answer(context: RequestContext, request: QueryRequest) -> Answer:
    """Answers, checks the files of the answer against the disk, and answers again if any had changed."""
    if (size := len(request.text.encode())) > MAX_QUERY_BYTES:
        raise BadInputError(f"the query has {size:,} bytes and the limit is {MAX_QUERY_BYTES:,}; send its first part")
    project = context.project
    budget = min(request.budget, MAX_REPLY_BYTES) - request.reserve
    scope = scope_of(context, request)
    gate = SealGate(context)
    question = read_question(request.text)
    asking = AnswerRequest(question, scope, request.round, budget, request.format, request.in_play, gate.flags)
    notes = context.catch_up(sweep=request.sweep)
    changing: set[tuple[str, str]] = set()
    for tries in range(1, _MOST_TRIES + 1):
        left_out = [f"{counted(len(changing), 'file')} left out while being written"] * bool(changing)
        with project.searching() as searcher:
            state = gate.notes + state_notes(searcher.corpus, scope, notes) + left_out
            narrowed = replace(scope, without=changing | gate.withheld)
            reply, used = answer(searcher, asking._replace(scope=narrowed), state)
        if gate.withholds(used):
            continue
        if not (outdated := project.outdated(used)):
            reply = _with_memories(context, request, asking, state + left_out, reply)
            roots = {member.name: member.vault.root for member in project.members()}
            files = [roots[each.vault] / each.path for each in reply.pointers if each.vault in roots]
            project.usage.add(reply.size(request.format), files)
            return reply
        if tries == _TRIES_BEFORE_SWEEP:
            notes = context.catch_up(thorough=True)
        if tries >= _TRIES_BEFORE_LEAVING_OUT:
            changing |= outdated
    raise RefusedError("the files change faster than they can be indexed; ask again when they are at rest")


def _with_memories(
    context: RequestContext, request: QueryRequest, asking: AnswerRequest, notes: list[str], reply: Answer
) -> Answer:
    """A project without a journal does not even pay for the import."""
    if request.vaults and MEMORY not in request.vaults:
        return reply
    with suppress(RidgelineError, OSError):  # the answer will have a note on it
        if context.project.journal.folder is None:
            return reply
    from ..recall import with_memories

    return with_memories(context, asking, request.conversation, notes, reply)


def warm(context: RequestContext, request: WarmRequest) -> Warmed:
    context.catch_up()
    return Warmed(terms=context.project.warm())


ACTIONS: Actions = {"query": Action(QueryRequest, query), "warm": Action(WarmRequest, warm)}
