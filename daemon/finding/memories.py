"""Brings memories to whatever shows code: `query`, `read`, `refs`, `fold` and the hooks."""

from collections.abc import Collection, Iterable
from functools import partial
from typing import NamedTuple

from ...layers.answers.pointers import CitedMemory, Offer, memory_lines
from ...layers.answers.query import CodeQuery, Findings
from ...layers.answers.read import Passage
from ...layers.answers.spend_bytes import Frame
from ...layers.git.worktree import WHOLE_FILE, current_branch
from ...layers.memory.present import Lines, check_notes, notes_at
from ...layers.memory.recall import (
    MOST_TERMS,
    REMINDER_BYTES,
    CodeAnswer,
    RecallQuery,
    add_to_pointers,
    recall,
    reminders,
)
from ...layers.memory.records import VAULT
from ...layers.memory.store import MemoryStore
from ...layers.refs.reply import RefsReply
from ...layers.reply import Format
from ...layers.text.tokens import count_tokens
from ...vaults.errors import RefusedError
from ...vaults.limits import MAX_POINTERS
from ..context import RequestContext, citation_checker_for

_PASSAGE_BYTES = 1500
_MOST_FILES_OF_A_FOLDER = 50


class Reminder(NamedTuple):
    """Memories as a hook adds them to an agent's context."""

    text: str
    ids: list[str]
    """Those whose words are in the text."""


def memories_at(
    context: RequestContext,
    places: Iterable[tuple[str, int, int, str]],
    budget: int,
    form: Format = "text",
    shown: Collection[str] = (),
) -> list[CitedMemory]:
    """The memories that cite these lines, within `budget` bytes and without the ids in `shown`.

    A place is a path, a first and a last line, and a vault.
    """
    store = _readable_store(context)
    if store is None:
        return []
    found = notes_at(store, citation_checker_for(context), [Lines(*place) for place in places])
    return reminders([each for each in found if each.note.id not in shown], budget, form)


def add_to_passages(context: RequestContext, passages: list[Passage]) -> None:
    """Gives each passage of a `read` the memories of its lines. None is shown twice."""
    shown = {each.path for each in passages if each.vault == VAULT}
    for passage in passages:
        place = Lines(passage.path, passage.start, passage.end, passage.vault)
        passage.memories = memories_at(context, [place], _PASSAGE_BYTES, shown=shown) or None
        shown.update(each.id for each in passage.memories or ())


def memories_of_refs(context: RequestContext, reply: RefsReply, form: Format) -> list[CitedMemory] | None:
    """The memories of the lines that `refs` lists."""
    places = [Lines(each.path, each.line, each.line, each.vault) for each in reply.refs]
    return memories_at(context, places, REMINDER_BYTES, form) or None


def fold_with_memories(
    context: RequestContext, vault: str, path: str, tokens: int | None
) -> tuple[list[CitedMemory] | None, int | None]:
    """The memories of the files that a fold shows, and how many of its `tokens` they leave to the fold itself.

    A folder's `path` ends in a slash, and the root's is empty.
    """
    store = _readable_store(context)
    if store is None:
        return None, tokens
    is_folder = not path or path.endswith("/")
    paths = store.cited_under(path, _MOST_FILES_OF_A_FOLDER) if is_folder else [path]
    budget = REMINDER_BYTES if tokens is None else min(tokens, 2 * REMINDER_BYTES)  # about a third of the tokens
    memories = memories_at(context, [Lines(each, *WHOLE_FILE, vault) for each in paths], budget)
    if tokens is not None and memories:
        tokens -= count_tokens("\n".join(memory_lines(memories))) + 1
    return memories or None, tokens


def reminder_at(context: RequestContext, spans: Iterable[tuple[str, int, int]], shown: Collection[str]) -> Reminder:
    """What a hook says of the memories that cite these lines of the project's files, as they are on disk now."""
    memories = memories_at(context, [Lines(*span) for span in spans], REMINDER_BYTES, shown=shown)
    return Reminder("\n".join(memory_lines(memories)), [each.id for each in memories])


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


def _readable_store(context: RequestContext) -> MemoryStore | None:
    """None if there are no memories, or they cannot be read: the code is shown all the same, and `status` says why."""
    try:
        return context.project.memories.synced()
    except (RefusedError, OSError):
        return None
