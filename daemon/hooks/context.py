"""What an agent is told, and what is noted, when a hook sees a prompt or a tool call."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, suppress

from ...layers.answers.pointers import Answer
from ...layers.conversations.salience import Salience, failure_in, is_decision, prompt_is_driver, weigh
from ...layers.conversations.store import LiveConversation
from ...layers.perimeter.admission import Admitted
from ...layers.shell import files_shown_whole
from ...layers.text.escapes import one_line
from ...layers.tiers import is_shown
from ...vaults.errors import RidgelineError
from ..context import RequestContext
from ..file_views import FoldRequest, fold_path
from ..requests import QueryRequest
from ..search import answer_query, spans_of, warm_index
from .capture import observe
from .event import HookEvent

_LEAD = "Ridgeline's index has these lines for the prompt (quoted from the project):"
_LONG_FILE_LINES = 300
_OFFER_TOKENS = 300
_COMMAND_CHARS = 120
_MAX_SHOWN_FILES = 20
_WEIGHTS = {"edit": 1.0, "read": 0.5, "shell": 0.5}
_COMMON_AT, _COMMON_RARITY = 1000, 0.25
"""Counting a term's chunks any further would take too long."""


def context_for(context: RequestContext, event: HookEvent) -> str:
    """The pointers, ridge or drift notice to add to the agent's context; empty if there is none."""
    if not context.project.is_indexed():
        return ""
    if event.kind == "prompt":
        return _on_prompt(context, event)
    if event.tool == "shell" and (shown := files_shown_whole(event.command)):
        event = event.model_copy(update={"paths": shown[:_MAX_SHOWN_FILES]})
    paths = list(_visible_paths(context, event))
    if event.kind == "after" and event.tool in _WEIGHTS:
        _note_tool_call(context, event, paths)
    return _offer_ridge(context, event, paths) if event.whole else _drift_notice(context, event, paths)


def wake(context: RequestContext) -> None:
    """Loads an index that exists. Only the daemon would keep it."""
    if context.pool.resident and context.project.is_indexed():
        warm_index(RequestContext(context.project, context.pool, None))


def _conversation(context: RequestContext, event: HookEvent) -> AbstractContextManager[LiveConversation]:
    return context.project.conversations.using(event.conversation or "", event.actor)


def _weigh_text(context: RequestContext, live: LiveConversation, text: str, *, failed: bool = False) -> Salience:
    with closing(context.pool.vault(context.project.root).reader()) as reader:
        scale = math.log(reader.chunk_count_bound() + 2)

        def rarity(term: str) -> float:
            count = reader.count_chunks_with(term, _COMMON_AT)
            if count == 0:
                return 0.0
            return _COMMON_RARITY if count == _COMMON_AT else 1 - math.log(count) / scale

        signals = weigh(text, rarity, live.count_seen, failed=failed)
    live.mark_seen(signals.terms)
    return signals


def _on_prompt(context: RequestContext, event: HookEvent) -> str:
    if event.text.startswith("/") and " " not in event.text.strip():  # a command to the client
        return ""
    with _conversation(context, event) as live:
        if not prompt_is_driver(_weigh_text(context, live, event.text)):
            return ""
    pointers = _new_pointers(context, event)
    if is_decision(event.text) and not event.text.rstrip().endswith("?"):
        _observe(context, event, event.text)
    return pointers


def _observe(context: RequestContext, event: HookEvent, text: str) -> None:
    context.project.background.run(observe, context, text, event.actor, event.conversation)


def _new_pointers(context: RequestContext, event: HookEvent) -> str:
    """The prompt's pointers, without those that the conversation has had."""
    with _conversation(context, event) as live:
        fields = {"root": str(context.project.root), "format": "text", "in_play": list(live.saved.in_play)}
        fields["conversation"] = event.conversation
        found = answer_query(
            context, QueryRequest.model_validate({**fields, "text": event.text, "reserve": len(_LEAD) + 1})
        )
        fresh = [
            pointer
            for pointer, span in zip(found.pointers, spans_of(found), strict=True)
            if not live.saved.was_served(*span) and "injection" not in pointer.flags
        ]
        if found.status != "ok" or not fresh or time.monotonic() > event.deadline:
            return ""
        given = Answer(status="ok", pointers=fresh, notes=[])
        live.saved.serve(spans_of(given))
        return f"{_LEAD}\n{given.as_text()}"


def _note_tool_call(context: RequestContext, event: HookEvent, paths: list[str]) -> None:
    """Puts the call's files in play, and remembers a failure that stands out."""
    if event.paths and not paths:  # outside the project, or private
        return
    with _conversation(context, event) as live:
        text = "\n".join([*paths, event.command, event.text])
        signals = _weigh_text(context, live, text, failed=event.failed or bool(event.exit_code))
        driver = context.project.conversations.gate.is_driver(signals)
        weight = _WEIGHTS[str(event.tool)]
        live.saved.touch(paths, 2 * weight if driver else weight)
    if driver and event.command and (failure := failure_in(event.text, failed=bool(event.exit_code))):
        _observe(context, event, f"`{event.command[:_COMMAND_CHARS]}` failed: {failure}")


def _drift_notice(context: RequestContext, event: HookEvent, paths: list[str]) -> str:
    if event.kind != "after" or event.failed:
        return ""
    with _conversation(context, event) as live:
        if event.tool == "plan":
            live.drift.plan(event.steps)
        elif event.tool == "edit":
            return live.drift.edited(paths) or ""
    return ""


def _offer_ridge(context: RequestContext, event: HookEvent, paths: list[str]) -> str:
    """The ridge of the first long file that this conversation has not been offered."""
    with _conversation(context, event) as live:
        for path in paths:
            if path in live.saved.offered or (lines := _count_lines(context, path)) < _LONG_FILE_LINES:
                continue
            with suppress(RidgelineError):
                request = FoldRequest.model_construct(root=context.project.root, path=path, tokens=_OFFER_TOKENS)
                folded = fold_path(context, request)
                if time.monotonic() > event.deadline:
                    break
                live.saved.offered.append(path)
                if folded.symbols:
                    part = min(folded.symbols, key=lambda each: each.end - each.start > _LONG_FILE_LINES // 3)
                    return (
                        f"{one_line(path)} has {lines:,} lines. Ridgeline's read returns one part of it, such as "
                        f"{one_line(f'{path}#{part.qualified}')}. Its ridge:\n{folded.text}"
                    )
    return ""


def _count_lines(context: RequestContext, path: str) -> int:
    try:
        return (context.project.root / path).read_bytes().count(b"\n")
    except OSError:
        return 0


def _visible_paths(context: RequestContext, event: HookEvent) -> Iterator[str]:
    """The event's files that an agent may be shown, relative to the root."""
    root = context.project.root
    perimeter = context.pool.vault(root).perimeter
    for written in event.paths:
        if "\0" not in written:
            verdict = perimeter.admit(os.path.relpath(os.path.realpath((event.cwd or root) / written), root))
            if isinstance(verdict, Admitted) and is_shown(perimeter.tier_by_name(verdict.path)):
                yield verdict.path
