"""Lays a handoff out as Markdown items under headings, and trims it to 500 tokens."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from ...vaults.errors import RefusedError
from ..perimeter.safe_lines import untrusted_line
from ..receipts.verdicts import DISPUTED, ReceiptResult
from ..shell.failure_lines import telling_lines
from ..text.display import clip_to_bytes, counted, printable
from ..text.tokens import count_tokens
from ..transcripts.user_words import HANDOFF_TITLE
from .records import Brief, ChangedFile, Failure, HandoffMemories, JudgedClaim, Situation

# Lays a handoff out as Markdown items under headings.

_VERDICT = r"\s*(?:verified|cited|unverified|contested|refuted)\s*"
_FORGERIES = [
    (re.compile(rf"([\[［【])({_VERDICT})([\]］】])", re.IGNORECASE), r"\\\1\2\\\3"),
    (re.compile(r"(?:(?<=#)|^)#(?= )|#(?= Handoff)"), r"\\#"),
    (re.compile(r"\|(?= *(?:for|against)(?: \(\w+\))?:)", re.IGNORECASE), r"\\|"),
]
_ESCAPED = re.compile(
    rf"\\([\[［【])({_VERDICT})\\(?=[\]］】])|\\(?=# )|\\(?=\| *(?:for|against)(?: \(\w+\))?:)", re.IGNORECASE
)

TITLE = HANDOFF_TITLE
GOAL = "Goal: "
DIGEST = " Digest "
CONSTRAINTS = "## Constraints"
NEXT = "## Next"
WHERE = "## Where"
TREE = "## Tree"
CHECK = "## Check (says the transcript)"
FOUND = "## Found out (unverified)"
COMMITS = "## Commits on this branch"
FAILURE = "## Last failing run"
CLAIMS = "## Claims"
REJECTED = "## Rejected"
TRAPS = "## Traps"
REMEMBERED = "## Remembered"
REASONING = "## Last reasoning (unverified)"
WRITTEN = " (written)"
USER_SAID = "User: "
AGENT_SAID = "Agent: "

_NONE_RECORDED = "None recorded."
_SYMBOLS_NAMED = 4
_SYMBOL_BYTES = 80
_FILES_NAMED = 3
_URGENT_FILES = 4
_OUTPUT_LINES = 3
_OUTPUT_LINE_BYTES = 160
_RECENT_CORRECTIONS = 3


@dataclass(frozen=True)
class HandoffContent:
    """Everything that a handoff could show."""

    title: str
    brief: Brief
    judged: tuple[JudgedClaim, ...]
    situation: Situation
    recalled: HandoffMemories


class ItemKind(Enum):
    """What an item is, which decides how soon it is dropped. A correction is a rule that the user gave in a chat."""

    REQUIRED = auto()
    DRAFT_CONSTRAINT = auto()
    DRAFT_FIRST_ACTION = auto()
    GOAL = auto()
    RECENT_CORRECTION = auto()
    INVARIANT = auto()
    DISPUTED_CLAIM = auto()
    BROKEN_FILE = auto()
    PLACE = auto()
    FAILED_COMMAND = auto()
    CHECK = auto()
    DIAGNOSIS = auto()
    OLDER_CORRECTION = auto()
    LATER_ACTION = auto()
    TRAP = auto()
    REJECTED_APPROACH = auto()
    OUTPUT_LINE = auto()
    CHANGED_FILE = auto()
    COMMIT = auto()
    REASONING = auto()
    CLAIM = auto()
    MEMORY = auto()


class Item(NamedTuple):
    """One line of a handoff, or a command with its result, which is shown whole or not at all."""

    heading: str
    line: str
    kind: ItemKind
    position: int = 0
    """Its place among the items of its kind, 0 being the most important."""


def escape(text: str) -> str:
    """Makes one printable line of an author's text, in which nothing can pass for a verdict, heading or receipt."""
    text = printable(" ".join(text.split()))
    for pattern, replacement in _FORGERIES:
        text = pattern.sub(replacement, text)
    return text


def says_none(constraint: str) -> bool:
    """Whether a constraint only says that there are none."""
    return constraint.lower().rstrip(".") in ("none", "none recorded", "n/a")


def unescape(text: str) -> str:
    """Removes the backslashes that `escape` added."""
    return _ESCAPED.sub(lambda found: (found[1] or "") + (found[2] or ""), text)


def render_in_full(content: HandoffContent, remark: str) -> str:
    """Lays out a whole handoff, with nothing dropped or shortened."""
    return render_items(content.title, remark, list_items(content, in_full=True))


def render_items(title: str, remark: str, items: Iterable[Item]) -> str:
    """Puts the items under the title and their headings."""
    lines = [TITLE + escape(title), remark]
    heading = ""
    for item in items:
        if item.heading != heading:
            heading = item.heading
            lines.append(heading)
        lines.append(item.line)
    return "\n".join(filter(None, lines))


def list_items(content: HandoffContent, *, in_full: bool) -> Iterator[Item]:
    """Yields a handoff's items in the order in which they are shown."""
    brief, situation = content.brief, content.situation
    if brief.goal:
        yield Item("", GOAL + escape(brief.goal), ItemKind.GOAL)
    elif brief.automatic and situation.last_commit:
        yield Item("", GOAL + escape(f"unknown; last commit: {situation.last_commit}"), ItemKind.GOAL)
    yield from _constraint_items(brief, content.recalled)
    yield from _action_items(brief, situation)
    in_the_tree = {change.path + WRITTEN for change in situation.changes}
    yield from _bullets(WHERE, (each for each in brief.places if each not in in_the_tree), ItemKind.PLACE)
    yield from _tree_items(situation, in_full, names_the_new=in_full or not brief.automatic)
    yield from _commit_items(situation, in_full)
    if brief.check:
        yield Item(CHECK, f"$ {escape(brief.check.command)}\n> {escape(brief.check.result)}", ItemKind.CHECK)
    if situation.failure:
        yield from _failure_items(situation.failure, in_full)
    if brief.diagnosis:
        yield from _bullets(FOUND, [brief.diagnosis], ItemKind.DIAGNOSIS)
    yield from _claim_items(content.judged)
    yield from _bullets(REJECTED, brief.rejected, ItemKind.REJECTED_APPROACH)
    yield from _bullets(TRAPS, brief.traps, ItemKind.TRAP)
    yield from _bullets(REMEMBERED, content.recalled.memories, ItemKind.MEMORY)
    if brief.reasoning:
        yield from _bullets(REASONING, [brief.reasoning], ItemKind.REASONING)


def _bullets(heading: str, texts: Iterable[str], kind: ItemKind) -> Iterator[Item]:
    for position, text in enumerate(texts):
        yield Item(heading, f"- {escape(text)}", kind, position)


def _constraint_items(brief: Brief, recalled: HandoffMemories) -> Iterator[Item]:
    """A draft is never refused, so there even an author's constraint can go, though after everything else."""
    corrections = [each for each in brief.constraints if brief.automatic and each.startswith(USER_SAID)]
    corrections += [each for each in brief.kept if each not in brief.constraints]
    authored = [each for each in brief.constraints if each not in (*corrections, _NONE_RECORDED)]
    invariants = [each for each in dict.fromkeys(recalled.invariants) if each not in brief.constraints]
    if corrections:
        authored = [each for each in authored if not says_none(each)]
    yield from _bullets(CONSTRAINTS, authored, ItemKind.DRAFT_CONSTRAINT if brief.automatic else ItemKind.REQUIRED)
    yield from _bullets(CONSTRAINTS, corrections[:_RECENT_CORRECTIONS], ItemKind.RECENT_CORRECTION)
    yield from _bullets(CONSTRAINTS, corrections[_RECENT_CORRECTIONS:], ItemKind.OLDER_CORRECTION)
    yield from _bullets(CONSTRAINTS, invariants, ItemKind.INVARIANT)
    if not (authored or corrections or invariants):
        yield Item(CONSTRAINTS, f"- {_NONE_RECORDED}", ItemKind.REQUIRED)


def _action_items(brief: Brief, situation: Situation) -> Iterator[Item]:
    first, *later = brief.next_actions or _obvious_actions(brief, situation)
    yield Item(NEXT, f"1. {escape(first)}", ItemKind.DRAFT_FIRST_ACTION if brief.automatic else ItemKind.REQUIRED)
    for position, action in enumerate(later):
        yield Item(NEXT, f"{position + 2}. {escape(action)}", ItemKind.LATER_ACTION, position)


def _obvious_actions(brief: Brief, situation: Situation) -> list[str]:
    broken = next((change for change in situation.changes if change.parses is False), None)
    actions = [f"Finish the edit at {broken.path}:{broken.error_line}, which does not parse."] if broken else []
    if brief.finished:
        doubt = ", but one failure was never overcome" if situation.failure else ""
        return [f"Finished: the agent reported the work as done{doubt}. Do not redo it.", *actions]
    if situation.failure:
        actions.append("Rerun the failing command, and fix what it reports.")
    if situation.changes:
        actions.append("Read `git diff` to see how far the change got.")
    if brief.goal and not actions:
        actions.append("No step was stated; go on with the goal" + " from the places below" * bool(brief.places) + ".")
    return actions or ["Ask the user what to do next."]


def _tree_items(situation: Situation, in_full: bool, *, names_the_new: bool) -> Iterator[Item]:
    """In a draft, new files come last and without their symbols: many are scripts that tried something out."""
    if situation.git_problem:
        yield Item(f"{TREE} (unknown)", f"- {escape(situation.git_problem)}", ItemKind.REQUIRED)
    total = counted(len(situation.changes) + situation.unlisted, "uncommitted file")
    heading = f"{TREE} ({total}{_parse_summary(situation)})"
    changes = situation.changes
    if not names_the_new:
        plain = (each.model_copy(update={"symbols": ()}) if each.status == "new" else each for each in changes)
        changes = sorted(plain, key=lambda each: (not each.is_broken, each.status == "new"))
    for position, change in enumerate(changes):
        kind = ItemKind.BROKEN_FILE if change.is_broken and position < _URGENT_FILES else ItemKind.CHANGED_FILE
        yield Item(heading, f"- {escape(_describe_change(change, in_full))}", kind, position)
    if situation.unlisted:
        yield Item(heading, f"- {situation.unlisted:,} not listed", ItemKind.CHANGED_FILE, len(situation.changes))


def _commit_items(situation: Situation, in_full: bool) -> Iterator[Item]:
    heading = f"{COMMITS} ({len(situation.commits) + situation.unlisted_commits:,})"
    for position, commit in enumerate(situation.commits):
        paths = list(commit.paths if in_full else commit.paths[:_FILES_NAMED])
        if len(paths) < len(commit.paths):
            paths.append("…")
        files = f" ({', '.join(paths)})" if paths else ""
        yield Item(heading, f"- {commit.sha} {escape(commit.subject + files)}".rstrip(), ItemKind.COMMIT, position)


def _parse_summary(situation: Situation) -> str:
    results = [change.parses for change in situation.changes if change.parses is not None]
    if not results or not all(results):
        return ""
    everything_checked = len(results) == len(situation.changes) and not situation.unlisted
    return "; all parse" if everything_checked else "; listed code parses"


def _describe_change(change: ChangedFile, in_full: bool) -> str:
    line = change.path
    if change.status != "changed":
        line += f" {change.status}"
    if change.added:
        line += f" +{change.added}"
    if change.removed:
        line += f" -{change.removed}"
    if change.parses is False:
        line += f" DOES NOT PARSE (line {change.error_line})"
    names = change.symbols
    if not in_full:
        names = [clip_to_bytes(name, _SYMBOL_BYTES) for name in names[:_SYMBOLS_NAMED]]
    if names:
        line += f": {', '.join(names)}"
    if len(names) < len(change.symbols):
        line += f" and {len(change.symbols) - len(names)} more"
    return line


def _failure_items(failure: Failure, in_full: bool) -> Iterator[Item]:
    heading = f"{FAILURE}: {failure.verdict or f'exit {failure.exit_code}'}, {failure.when}"
    yield Item(heading, f"$ {escape(failure.command)}", ItemKind.FAILED_COMMAND)
    lines = failure.output if in_full else telling_lines(failure.output, _OUTPUT_LINES)
    for index, line in enumerate(lines):
        text = untrusted_line(line) if in_full else clip_to_bytes(untrusted_line(line), _OUTPUT_LINE_BYTES)
        from_the_end = len(lines) - 1 - index
        yield Item(heading, f"> {escape(text)}", ItemKind.OUTPUT_LINE, from_the_end)


def _claim_items(claims: tuple[JudgedClaim, ...]) -> Iterator[Item]:
    """The refuted and contested ones come first."""
    for claim in claims:
        if claim.admission.verdict in DISPUTED:
            yield Item(CLAIMS, _claim_line(claim), ItemKind.DISPUTED_CLAIM)
    undisputed = [claim for claim in claims if claim.admission.verdict not in DISPUTED]
    for position, claim in enumerate(undisputed):
        yield Item(CLAIMS, _claim_line(claim), ItemKind.CLAIM, position)


def _claim_line(judged: JudgedClaim) -> str:
    statement = f"- [{judged.admission.verdict}] {escape(judged.claim.text)}"
    return " | ".join([statement, *map(_describe_receipt, judged.results)])


def _describe_receipt(result: ReceiptResult) -> str:
    state = "" if result.state == "holds" else f" ({result.state})"
    return f"{result.side}{state}: {escape(result.receipt)}"


# Trims a handoff to 500 tokens by dropping whole items, the least urgent first, and counts what it dropped.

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
