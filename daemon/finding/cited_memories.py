"""Brings the memories that cite some code to whatever shows that code: `read`, `refs`, `fold` and the hooks."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from ...layers.answers.pointers import CitedMemory, memory_lines
from ...layers.answers.read import Passage
from ...layers.answers.refs_reply import RefsReply
from ...layers.memory.at_code import WHOLE_FILE, Lines, notes_at
from ...layers.memory.records import VAULT
from ...layers.memory.reminders import REMINDER_BYTES, reminders
from ...layers.memory.store import MemoryStore
from ...layers.reply import Format
from ...layers.text.tokens import count_tokens
from ...vaults.errors import RefusedError
from ..checkers import citation_checker_for
from ..context import RequestContext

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
    citation_checker = citation_checker_for(context)
    found = notes_at(store, citation_checker, [Lines(*place) for place in places])
    return reminders(store, citation_checker, [each for each in found if each.note.id not in shown], budget, form)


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


def _readable_store(context: RequestContext) -> MemoryStore | None:
    """None if there are no memories, or they cannot be read: the code is shown all the same, and `status` says why."""
    try:
        return context.project.memories.synced()
    except (RefusedError, OSError):
        return None
