"""The channels that search the index: `query` and `refs`."""

from contextlib import suppress
from dataclasses import replace

from ...layers.answers.answering import Asking, answer
from ...layers.answers.pointers import Answer
from ...layers.answers.references import References, find_references, within_budget
from ...layers.answers.reply import Reply, counted, located
from ...layers.conversations import Conversations
from ...layers.retrieval.corpus import Corpus
from ...layers.retrieval.question import read_question
from ...layers.retrieval.scope import Scope
from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.journal import Journal
from ...vaults.limits import MAX_QUERY_BYTES, MAX_REPLY_BYTES
from ...vaults.served import Served
from ...vaults.switches import conversation_is_off
from ..call import Call
from ..project import MEMORY, PARTIAL
from ..requests import QueryRequest, RefsRequest, Searching, WarmRequest
from .withholding import SealGate

_TRIES_BEFORE_SWEEP = 2
_TRIES_BEFORE_LEAVING_OUT = 4
_MOST_TRIES = 12


class Warmed(Reply):
    terms: int

    def as_text(self) -> str:
        return f"{counted(self.terms, 'common term')} in memory"


def query(call: Call, request: QueryRequest) -> Answer:
    conversations = call.project.kept(Conversations)
    if not (request.follow and (name := conversations.latest(request.actor))):
        return _checked_answer(call, request)
    with conversations.using(name, request.actor) as live:
        in_play = [] if conversation_is_off(call.shelf.home, name) else list(live.kept.in_play)
    reply = _checked_answer(call, request.model_copy(update={"in_play": in_play, "conversation": name}))
    with conversations.using(name, request.actor) as live:
        live.kept.serve(spans_of(reply))
    return reply


def spans_of(reply: Answer) -> list[tuple[str, int, int]]:
    return [(located(each.vault, each.path), each.start, each.end) for each in reply.pointers]


def _checked_answer(call: Call, request: QueryRequest) -> Answer:
    """Answers, checks the files of the answer against the disk, and answers again if any had changed."""
    if (size := len(request.text.encode())) > MAX_QUERY_BYTES:
        raise BadInputError(f"the query has {size:,} bytes and the limit is {MAX_QUERY_BYTES:,}; send its first part")
    project = call.project
    budget = min(request.budget, MAX_REPLY_BYTES) - request.reserve
    scope = _scope(call, request)
    gate = SealGate(call)
    question = read_question(request.text)
    asking = Asking(question, scope, request.round, budget, request.format, request.in_play, gate.flags)
    notes = call.catch_up(sweep=request.sweep)
    changing: set[tuple[str, str]] = set()
    for tries in range(1, _MOST_TRIES + 1):
        left_out = [f"{counted(len(changing), 'file')} left out while being written"] * bool(changing)
        with project.searching() as searcher:
            state = gate.notes + _state_notes(searcher.corpus, scope, notes) + left_out
            narrowed = replace(scope, without=changing | gate.withheld)
            reply, used = answer(searcher, asking._replace(scope=narrowed), state)
        if gate.withholds(used):
            continue
        if not (outdated := project.outdated(used)):
            reply = _with_memories(call, request, asking, state + left_out, reply)
            roots = {member.name: member.vault.root for member in project.members()}
            files = [roots[each.vault] / each.path for each in reply.pointers if each.vault in roots]
            project.kept(Served).add(reply.size(request.format), files)
            return reply
        if tries == _TRIES_BEFORE_SWEEP:
            notes = call.catch_up(thorough=True)
        if tries >= _TRIES_BEFORE_LEAVING_OUT:
            changing |= outdated
    raise RefusedError("the files change faster than they can be indexed; ask again when they are at rest")


def _with_memories(call: Call, request: QueryRequest, asking: Asking, notes: list[str], reply: Answer) -> Answer:
    """A project without a journal does not even pay for the import."""
    if request.vaults and MEMORY not in request.vaults:
        return reply
    with suppress(RidgelineError, OSError):  # the answer will have a note on it
        if call.project.kept(Journal).folder is None:
            return reply
    from ..memory.recalling import with_memories

    return with_memories(call, asking, request.conversation, notes, reply)


def refs(call: Call, request: RefsRequest) -> References:
    """Always sweeps: a list that is taken for complete must not miss a file that changed a moment ago."""
    scope, gate = _scope(call, request), SealGate(call)
    budget = None if request.all else MAX_REPLY_BYTES
    notes = call.catch_up(thorough=True)
    with call.project.searching() as searcher:
        narrowed = gate.narrowed(scope, searcher.corpus)
        found = find_references(searcher.corpus, searcher.graph, narrowed, request.name, request.literal, budget)
        found.notes[:0] = gate.notes + _state_notes(searcher.corpus, scope, notes)
    return found if budget is None else within_budget(found, budget, request.format)


def warm(call: Call, request: WarmRequest) -> Warmed:
    call.catch_up()
    return Warmed(terms=call.project.warm())


def _scope(call: Call, request: Searching) -> Scope:
    if request.vaults:
        call.project.members(request.vaults)
    root = f"{call.project.root}/"
    paths = [f"/{path.removeprefix(root)}" if path.startswith(root) else path for path in request.paths]
    return Scope(request.vaults, paths, request.dreams, request.private)


def _state_notes(corpus: Corpus, scope: Scope, notes: list[str]) -> list[str]:
    if PARTIAL not in notes and not all(source.complete for source in corpus.sources):
        return [PARTIAL, *notes]
    if not corpus.count and PARTIAL not in notes:
        return ["no file is indexed; status says what was skipped and why", *notes]
    if scope.paths and not Scope(scope.vaults, scope.paths, True, scope.private).files(corpus).any():
        return ["no indexed file matches --path", *notes]
    if not scope.dreams and any(source.dream and source.name in scope.vaults for source in corpus.sources):
        return ["that vault holds dreams; add --dreams", *notes]
    return notes
