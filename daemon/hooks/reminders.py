"""Adds the memories that cite the lines which a tool call reads or changes, each once in a conversation."""

import time
from contextlib import suppress

from ...layers.conversations.store import LiveConversation
from ...layers.learning.telling import in_instructions
from ...vaults.errors import RidgelineError
from ..checkers import visible_files_of
from ..context import RequestContext
from ..finding.cited_memories import reminder_at
from .event import HookEvent
from .files import TouchedFile

_MAX_CALLS_AHEAD = 50


def reminder_for(context: RequestContext, event: HookEvent, live: LiveConversation, files: list[TouchedFile]) -> str:
    """The memories to add now. A call brings them once, though it has two events.

    They are looked up before the call, while an edit's old lines are still there, and are held until its end for a
    client that takes no context sooner. If that was missed, they are looked up afterwards.
    """
    spans = [(file.path, first, last) for file in files for first, last in file.spans]
    call = event.call or str(hash(repr((event.subagent, event.paths, event.command, event.first_line, event.edit))))
    shown = live.saved.memories.get(event.subagent, [])
    ahead = live.memories_ahead.pop(call, None)
    if event.kind == "after" and ahead and set(shown).isdisjoint(ahead[1]):
        text, ids = ahead
    elif spans:
        text, ids = reminder_at(context, spans, [*shown, *_known_already(context, event, files)])
    else:
        return ""
    if not event.takes_context:
        _hold(live, call, text, ids)
        return ""
    if time.monotonic() > event.deadline:
        return ""
    if event.kind == "before":
        _hold(live, call, "", [])
    if ids:
        live.saved.memories[event.subagent] = [*shown, *ids]
    return text


def _known_already(context: RequestContext, event: HookEvent, files: list[TouchedFile]) -> list[str]:
    """The memories of these files that the agent has from its instruction files."""
    with suppress(RidgelineError, OSError):  # such as a broken journal, which `status` reports
        if store := context.project.may_have_memories() and context.project.memories.synced():
            visible = visible_files_of(context, context.project.root)
            return in_instructions(store, visible, event.actor, [file.path for file in files])
    return []


def _hold(live: LiveConversation, call: str, text: str, ids: list[str]) -> None:
    """Keeps what the call's end should add. A call that is refused has no end, so the oldest are dropped."""
    live.memories_ahead[call] = text, ids
    if len(live.memories_ahead) > _MAX_CALLS_AHEAD:
        del live.memories_ahead[next(iter(live.memories_ahead))]
