"""Brings memories into the replies of `query` and `read`."""

from functools import partial

from ...layers.answers.pointers import Answer, Pointer
from ...layers.answers.query import AnswerRequest, answer, injection_notes
from ...layers.answers.read import Passage
from ...layers.memory import recall
from ...layers.memory.at_code import Lines, notes_at
from ...layers.memory.present import check_notes
from ...layers.memory.records import VAULT
from ...layers.memory.reminders import add_to_pointers
from ...layers.memory.store import MemoryStore
from ...layers.perimeter.globs import compile_globs
from ...layers.retrieval.ranking import Searcher
from ...layers.worktree import current_branch
from ...vaults.errors import RefusedError
from ...vaults.limits import MAX_POINTERS
from ..checkers import citation_checker_for
from ..context import RequestContext

_WEAK = "weak match, probably not remembered; `memory list` shows everything"


def with_memories(
    context: RequestContext, request: AnswerRequest, conversation: str | None, notes: list[str], reply: Answer
) -> Answer:
    """Adds fitting memories to `reply`, the answer from the code. `notes` are on the state of the index."""
    try:
        store = context.project.memories.synced()
    except (RefusedError, OSError) as error:  # asking works in every mode
        reply.notes.append(f"memories were not searched: {error}")
        recall.compose(reply, list(reply.pointers), [], {}, request.budget, request.form)
        return reply
    if set(request.scope.vaults) == {VAULT} and (skipped := context.project.memories.store.shared_files.warnings(2)):
        notes = notes + skipped
        reply.notes += skipped
        recall.compose(reply, list(reply.pointers), [], {}, request.budget, request.form)
    if store is None or not request.question.title:
        return reply
    with context.project.searching() as searcher:
        first_round = reply if request.round == 1 else answer(searcher, request._replace(round=1), notes)[0]
        weights = _term_weights(searcher, request)
        share = max((_share_in_pointer(searcher, weights, pointer) for pointer in first_round.pointers), default=0.0)
    code = recall.CodeAnswer(first_round.pointers, share, first_round.status == "ok")
    scope = request.scope
    matches = compile_globs(scope.paths) if scope.paths else None
    query = recall.RecallQuery(
        weights,
        current_branch(context.project.root),
        conversation,
        scope.dreams,
        alone=set(scope.vaults) == {VAULT},
        within=lambda note: matches is None or any(matches(each.path) for each in note.cites),
    )
    return _merge(context, store, request, query, code, notes, reply)


def read_memory(context: RequestContext, written: str) -> Passage:
    """The memory that `written` names, with its citations checked against the disk."""
    store = context.project.memories.current()
    return check_notes(store, citation_checker_for(context), [store.named(written)])[0].passage()


def _merge(
    context: RequestContext,
    store: MemoryStore,
    request: AnswerRequest,
    query: recall.RecallQuery,
    code: recall.CodeAnswer,
    notes: list[str],
    reply: Answer,
) -> Answer:
    """Rewrites `reply` with this round's share of the memories and the code."""
    citation_checker = citation_checker_for(context, swept=True)
    found = recall.candidates(store, query, code.pointers)
    if code.sure:  # a memory that is shown beside its code needs no pointer of its own
        places = [Lines(each.path, each.start, each.end, each.vault) for each in code.pointers]
        beside_code = {each.note.id for each in notes_at(store, citation_checker, places)}
        found = [each for each in found if each.note.id not in beside_code]
    slots = recall.arrange(store, query, found, code)
    code_pointers = code.pointers if request.round == 1 else code.pointers + reply.pointers
    order = recall.interleave(slots, code_pointers)
    chosen = order[(request.round - 1) * MAX_POINTERS : request.round * MAX_POINTERS]
    places = [Lines(each.path, each.start, each.end, each.vault) for each in chosen if isinstance(each, Pointer)]
    if not chosen or (chosen == reply.pointers and not notes_at(store, citation_checker, places)):
        return reply
    shown = recall.check_chosen_notes(store, citation_checker, chosen)
    if slots.leading and not code.sure:  # the memory is the answer, so doubtful code gets only its coordinates
        chosen = [recall.without_excerpt(each) if isinstance(each, Pointer) else each for each in chosen]
    if slots.leading or not reply.pointers:
        sure = code.sure or recall.is_good_match(query, found)
        reply.status = "ok" if sure else "weak"
        reply.notes = notes + injection_notes(reply.pointers)  # without the advice on the code's match
        if not sure:
            reply.notes.append(_WEAK)
    add_cited = partial(add_to_pointers, store, citation_checker, request.budget, request.form)
    recall.compose(reply, chosen, shown, query.weights, request.budget, request.form, add_cited)
    return reply


def _term_weights(searcher: Searcher, request: AnswerRequest) -> dict[str, float]:
    """The rarest terms of the question's first line, with weights that sum to 1."""
    idfs = {term: searcher.lexicon.idf(term) for term in request.question.title}
    rarest = sorted(idfs, key=lambda term: (-idfs[term], term))[: recall.MOST_TERMS]
    total = sum(idfs[term] for term in rarest)
    return {term: idfs[term] / total for term in rarest}


def _share_in_pointer(searcher: Searcher, weights: dict[str, float], pointer: Pointer) -> float:
    """The summed weight of the terms that a pointer's chunks hold."""
    corpus = searcher.corpus
    file = next((source.files.get(pointer.path) for source in corpus.sources if source.name == pointer.vault), None)
    if file is None:  # it went since the answer was made
        return 0.0
    chunks = slice(file.first, file.first + file.stored.chunks)
    low = file.first + int(corpus.end[chunks].searchsorted(pointer.start))
    high = file.first + int(corpus.start[chunks].searchsorted(pointer.end, "right"))
    spans = {term: searcher.lexicon.postings(term).positions.searchsorted((low, high)) for term in weights}
    return round(sum(weights[term] for term, (first, last) in spans.items() if first < last), 6)
