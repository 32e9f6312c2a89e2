"""Answers a query: searches the index, checks what it found against the disk, and has one answer composed.

A topic or a name with a good answer in the files never opens an index of messages, nor imports its code.
"""

from dataclasses import replace
from functools import partial

from pydantic import Field

from ...layers.answers.pointers import Answer, Offer
from ...layers.answers.query import CodeQuery, Findings, find_code
from ...layers.answers.spend_bytes import Frame, compose
from ...layers.answers.targets import is_name
from ...layers.reply import Reply, located
from ...layers.request import Name, Request, Text
from ...layers.retrieval.question import Asks, read_question, what_is_asked
from ...layers.retrieval.ranking import Hints
from ...layers.text.display import counted
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.index.messages import Coverage
from ...vaults.limits import MAX_POINTERS, MAX_QUERY_BYTES, MAX_REPLY_BYTES, MAX_ROUNDS, MIN_REPLY_BYTES
from ...vaults.registry import CONVERSATIONS, HISTORY, is_attached
from ...vaults.switches import conversation_is_off
from ...vaults.tiers import strictest_shown
from ..context import RequestContext
from ..project import MEMORY, IndexState
from .gaps import SealGate, index_busy_files, miss_notes, state_notes
from .paths import SearchRequest, scope_of

_TRIES_BEFORE_SWEEP = 2
_TRIES_BEFORE_LEAVING_OUT = 4
_MOST_TRIES = 12
_NO_MESSAGE = "nothing matches; try other words"


class QueryRequest(SearchRequest):
    """A question to be answered with pointers."""

    text: Text
    budget: int = Field(MAX_REPLY_BYTES, ge=MIN_REPLY_BYTES)
    """More than the cap means the cap."""
    reserve: int = Field(0, ge=0, le=MIN_REPLY_BYTES // 2)
    """Bytes of the budget that the client adds itself."""
    round: int = Field(1, ge=1, le=MAX_ROUNDS)
    in_play: list[Name] = Field([], max_length=50)
    follow: bool = False
    """Take the files in play from this actor's latest conversation, and tell it what was served."""
    sweep: bool = True


class WarmReply(Reply):
    """How many chunks are now loaded."""

    chunks: int

    def as_text(self) -> str:
        """The count in words."""
        return f"{counted(self.chunks, 'chunk')} in memory"


def query(context: RequestContext, request: QueryRequest) -> Answer:
    """Answers a question that an agent or a person waits for."""
    return answer_query(context, request, patient=True)


def answer_query(context: RequestContext, request: QueryRequest, *, patient: bool = False) -> Answer:
    """Answers a query. With `follow`, the actor's latest conversation steers it and learns what was served.

    Only a `patient` caller waits for the indexes of messages, and is shown any. A hook cannot.
    """
    conversations = context.project.conversations if request.follow else None
    name = conversations.latest(request.actor) if conversations else None
    if not conversations or not name:
        return _answer(context, request, patient)
    with conversations.using(name, request.actor) as live:
        in_play = [] if conversation_is_off(context.pool.home, name) else list(live.saved.in_play)
    reply = _answer(context, request.model_copy(update={"in_play": in_play, "conversation": name}), patient)
    with conversations.using(name, request.actor) as live:
        live.saved.serve(spans_of(reply))
    return reply


def warm(context: RequestContext, request: Request) -> WarmReply:
    """Loads the index, so that the queries that follow are quick."""
    return WarmReply(chunks=warm_index(context))


def warm_index(context: RequestContext) -> int:
    """Brings the index up to date and loads it. Returns how many chunks it has."""
    context.refresh()
    with context.project.searching() as searcher:
        return searcher.corpus.count


def spans_of(reply: Answer) -> list[tuple[str, int, int]]:
    """The path, first line and last line of each pointer."""
    return [(located(pointer.vault, pointer.path), pointer.start, pointer.end) for pointer in reply.pointers]


def _answer(context: RequestContext, request: QueryRequest, patient: bool) -> Answer:
    if (size := len(request.text.encode())) > MAX_QUERY_BYTES:
        raise BadInputError(f"the query has {size:,} bytes and the limit is {MAX_QUERY_BYTES:,}; send its first part")
    message_vaults = context.project.message_vaults()
    file_vaults = [name for name in request.vaults if name not in message_vaults]
    scope = scope_of(context, request.model_copy(update={"vaults": file_vaults}) if request.vaults else request)
    query = CodeQuery(read_question(request.text), scope, request.round, Hints(request.in_play))
    frame = Frame(request.round, min(request.budget, MAX_REPLY_BYTES) - request.reserve, request.format)
    code, notes, roots = Findings(_NO_MESSAGE), [], {}
    if file_vaults or not request.vaults:
        state = context.refresh(sweep=request.sweep, early=True)
        if HISTORY in message_vaults and not request.vaults and query.question.kind in ("change", "report"):
            tier, update = int(strictest_shown(request.private)), partial(_update_history, context)
            vault, patience = state.members[0].vault, context.patience if patient else 0
            credits, notes = context.project.history.hint(vault, query.question, tier, update, patience)
            query = query._replace(hints=Hints(request.in_play, credits))
        code, state_of_index = _checked_findings(context, request, query, state)
        notes = state_of_index + notes
        roots = {member.name: member.vault.root for member in state.members}
    offers = _offers(context, request, query, code, frame, message_vaults if patient else [])
    reply = compose(code, offers, notes, frame)
    files = [f"{roots[pointer.vault]}/{pointer.path}" for pointer in reply.pointers if pointer.vault in roots]
    context.project.usage.add(reply.size(request.format), files)
    return reply


def _offers(
    context: RequestContext, request: QueryRequest, query: CodeQuery, code: Findings, frame: Frame, vaults: list[str]
) -> list[Offer]:
    """What the other kinds of text have for the question. `vaults` are those of messages.

    Each kind is imported only if it may have something.
    """
    offers = []
    if (not request.vaults or MEMORY in request.vaults) and context.project.may_have_memories():
        from .memories import offer_memories

        offers.append(offer_memories(context, query, code, frame, request.conversation))
        if vaults and not (request.vaults or request.paths):  # a hook has no `vaults`, and tells of past work itself
            from ..learning import offer_work

            offers.append(offer_work(context, query.question, code, request.conversation))
    is_answered = not code.doubt or any(offer.settles for offer in offers)
    asks = Asks.THE_PAST if request.vaults else what_is_asked(request.text)
    if request.vaults:
        vaults = [name for name in vaults if name in request.vaults]
    elif asks is not Asks.OTHER or not is_answered:
        wanted = {HISTORY: asks is not Asks.OTHER, CONVERSATIONS: _has_conversations(context)}
        vaults = [name for name in vaults if wanted[name]]
    else:
        vaults = []
    if vaults:
        from .message_indexes import offer_messages

        alone = set(vaults) == set(request.vaults)
        offers.append(offer_messages(context, query, vaults, asks, alone=alone, is_answered=is_answered))
    return offers


def _checked_findings(
    context: RequestContext, request: QueryRequest, query: CodeQuery, state: IndexState
) -> tuple[Findings, list[str]]:
    """Searches the files, and again if any that an answer may draw on has changed. Also returns notes on the index."""
    project, gate = context.project, SealGate(context, state.members)
    changing: set[tuple[str, str]] = set()
    for tries in range(1, _MOST_TRIES + 1):
        with project.searching(state.members) as searcher:
            notes = gate.notes + state_notes(searcher.corpus, query.scope, state)
            scope = replace(query.scope, without=changing | gate.withheld) if tries > 1 else query.scope
            code = find_code(searcher, query._replace(scope=scope))
            if code.doubt or len(code.hits) <= (query.round - 1) * MAX_POINTERS:
                code.gaps = miss_notes(context, searcher.corpus, scope, with_busy=True)
        files = code.files
        if gate.withholds(files):
            continue
        if tries == 1 and code.doubt and context.pool.resident and _indexed_more(context, request.text.strip(), code):
            continue
        if not (outdated := project.outdated(state.members, files)):
            for pointer in (hit.pointer for hit in code.hits):
                pointer.flags += gate.flags(pointer.vault, pointer.path)
            if changing:
                notes.append(f"{counted(len(changing), 'file')} left out while being written")
            return code, notes
        if tries == _TRIES_BEFORE_SWEEP:
            state = context.refresh(thorough=True)
        if tries >= _TRIES_BEFORE_LEAVING_OUT:
            changing |= outdated
        elif tries > 1:
            changing |= outdated & project.held_back()
    raise RefusedError("the files change faster than they can be indexed; ask again when they are at rest")


def _indexed_more(context: RequestContext, text: str, missed: Findings) -> bool:
    """After a miss, looks where the daemon can be behind the disk. Says whether that changed the index.

    Every file is looked at only if nothing was found, or not the name that was asked for: other misses are too common.
    """
    held = context.project.held_back()
    indexed_more = bool(held) and held != index_busy_files(context, lambda present: text in present)
    if not missed.hits or is_name(text):
        indexed_more |= context.project.index_unreported_edits()
    return indexed_more


def _update_history(context: RequestContext, seconds: float) -> Coverage:
    from .message_indexes import with_index  # a query that finds the index in step does not pay for the import

    patient = RequestContext(context.project, context.pool, None)
    return with_index(patient, HISTORY, seconds, lambda _, coverage: coverage)


def _has_conversations(context: RequestContext) -> bool:
    """A choice that cannot be read counts, so that the answer says what is wrong with it."""
    try:
        return is_attached(context.pool.home, context.project.root)
    except (RefusedError, OSError):
        return True
