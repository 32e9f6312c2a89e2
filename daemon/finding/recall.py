"""Brings memories into the replies of `query` and `read`."""

from functools import partial

from ...layers.answers.compose import Frame
from ...layers.answers.offers import Offer
from ...layers.answers.query import CodeQuery, Findings
from ...layers.answers.read import Passage
from ...layers.memory.present import check_notes
from ...layers.memory.recall import MOST_TERMS, CodeAnswer, RecallQuery, recall
from ...layers.memory.records import VAULT
from ...layers.memory.reminders import add_to_pointers
from ...layers.worktree import current_branch
from ...vaults.errors import RefusedError
from ...vaults.limits import MAX_POINTERS
from ..checkers import citation_checker_for
from ..context import RequestContext


def offer_memories(
    context: RequestContext, query: CodeQuery, code: Findings, frame: Frame, conversation: str | None
) -> Offer:
    """The memories that fit a question, and those that cite the code of its answer."""
    memories, scope = context.project.memories, query.scope
    try:
        store = memories.synced()
    except (RefusedError, OSError) as error:  # asking works in every mode
        return Offer(notes=[f"memories were not searched: {error}"])
    alone = set(scope.vaults) == {VAULT}
    notes = memories.store.shared_files.warnings(2) if alone else []
    notes += memories.problems
    if store is None or not query.question.title:
        return Offer(notes=notes)
    weights = code.rarest_terms(query.question, MOST_TERMS)
    in_paths = scope.path_filter()
    asked = RecallQuery(
        weights,
        current_branch(context.project.root),
        conversation,
        scope.dreams,
        alone,
        within=lambda note: in_paths is None or any(in_paths(each.path) for each in note.cites),
    )
    first_round = CodeAnswer([hit.pointer for hit in code.hits[:MAX_POINTERS]], code.share_of(weights), not code.doubt)
    checker = citation_checker_for(context, is_query=True)
    add_cited = partial(add_to_pointers, store, checker, frame.budget, frame.form)
    return Offer(recall(store, checker, asked, first_round), notes, add_cited)


def read_memory(context: RequestContext, written: str) -> Passage:
    """The memory that `written` names, with its citations checked against the disk."""
    store = context.project.memories.current()
    return check_notes(store, citation_checker_for(context), [store.named(written)])[0].passage()
