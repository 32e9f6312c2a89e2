"""Brings the memories that cite some code to whatever shows that code: `read`, `refs`, `fold` and the hooks."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from ..layers.answers.pointers import CitedMemory, memory_lines
from ..layers.memory.at_code import Lines, notes_at
from ..layers.memory.reminders import REMINDER_BYTES, reminders
from ..layers.reply import Format
from ..vaults.errors import RefusedError
from .checkers import citation_checker_for
from .context import RequestContext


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

    A place is a path, a first and a last line, and a vault. Code is shown even where memories cannot be read.
    """
    try:
        store = context.project.memories.synced()
    except (RefusedError, OSError):
        return []
    if store is None:
        return []
    citation_checker = citation_checker_for(context)
    found = notes_at(store, citation_checker, [Lines(*place) for place in places])
    return reminders(store, citation_checker, [each for each in found if each.note.id not in shown], budget, form)


def reminder_at(context: RequestContext, spans: Iterable[tuple[str, int, int]], shown: Collection[str]) -> Reminder:
    """What a hook says of the memories that cite these lines of the project's files, as they are on disk now."""
    memories = memories_at(context, [Lines(*span) for span in spans], REMINDER_BYTES, shown=shown)
    return Reminder("\n".join(memory_lines(memories)), [each.id for each in memories])
