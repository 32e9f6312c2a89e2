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
from ...layers.text.escapes import one_line
from ...layers.tiers import Tier
from ...vaults.errors import RidgelineError
from ..channels.fold import FoldRequest, fold
from ..channels.query import WarmRequest, query, warm
from ..context import RequestContext
from ..requests import QueryRequest
from ..search import spans_of
from .capture import observe
from .event import HookEvent

_LEAD = "Ridgeline's index has these lines for the prompt (quoted from the project):"
_LONG_FILE_LINES = 300
_OFFER_TOKENS = 300
_COMMAND_CHARS = 120
_WEIGHTS = {"edit": 1.0, "read": 0.5, "shell": 0.5}
_COMMON_AT, _COMMON_RARITY = 1000, 0.25
"""Counting a term's chunks any further would take too long."""


def context_for(context: RequestContext, event: HookEvent) -> str:
    """The context to add, if any."""
    if not context.project.is_indexed():
        return ""
    if event.kind == "prompt":
        return _on_prompt(context, event)
    paths = list(_visible(context, event))
    if event.kind == "after" and event.tool in _WEIGHTS:
        _take_note(context, event, paths)
    return _ridge(context, event, paths) if event.whole else _drift(context, event, paths)


def wake(context: RequestContext) -> None:
    """Loads an index that exists. Only the daemon would keep it."""
    if context.pool.resident and context.project.is_indexed():
        warm(
            RequestContext(context.project, context.pool, None), WarmRequest.model_construct(root=context.project.root)
        )


def _conversation(context: RequestContext, event: HookEvent) -> AbstractContextManager[LiveConversation]:
    return context.project.conversations.using(event.conversation or "", event.actor)


def _signals(context: RequestContext, live: LiveConversation, text: str, *, failed: bool = False) -> Salience:
    with closing(context.pool.vault(context.project.root).reader()) as reader:
        scale = math.log(reader.last_chunk() + 2)

        def rarity(term: str) -> float:
            count = reader.count_holding(term, _COMMON_AT)
            return 0.0 if count == 0 else _COMMON_RARITY if count == _COMMON_AT else 1 - math.log(count) / scale

        signals = weigh(text, rarity, live.count_seen, failed=failed)
    live.see(signals.terms)
    return signals


def _on_prompt(context: RequestContext, event: HookEvent) -> str:
    if event.text.startswith("/") and " " not in event.text.strip():  # a command to the client
        return ""
    with _conversation(context, event) as live:
        if not prompt_is_driver(_signals(context, live, event.text)):
            return ""
    pointers = _pointers(context, event)
    if is_decision(event.text) and not event.text.rstrip().endswith("?"):
        _observe(context, event, event.text)
    return pointers


def _observe(context: RequestContext, event: HookEvent, text: str) -> None:
    context.project.background.run(observe, context, text, event.actor, event.conversation)


def _pointers(context: RequestContext, event: HookEvent) -> str:
    with _conversation(context, event) as live:
        fields = {"root": str(context.project.root), "format": "text", "in_play": list(live.kept.in_play)}
        fields["conversation"] = event.conversation
        found = query(context, QueryRequest.model_validate({**fields, "text": event.text, "reserve": len(_LEAD) + 1}))
        fresh = [
            pointer
            for pointer, span in zip(found.pointers, spans_of(found), strict=True)
            if not live.kept.was_served(*span) and "injection" not in pointer.flags
        ]
        if found.status != "ok" or not fresh or time.monotonic() > event.deadline:
            return ""
        given = Answer(status="ok", pointers=fresh, notes=[])
        live.kept.serve(spans_of(given))
        return f"{_LEAD}\n{given.as_text()}"


def _take_note(context: RequestContext, event: HookEvent, paths: list[str]) -> None:
    if event.paths and not paths:  # outside the project, or private
        return
    with _conversation(context, event) as live:
        text = "\n".join([*paths, event.command, event.text])
        signals = _signals(context, live, text, failed=event.failed or bool(event.exit_code))
        driver = context.project.conversations.gate.is_driver(signals)
        live.kept.touch(paths, _WEIGHTS[str(event.tool)] * (1 + driver))
    if driver and event.command and (failure := failure_in(event.text, failed=bool(event.exit_code))):
        _observe(context, event, f"`{event.command[:_COMMAND_CHARS]}` failed: {failure}")


def _drift(context: RequestContext, event: HookEvent, paths: list[str]) -> str:
    if event.kind != "after" or event.failed:
        return ""
    with _conversation(context, event) as live:
        if event.tool == "plan":
            live.drift.plan(event.steps)
        return (event.tool == "edit" and live.drift.edited(paths)) or ""


def _ridge(context: RequestContext, event: HookEvent, paths: list[str]) -> str:
    """For the first long file that this conversation has not been offered."""
    with _conversation(context, event) as live:
        for path in paths:
            if path in live.kept.offered or (lines := _count_lines(context, path)) < _LONG_FILE_LINES:
                continue
            with suppress(RidgelineError):
                request = FoldRequest.model_construct(root=context.project.root, path=path, tokens=_OFFER_TOKENS)
                folded = fold(context, request)
                if time.monotonic() > event.deadline:
                    break
                live.kept.offered.append(path)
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


def _visible(context: RequestContext, event: HookEvent) -> Iterator[str]:
    """The event's files that an agent may be shown, relative to the root."""
    root = context.project.root
    perimeter = context.pool.vault(root).perimeter
    for written in event.paths:
        if "\0" not in written:
            verdict = perimeter.admit(os.path.relpath(os.path.realpath((event.cwd or root) / written), root))
            if isinstance(verdict, Admitted):
                tier = perimeter.default_tier if verdict.rule_tier is None else verdict.rule_tier
                if tier < Tier.PRIVATE_SENSITIVE:
                    yield verdict.path
