"""Trims a handoff to 500 tokens by dropping whole items, the least urgent first, and counts what it dropped."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple

from ...vaults.errors import RefusedError
from ..text.tokens import count_tokens
from .render import DIGEST, HandoffContent, Item, ItemKind, list_items, render_items

MAX_TOKENS = 500
_LONGEST_TOKEN_BYTES = 128
_SLACK_TOKENS = 10


class _Rank(NamedTuple):
    """When the first item of a kind gets its turn for room, and how much later each further one. Low goes first."""

    first: float
    step: float = 0.0


# The steps let the kinds take turns, so that a long list of one kind cannot crowd out the first of another.
_RANKS = {
    ItemKind.REQUIRED: _Rank(0.0),
    ItemKind.DRAFT_CONSTRAINT: _Rank(0.25),
    ItemKind.DRAFT_FIRST_ACTION: _Rank(0.5),
    ItemKind.GOAL: _Rank(1.0),
    ItemKind.RECENT_CORRECTION: _Rank(1.0),
    ItemKind.INVARIANT: _Rank(2.0),
    ItemKind.DISPUTED_CLAIM: _Rank(3.0),
    ItemKind.BROKEN_FILE: _Rank(4.0),
    ItemKind.PLACE: _Rank(4.5, 0.9),
    ItemKind.FAILED_COMMAND: _Rank(5.0),
    ItemKind.CHECK: _Rank(5.1),
    ItemKind.DIAGNOSIS: _Rank(5.8),
    ItemKind.OLDER_CORRECTION: _Rank(5.5, 0.5),
    ItemKind.LATER_ACTION: _Rank(6.0, 2.0),
    ItemKind.TRAP: _Rank(6.1, 2.0),
    ItemKind.REJECTED_APPROACH: _Rank(6.2, 2.0),
    ItemKind.OUTPUT_LINE: _Rank(6.3, 3.0),
    ItemKind.CHANGED_FILE: _Rank(6.4, 1.5),
    ItemKind.COMMIT: _Rank(6.45, 2.5),
    ItemKind.REASONING: _Rank(6.5),
    ItemKind.CLAIM: _Rank(6.6, 2.0),
    ItemKind.MEMORY: _Rank(6.15, 1.0),
}
_LEADS_ITS_SECTION = (ItemKind.DISPUTED_CLAIM, ItemKind.FAILED_COMMAND)
"""If one of these is dropped, so are the lesser items of its section, which would mislead without it."""


class OverfullError(RefusedError):
    """The items that may never be dropped do not fit."""


class TrimmedText(NamedTuple):
    """A handoff's final text, its size, and how many items were dropped from it."""

    text: str
    tokens: int
    omitted: int


def trim_for_file(content: HandoffContent, seq: int | None) -> TrimmedText:
    """Makes the text of the handoff file, which ends in a digest. `seq` is its journal entry, if it has one."""
    trimmed = _trim(content, "Recheck first: ridgeline handoff resume", seq, with_digest=True)
    if trimmed.tokens > MAX_TOKENS:
        raise OverfullError(
            f"with its constraints and first action alone the handoff has {trimmed.tokens:,} tokens, and the limit is "
            f"{MAX_TOKENS}; they are never cut, so shorten them. Nothing was written"
        )
    return trimmed


def trim_for_resume(content: HandoffContent, remark: str, seq: int | None) -> TrimmedText:
    """Makes the text that the next agent reads, with `remark` under its title."""
    return _trim(content, remark, seq, with_digest=False)


def text_digest(text: str) -> str:
    """Digests a handoff's text into twelve digits, which cost the same few tokens whatever they are."""
    return f"{int.from_bytes(hashlib.sha256(text.encode()).digest()) % 10**12:012}"


def _trim(content: HandoffContent, remark: str, seq: int | None, *, with_digest: bool) -> TrimmedText:
    items = list(list_items(content, in_full=False))

    def render(chosen: set[int]) -> TrimmedText:
        shown = [item for index, item in enumerate(items) if index in chosen]
        omitted = [item for index, item in enumerate(items) if index not in chosen]
        text = f"{render_items(content.title, remark, shown)}\n{_footer(omitted, content.brief.dropped, seq)}"
        if with_digest:
            text += DIGEST + text_digest(text)
        text += "\n"
        return TrimmedText(text, count_tokens(text), len(omitted))

    whole = render(set(range(len(items))))
    return whole if whole.tokens <= MAX_TOKENS else _fill_by_rank(items, render)


def _fill_by_rank(items: list[Item], render: Callable[[set[int]], TrimmedText]) -> TrimmedText:
    """Starts from the required items, and adds each of the others in turn if the text then still fits."""
    chosen = {index for index, item in enumerate(items) if item.kind is ItemKind.REQUIRED}
    optional = sorted((_rank(item), index) for index, item in enumerate(items) if index not in chosen)
    best = render(chosen)
    cutoff_by_heading: dict[str, float] = {}
    for rank, index in optional:
        item = items[index]
        if rank > cutoff_by_heading.get(item.heading, rank):
            continue
        room = _LONGEST_TOKEN_BYTES * (MAX_TOKENS - best.tokens + _SLACK_TOKENS)
        attempt = render(chosen | {index}) if len(item.line) <= room else None  # counting a huge line is slow
        if attempt and attempt.tokens <= MAX_TOKENS:
            best = attempt
            chosen.add(index)
        elif item.kind in _LEADS_ITS_SECTION:
            cutoff_by_heading[item.heading] = rank
    return best


def _rank(item: Item) -> float:
    first, step = _RANKS[item.kind]
    return first + step * item.position


def _footer(omitted: list[Item], dropped: int, seq: int | None) -> str:
    disputed = sum(item.kind is ItemKind.DISPUTED_CLAIM for item in omitted)
    footer = f"Omitted {len(omitted)}"
    if disputed:
        footer += f" ({disputed} refuted or contested)"
    if dropped:
        footer += f". Drops {dropped} of the last handoff's rules and rejected approaches"
    return f"{footer}. Full record: ridgeline handoff show {seq}." if seq else f"{footer}."
