"""What an agent is told, and what is noted, when a hook sees a prompt or a tool call."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, suppress

from ...layers.answers.pointers import Answer
from ...layers.conversations.salience import Signals, failure_in, is_decision, prompt_is_driver, weigh
from ...layers.conversations.store import Conversations, Live
from ...layers.perimeter.admission import Admitted
from ...layers.text.escapes import one_line
from ...layers.tiers import Tier
from ...vaults.errors import RidgelineError
from ...vaults.index.locations import index_file
from ..background import Errands
from ..channels.fold import FoldRequest, fold
from ..channels.query import WarmRequest, query, warm
from ..context import Call
from ..requests import QueryRequest
from ..search import spans_of
from .capture import observe
from .event import Seen

_LEAD = "Ridgeline's index has these lines for the prompt (quoted from the project):"
_LONG_FILE_LINES = 300
_OFFER_TOKENS = 300
_COMMAND_CHARS = 120
_WEIGHTS = {"edit": 1.0, "read": 0.5, "shell": 0.5}
_COMMON_AT, _COMMON_RARITY = 1000, 0.25
"""Counting a term's chunks any further would take too long."""


def assist(call: Call, seen: Seen) -> str:
    """The context to add, if any."""
    if not _is_indexed(call):
        return ""
    if seen.kind == "prompt":
        return _on_prompt(call, seen)
    paths = list(_visible(call, seen))
    if seen.kind == "after" and seen.tool in _WEIGHTS:
        _take_note(call, seen, paths)
    return _ridge(call, seen, paths) if seen.whole else _drift(call, seen, paths)


def wake(call: Call) -> None:
    """Loads an index that exists. Only the daemon would keep it."""
    if call.shelf.resident and _is_indexed(call):
        warm(Call(call.project, call.shelf, None), WarmRequest.model_construct(root=call.project.root))


def _is_indexed(call: Call) -> bool:
    """A hook never starts a first index, of the project or of a vault."""
    folders = [call.project.root, *(each.folder for each in call.project.attached() if os.path.isdir(each.folder))]
    for folder in folders:
        if not index_file(call.shelf.home, folder).exists():
            return False
        if (vault := call.shelf.vault(folder)).needs_sweep:
            with closing(vault.reader()) as reader:
                if not reader.meta()["complete"]:
                    return False
    return True


def _conversation(call: Call, seen: Seen) -> AbstractContextManager[Live]:
    return call.project.kept(Conversations).using(seen.conversation or "", seen.actor)


def _signals(call: Call, live: Live, text: str, *, failed: bool = False) -> Signals:
    with closing(call.shelf.vault(call.project.root).reader()) as reader:
        scale = math.log(reader.last_chunk() + 2)

        def rarity(term: str) -> float:
            count = reader.count_holding(term, _COMMON_AT)
            return 0.0 if count == 0 else _COMMON_RARITY if count == _COMMON_AT else 1 - math.log(count) / scale

        signals = weigh(text, rarity, live.count_seen, failed=failed)
    live.see(signals.terms)
    return signals


def _on_prompt(call: Call, seen: Seen) -> str:
    if seen.text.startswith("/") and " " not in seen.text.strip():  # a command to the client
        return ""
    with _conversation(call, seen) as live:
        if not prompt_is_driver(_signals(call, live, seen.text)):
            return ""
    pointers = _pointers(call, seen)
    if is_decision(seen.text) and not seen.text.rstrip().endswith("?"):
        _observe(call, seen, seen.text)
    return pointers


def _observe(call: Call, seen: Seen, text: str) -> None:
    call.project.kept(Errands).run(observe, call, text, seen.actor, seen.conversation)


def _pointers(call: Call, seen: Seen) -> str:
    with _conversation(call, seen) as live:
        fields = {"root": str(call.project.root), "format": "text", "in_play": list(live.kept.in_play)}
        fields["conversation"] = seen.conversation
        found = query(call, QueryRequest.model_validate({**fields, "text": seen.text, "reserve": len(_LEAD) + 1}))
        fresh = [
            pointer
            for pointer, span in zip(found.pointers, spans_of(found), strict=True)
            if not live.kept.was_served(*span) and "injection" not in pointer.flags
        ]
        if found.status != "ok" or not fresh or time.monotonic() > seen.deadline:
            return ""
        given = Answer(status="ok", pointers=fresh, notes=[])
        live.kept.serve(spans_of(given))
        return f"{_LEAD}\n{given.as_text()}"


def _take_note(call: Call, seen: Seen, paths: list[str]) -> None:
    if seen.paths and not paths:  # outside the project, or private
        return
    with _conversation(call, seen) as live:
        text = "\n".join([*paths, seen.command, seen.text])
        signals = _signals(call, live, text, failed=seen.failed or bool(seen.exit_code))
        driver = call.project.kept(Conversations).gate.is_driver(signals)
        live.kept.touch(paths, _WEIGHTS[str(seen.tool)] * (1 + driver))
    if driver and seen.command and (failure := failure_in(seen.text, failed=bool(seen.exit_code))):
        _observe(call, seen, f"`{seen.command[:_COMMAND_CHARS]}` failed: {failure}")


def _drift(call: Call, seen: Seen, paths: list[str]) -> str:
    if seen.kind != "after" or seen.failed:
        return ""
    with _conversation(call, seen) as live:
        if seen.tool == "plan":
            live.drift.plan(seen.steps)
        return (seen.tool == "edit" and live.drift.edited(paths)) or ""


def _ridge(call: Call, seen: Seen, paths: list[str]) -> str:
    """For the first long file that this conversation has not been offered."""
    with _conversation(call, seen) as live:
        for path in paths:
            if path in live.kept.offered or (lines := _count_lines(call, path)) < _LONG_FILE_LINES:
                continue
            with suppress(RidgelineError):
                request = FoldRequest.model_construct(root=call.project.root, path=path, tokens=_OFFER_TOKENS)
                folded = fold(call, request)
                if time.monotonic() > seen.deadline:
                    break
                live.kept.offered.append(path)
                if folded.symbols:
                    part = min(folded.symbols, key=lambda each: each.end - each.start > _LONG_FILE_LINES // 3)
                    return (
                        f"{one_line(path)} has {lines:,} lines. Ridgeline's read returns one part of it, such as "
                        f"{one_line(f'{path}#{part.qualified}')}. Its ridge:\n{folded.text}"
                    )
    return ""


def _count_lines(call: Call, path: str) -> int:
    try:
        return (call.project.root / path).read_bytes().count(b"\n")
    except OSError:
        return 0


def _visible(call: Call, seen: Seen) -> Iterator[str]:
    """The event's files that an agent may be shown, relative to the root."""
    root = call.project.root
    perimeter = call.shelf.vault(root).perimeter
    for written in seen.paths:
        if "\0" not in written:
            verdict = perimeter.admit(os.path.relpath(os.path.realpath((seen.cwd or root) / written), root))
            if isinstance(verdict, Admitted):
                tier = perimeter.default_tier if verdict.rule_tier is None else verdict.rule_tier
                if tier < Tier.PRIVATE_SENSITIVE:
                    yield verdict.path
