"""Lays a handoff out as text, and fits it into its tokens by dropping whole items."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ...vaults.errors import RefusedError
from ..perimeter.safe_lines import quoted
from ..receipts.runs import telling_lines
from ..receipts.verdicts import DISPUTED, ReceiptResult
from ..text.escapes import printable
from ..text.phrases import clip_to_bytes, counted
from ..text.tokens import count_tokens
from .records import Brief, ChangedFile, HandoffMemories, JudgedClaim, Situation

_VERDICT = r"\s*(?:verified|cited|unverified|contested|refuted)\s*"
_FORGERIES = [
    (re.compile(rf"([\[［【])({_VERDICT})([\]］】])", re.IGNORECASE), r"\\\1\2\\\3"),
    (re.compile(r"(?:(?<=#)|^)#(?= )|#(?= Handoff)"), r"\\#"),
    (re.compile(r"\|(?= *(?:for|against)(?: \(\w+\))?:)", re.IGNORECASE), r"\\|"),
]
_ESCAPED = re.compile(
    rf"\\([\[［【])({_VERDICT})\\(?=[\]］】])|\\(?=# )|\\(?=\| *(?:for|against)(?: \(\w+\))?:)", re.IGNORECASE
)

MAX_TOKENS = 500
TITLE, GOAL, DIGEST = "# Handoff: ", "Goal: ", " Digest "
CONSTRAINTS, NEXT, CLAIMS, REJECTED, TRAPS = (
    f"## {name}" for name in ("Constraints", "Next", "Claims", "Rejected", "Traps")
)
TREE, FAILURE = "## Tree", "## Last failing run"
USER_SAID, AGENT_SAID = "User: ", "Agent: "
REASONING, REMEMBERED = "## Last reasoning (unverified)", "## Remembered"

_NONE_RECORDED = "None recorded."
_SYMBOLS_NAMED, _OUTPUT_LINES, _LINE_BYTES = 4, 3, 160
_FIRST_CORRECTIONS, _LONGEST_TOKEN_BYTES = 3, 128

# How urgent the first item of each kind is, and how much less each further one. The lowest is kept first.
_KEPT = 0.0
_GOAL, _INVARIANT, _DISPUTED, _BROKEN, _FAILURE = 1.0, 2.0, 3.0, 4.0, 5.0
_ACTIONS, _TRAPS, _REJECTED, _OUTPUT = (6.0, 2.0), (6.1, 2.0), (6.2, 2.0), (6.3, 3.0)
_CHANGES, _REASONING, _CLAIMS, _MEMORIES = (6.4, 1.5), 6.5, (6.6, 2.0), (7.0, 2.0)
_CORRECTIONS = (5.5, 0.5)


def escaped(text: str) -> str:
    """As it is shown."""
    text = printable(" ".join(text.split()))
    for pattern, replacement in _FORGERIES:
        text = pattern.sub(replacement, text)
    return text


def unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda found: (found[1] or "") + (found[2] or ""), text)


class OverfullError(RefusedError):
    """What may never be cut does not fit."""


@dataclass(frozen=True)
class HandoffContent:
    title: str
    brief: Brief
    judged: tuple[JudgedClaim, ...]
    situation: Situation
    recalled: HandoffMemories


class FittedText(NamedTuple):
    text: str
    tokens: int
    omitted: int


class _Item(NamedTuple):
    heading: str
    line: str
    rank: float
    disputed: bool = False


def digest_of(text: str) -> str:
    """In digits, which cost the same few tokens whatever they are."""
    return f"{int.from_bytes(hashlib.sha256(text.encode()).digest()) % 10**12:012}"


def as_file(content: HandoffContent, record: int | None) -> FittedText:
    fitted = _fit(
        content, "Recheck first: ridgeline handoff resume", record, lambda text: f"{text}{DIGEST}{digest_of(text)}\n"
    )
    if fitted.tokens > MAX_TOKENS:
        raise OverfullError(
            f"with its constraints and first action alone the handoff has {fitted.tokens:,} tokens, and the limit is "
            f"{MAX_TOKENS}; they are never cut, so shorten them. Nothing was written"
        )
    return fitted


def as_resumed(content: HandoffContent, remark: str, record: int | None) -> FittedText:
    return _fit(content, remark, record, lambda text: f"{text}\n")


def in_full(content: HandoffContent, remark: str) -> str:
    return _text(content, remark, list(_items(content, whole=True)))


def claim_line(judged: JudgedClaim) -> str:
    return " | ".join([f"[{judged.admission.verdict}] {escaped(judged.claim.text)}", *map(_receipt, judged.results)])


def _fit(content: HandoffContent, remark: str, record: int | None, finish: Callable[[str], str]) -> FittedText:
    items = list(_items(content, whole=False))

    def laid_out(kept: set[int]) -> FittedText:
        left = [item for at, item in enumerate(items) if at not in kept]
        disputed = sum(item.disputed for item in left)
        footer = f"Omitted {len(left)}" + f" ({disputed} refuted or contested)" * bool(disputed) + "."
        footer += f" Full record: ridgeline handoff show {record}." * bool(record)
        text = finish(f"{_text(content, remark, [items[at] for at in sorted(kept)])}\n{footer}")
        return FittedText(text, count_tokens(text), len(left))

    if (whole := laid_out(set(range(len(items))))).tokens <= MAX_TOKENS:
        return whole
    kept = {at for at, item in enumerate(items) if item.rank == _KEPT}
    best, closed = laid_out(kept), dict[str, float]()
    for at in sorted(set(range(len(items))) - kept, key=lambda at: (items[at].rank, at)):
        item = items[at]
        if item.rank > closed.get(item.heading, item.rank):
            continue
        hopeless = len(item.line) > _LONGEST_TOKEN_BYTES * (MAX_TOKENS - best.tokens + 10)
        if not hopeless and (tried := laid_out(kept | {at})).tokens <= MAX_TOKENS:
            best = tried
            kept.add(at)
        elif item.disputed or item.rank == _FAILURE:  # what depends on it would mislead without it
            closed[item.heading] = item.rank
    return best


def _text(content: HandoffContent, remark: str, items: list[_Item]) -> str:
    lines, heading = [TITLE + escaped(content.title), remark], ""
    for item in items:
        if item.heading != heading:
            lines.append(heading := item.heading)
        lines.append(item.line)
    return "\n".join(filter(None, lines))


def _items(content: HandoffContent, *, whole: bool) -> Iterator[_Item]:
    """In the order in which they are shown."""
    brief, situation = content.brief, content.situation
    if goal := brief.goal or (
        brief.automatic and situation.last_commit and f"unknown; last commit: {situation.last_commit}"
    ):
        yield _Item("", GOAL + escaped(goal), _GOAL)
    yield from _constraints(brief, content.recalled)
    for at, action in enumerate(brief.next_actions or _obvious_actions(situation)):
        rank = _rank(_ACTIONS, at - 1) if at else _GOAL / 2 if brief.automatic else _KEPT
        yield _Item(NEXT, f"{at + 1}. {escaped(action)}", rank)
    yield from _changes(situation, whole)
    yield from _failure(situation, whole)
    ordered = sorted(content.judged, key=lambda each: each.admission.verdict not in DISPUTED)
    first_other = sum(each.admission.verdict in DISPUTED for each in ordered)
    for at, judged in enumerate(ordered):
        disputed = at < first_other
        yield _Item(
            CLAIMS, f"- {claim_line(judged)}", _DISPUTED if disputed else _rank(_CLAIMS, at - first_other), disputed
        )
    yield from _bullets(REJECTED, brief.rejected, _REJECTED)
    yield from _bullets(TRAPS, brief.traps, _TRAPS)
    yield from _bullets(REMEMBERED, content.recalled.memories if brief.automatic else (), _MEMORIES)
    yield from _bullets(REASONING, filter(None, [brief.reasoning]), (_REASONING, 0))


def _constraints(brief: Brief, recalled: HandoffMemories) -> Iterator[_Item]:
    """A draft is never refused, so there even an author's constraint can go, though after everything else."""
    drafted = [each for each in brief.constraints if brief.automatic and each.startswith(USER_SAID)]
    authored = [each for each in brief.constraints if each not in (*drafted, _NONE_RECORDED)]
    yield from _bullets(CONSTRAINTS, authored, (_GOAL / 4 if brief.automatic else _KEPT, 0))
    yield from _bullets(CONSTRAINTS, drafted[:_FIRST_CORRECTIONS], (_GOAL, 0))
    yield from _bullets(CONSTRAINTS, drafted[_FIRST_CORRECTIONS:], _CORRECTIONS)
    invariants = [each for each in dict.fromkeys(recalled.invariants) if each not in brief.constraints]
    yield from _bullets(CONSTRAINTS, invariants, (_INVARIANT, 0))
    if not (authored or drafted or invariants):
        yield _Item(CONSTRAINTS, f"- {_NONE_RECORDED}", _KEPT)


def _obvious_actions(situation: Situation) -> list[str]:
    broken = next((change for change in situation.changes if change.parses is False), None)
    actions = [f"Finish the edit at {broken.path}:{broken.error_line}, which does not parse."] if broken else []
    if situation.failure:
        actions.append("Rerun the failing command, and fix what it reports.")
    if situation.changes:
        actions.append("Read `git diff` to see how far the change got.")
    return actions or ["Ask the user what to do next."]


def _changes(situation: Situation, whole: bool) -> Iterator[_Item]:
    verdicts = [change.parses for change in situation.changes if change.parses is not None]
    everything_checked = len(verdicts) == len(situation.changes) and not situation.unlisted
    summary = (
        "" if not verdicts or not all(verdicts) else "; all parse" if everything_checked else "; listed code parses"
    )
    heading = f"{TREE} ({counted(len(situation.changes) + situation.unlisted, 'uncommitted file')}{summary})"
    for at, change in enumerate(situation.changes):
        urgent = change.parses is False or change.status == "conflict"
        rank = _BROKEN if urgent and at < _SYMBOLS_NAMED else _rank(_CHANGES, at)
        yield _Item(heading, f"- {escaped(_change(change, whole))}", rank)
    if situation.unlisted:
        yield _Item(heading, f"- {situation.unlisted:,} not listed", _rank(_CHANGES, len(situation.changes)))


def _change(change: ChangedFile, whole: bool) -> str:
    words = [change.path, change.status * (change.status != "changed")]
    words += [f"+{change.added}" * bool(change.added), f"-{change.removed}" * bool(change.removed)]
    if change.parses is False:
        words.append(f"DOES NOT PARSE (line {change.error_line})")
    named = change.symbols if whole else [clip_to_bytes(name, 80) for name in change.symbols[:_SYMBOLS_NAMED]]
    more = len(change.symbols) - len(named)
    return " ".join(filter(None, words)) + f": {', '.join(named)}" * bool(named) + f" and {more} more" * bool(more)


def _failure(situation: Situation, whole: bool) -> Iterator[_Item]:
    if (failure := situation.failure) is None:
        return
    heading = f"{FAILURE}: exit {failure.exit_code}, {failure.when}"
    yield _Item(heading, f"$ {escaped(failure.command)}", _FAILURE)
    lines = failure.output if whole else telling_lines(failure.output, _OUTPUT_LINES)
    for at, line in enumerate(lines):
        shown = quoted(line) if whole else clip_to_bytes(quoted(line), _LINE_BYTES)
        yield _Item(heading, f"> {escaped(shown)}", _rank(_OUTPUT, len(lines) - 1 - at))


def _bullets(heading: str, texts: Iterable[str], urgency: tuple[float, float]) -> Iterator[_Item]:
    return (_Item(heading, f"- {escaped(text)}", _rank(urgency, at)) for at, text in enumerate(texts))


def _rank(urgency: tuple[float, float], at: int) -> float:
    return urgency[0] + urgency[1] * at


def _receipt(result: ReceiptResult) -> str:
    return f"{result.side}{'' if result.state == 'holds' else f' ({result.state})'}: {escaped(result.receipt)}"
