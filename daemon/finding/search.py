"""Searches a project's index for `query`, `refs` and the hooks, and makes sure that what it finds is not stale."""

from dataclasses import replace
from functools import partial

from ...layers.answers.definitions import is_name
from ...layers.answers.pointers import Answer
from ...layers.answers.query import AnswerRequest, answer
from ...layers.reply import located
from ...layers.retrieval.corpus import Corpus
from ...layers.retrieval.question import read_question
from ...layers.retrieval.scope import Scope
from ...layers.text.phrases import counted
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.limits import MAX_QUERY_BYTES, MAX_REPLY_BYTES
from ...vaults.roots import top_level
from ...vaults.switches import conversation_is_off
from ..context import RequestContext
from ..project import MEMORY, IndexState
from ..requests import QueryRequest, SearchRequest
from .gaps import index_busy_files, miss_notes
from .seal_gate import SealGate

_TRIES_BEFORE_SWEEP = 2
_TRIES_BEFORE_LEAVING_OUT = 4
_MOST_TRIES = 12
_PARTIAL = "the index is partial: it is still being built; ask again shortly"


def answer_query(context: RequestContext, request: QueryRequest, with_history: bool = False) -> Answer:
    """Answers a query. With `follow`, the actor's latest conversation steers it and learns what was served.

    `with_history` lets past commits steer a query that describes a change.
    """
    conversations = context.project.conversations
    name = conversations.latest(request.actor) if request.follow else None
    if not name:
        return _checked_answer(context, request, with_history)
    with conversations.using(name, request.actor) as live:
        in_play = [] if conversation_is_off(context.pool.home, name) else list(live.saved.in_play)
    steered = request.model_copy(update={"in_play": in_play, "conversation": name})
    reply = _checked_answer(context, steered, with_history)
    with conversations.using(name, request.actor) as live:
        live.saved.serve(spans_of(reply))
    return reply


def warm_index(context: RequestContext) -> int:
    """Brings the index up to date and loads it. Returns how many chunks it has."""
    context.refresh()
    with context.project.searching() as searcher:
        return searcher.corpus.count


def spans_of(reply: Answer) -> list[tuple[str, int, int]]:
    """The path, first line and last line of each pointer."""
    return [(located(pointer.vault, pointer.path), pointer.start, pointer.end) for pointer in reply.pointers]


def scope_of(context: RequestContext, request: SearchRequest) -> Scope:
    """The files that a request wants searched. An absolute path in the project becomes a glob from its root."""
    if request.vaults:
        context.project.members(request.vaults)  # raises for an unknown vault
    root = f"{context.project.root}/"
    paths = [f"/{path.removeprefix(root)}" if path.startswith(root) else path for path in request.paths]
    return Scope(request.vaults, paths, request.dreams, request.private)


def index_notes(state: IndexState) -> list[str]:
    """The state of a project's indexes in words."""
    notes = [f"the vault {name} was not searched: its folder is gone" for name in state.missing_vaults]
    if state.partial:
        notes.append(_PARTIAL)
    return notes


def state_notes(corpus: Corpus, scope: Scope, state: IndexState) -> list[str]:
    """What the asker should know about the index, led by the likeliest reason for a poor answer."""
    notes = index_notes(state)
    if not state.partial:
        if not all(source.complete for source in corpus.sources):
            return [_PARTIAL, *notes]
        if not corpus.count:
            return ["no file is indexed; status says what was skipped and why", *notes]
    if scope.paths and not scope.with_dreams().files(corpus).any():
        return ["no indexed file matches --path", *notes]
    if not scope.dreams and any(source.dream and source.name in scope.vaults for source in corpus.sources):
        return ["that vault holds dreams; add --dreams", *notes]
    return notes


def _checked_answer(context: RequestContext, request: QueryRequest, with_history: bool) -> Answer:
    """Answers, checks the files of the answer against the disk, and answers again if any had changed."""
    if (size := len(request.text.encode())) > MAX_QUERY_BYTES:
        raise BadInputError(f"the query has {size:,} bytes and the limit is {MAX_QUERY_BYTES:,}; send its first part")
    project = context.project
    budget = min(request.budget, MAX_REPLY_BYTES) - request.reserve
    scope = scope_of(context, request)
    gate = SealGate(context)
    question = read_question(request.text)
    query = AnswerRequest(question, scope, request.round, budget, request.format, request.in_play, gate.flags)
    index_state = context.refresh(sweep=request.sweep)
    if with_history and question.kind in ("change", "report") and top_level(project.root):
        from .past_changes import past_changes  # other queries do not pay for the import

        query = query._replace(past_changes=past_changes(context, question, request.private))
    changing: set[tuple[str, str]] = set()
    for tries in range(1, _MOST_TRIES + 1):
        with project.searching() as searcher:
            notes = gate.notes + state_notes(searcher.corpus, scope, index_state)
            if changing:
                notes.append(f"{counted(len(changing), 'file')} left out while being written")
            narrowed = replace(scope, without=changing | gate.withheld)
            gaps = partial(miss_notes, context, searcher.corpus, narrowed)
            reply, used_files = answer(searcher, query._replace(scope=narrowed, miss_notes=gaps), notes)
        if gate.withholds(used_files):
            continue
        if tries == 1 and context.pool.resident and _indexed_more_after_miss(context, request.text.strip(), reply):
            continue
        outdated = project.outdated(used_files)
        if not outdated:
            if _may_have_memories(context, request):
                from .recall import with_memories  # a project without a journal does not pay for the import

                reply = with_memories(context, query._replace(scope=narrowed), request.conversation, notes, reply)
            _record_usage(context, request, reply)
            return reply
        if tries == _TRIES_BEFORE_SWEEP:
            index_state = context.refresh(thorough=True)
        if tries >= _TRIES_BEFORE_LEAVING_OUT:
            changing |= outdated
        elif tries > 1:
            changing |= outdated & project.held_back()
    raise RefusedError("the files change faster than they can be indexed; ask again when they are at rest")


def _is_clear_miss(text: str, reply: Answer) -> bool:
    """Whether nothing was found, or not the name that was asked for. Other weak answers are too common to act on."""
    return reply.status == "none" or (reply.status != "ok" and is_name(text))


def _indexed_more_after_miss(context: RequestContext, text: str, reply: Answer) -> bool:
    """After a miss, looks where the daemon can be behind the disk. Says whether that changed the index."""
    if reply.status == "ok":
        return False
    held = context.project.held_back()
    indexed_more = bool(held) and held != index_busy_files(context, lambda present: text in present)
    if _is_clear_miss(text, reply):
        indexed_more |= context.project.index_unreported_edits()
    return indexed_more


def _may_have_memories(context: RequestContext, request: QueryRequest) -> bool:
    if request.vaults and MEMORY not in request.vaults:
        return False
    return context.project.may_have_memories()


def _record_usage(context: RequestContext, request: QueryRequest, reply: Answer) -> None:
    roots = {member.name: member.vault.root for member in context.project.members()}
    files = [roots[pointer.vault] / pointer.path for pointer in reply.pointers if pointer.vault in roots]
    context.project.usage.add(reply.size(request.format), files)
