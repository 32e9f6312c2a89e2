"""Where memories enter `query` and `read`."""

from ..layers.answers.pointers import Answer, Pointer
from ..layers.answers.query import AnswerRequest, answer
from ..layers.answers.read import Passage
from ..layers.memory import recall
from ..layers.memory.present import check_notes
from ..layers.memory.records import VAULT
from ..layers.memory.store import MemoryStore
from ..layers.perimeter.globs import compile_globs
from ..layers.retrieval.ranking import Searcher
from ..layers.worktree import thread_of
from ..vaults.errors import RefusedError
from ..vaults.limits import MAX_POINTERS
from .checkers import citation_checker_for
from .context import RequestContext

_WEAK = "weak match, probably not remembered; `memory list` shows everything"


def with_memories(
    context: RequestContext, asking: AnswerRequest, conversation: str | None, notes: list[str], reply: Answer
) -> Answer:
    """`reply` is the code's answer, and `notes` are on the state of the index."""
    try:
        store = context.project.memories.synced()
    except (RefusedError, OSError) as error:  # asking works in every mode
        reply.notes.append(f"memories were not searched: {error}")
        recall.compose(reply, list(reply.pointers), [], {}, asking.budget, asking.form)
        return reply
    if store is None or not asking.question.title:
        return reply
    with context.project.searching() as searcher:
        opening = reply if asking.round == 1 else answer(searcher, asking._replace(round=1), notes)[0]
        weights = _weights(searcher, asking)
        share = max((_share(searcher, weights, pointer) for pointer in opening.pointers), default=0.0)
    code = recall.CodeAnswer(opening.pointers, share, opening.status == "ok")
    scope = asking.scope
    matches = compile_globs(scope.paths) if scope.paths else None
    wanted = recall.RecallQuery(
        weights,
        thread_of(context.project.root),
        conversation,
        scope.dreams,
        alone=set(scope.vaults) == {VAULT},
        within=lambda note: matches is None or any(matches(each.path) for each in note.cites),
    )
    return _merged(context, store, asking, wanted, code, notes, reply)


def read_memory(context: RequestContext, written: str) -> Passage:
    store = context.project.memories.current()
    return check_notes(store, citation_checker_for(context), [store.named(written)])[0].passage()


def _merged(
    context: RequestContext,
    store: MemoryStore,
    asking: AnswerRequest,
    wanted: recall.RecallQuery,
    code: recall.CodeAnswer,
    notes: list[str],
    reply: Answer,
) -> Answer:
    citation_checker = citation_checker_for(context, swept=True)
    found = recall.candidates(store, wanted, code.pointers, citation_checker)
    places = recall.arrange(store, wanted, found, code)
    leading = places.leading
    order = recall.interleave(places, code.pointers + reply.pointers * (asking.round > 1))
    chosen = order[(asking.round - 1) * MAX_POINTERS : asking.round * MAX_POINTERS]
    if not chosen or chosen == reply.pointers:
        return reply
    shown = recall.shown_among(store, citation_checker, chosen)
    if leading and not code.sure:  # the memory is the answer, so doubtful code gets only its coordinates
        chosen = [recall.bare(each) if isinstance(each, Pointer) else each for each in chosen]
    if leading or not reply.pointers:
        sure = code.sure or max(each.share for each in found) >= (0.5 if wanted.alone else recall.ANSWERS)
        reply.status = "ok" if sure else "weak"
        reply.notes = [note for note in reply.notes if note in notes or note.startswith("[")] + [_WEAK] * (not sure)
    recall.compose(reply, chosen, shown, wanted.weights, asking.budget, asking.form)
    return reply


def _weights(searcher: Searcher, asking: AnswerRequest) -> dict[str, float]:
    idfs = {term: searcher.lexicon.idf(term) for term in asking.question.title}
    telling = sorted(idfs, key=lambda term: (-idfs[term], term))[: recall.MOST_TERMS]
    total = sum(idfs[term] for term in telling)
    return {term: idfs[term] / total for term in telling}


def _share(searcher: Searcher, weights: dict[str, float], pointer: Pointer) -> float:
    corpus = searcher.corpus
    file = next((source.files.get(pointer.path) for source in corpus.sources if source.name == pointer.vault), None)
    if file is None:  # it went since the answer was made
        return 0.0
    chunks = slice(file.first, file.first + file.stored.chunks)
    low = file.first + int(corpus.end[chunks].searchsorted(pointer.start))
    high = file.first + int(corpus.start[chunks].searchsorted(pointer.end, "right"))
    spans = {term: searcher.lexicon.postings(term).positions.searchsorted((low, high)) for term in weights}
    return round(sum(weights[term] for term, (first, last) in spans.items() if first < last), 6)
