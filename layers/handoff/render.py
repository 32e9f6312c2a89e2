"""Lays a handoff out as Markdown items under headings, and trims it to 500 tokens.

Whole items are dropped, the least urgent first, and counted in the last line. An author's constraints and first action
never are: if they do not fit, nothing is written.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from ...vaults.errors import RefusedError
from ..perimeter.safe_lines import untrusted_line
from ..receipts.verdicts import ReceiptResult
from ..shell.failure_lines import telling_lines
from ..text.display import clip_to_bytes, counted, printable
from ..text.tokens import count_tokens
from ..transcripts.user_words import HANDOFF_TITLE
from .records import Brief, ChangedFile, Failure, HandoffMemories, JudgedClaim, Situation

_VERDICT = r"\s*(?:verified|cited|unverified|contested|refuted)\s*"
_FORGERIES = [
    (re.compile(rf"([\[［【])({_VERDICT})([\]］】])", re.IGNORECASE), r"\\\1\2\\\3"),
    (re.compile(r"(?:(?<=#)|^)#(?= )|#(?= Handoff)"), r"\\#"),
    (re.compile(r"\|(?= *(?:for|against)(?: \(\w+\))?:)", re.IGNORECASE), r"\\|"),
]
_ESCAPED = re.compile(
    rf"\\([\[［【])({_VERDICT})\\(?=[\]］】])|\\(?=# )|\\(?=\| *(?:for|against)(?: \(\w+\))?:)", re.IGNORECASE
)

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
FOOTER = re.compile(r"^Omitted (\d{1,9})\b.*?(?: handoff show (\d{1,15})\.)?(?: Digest (\d{12}))?$", re.MULTILINE)

_MAX_TOKENS = 500
_LONGEST_TOKEN_BYTES = 128
_SLACK_TOKENS = 10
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


class TrimmedText(NamedTuple):
    """A handoff's final text, its size, and how many items were dropped from it."""

    text: str
    tokens: int
    omitted: int
    digest: str
    """The one that it ends in, if it is a file's."""


class OverfullError(RefusedError):
    """The items that may never be dropped do not fit."""


class _Kind(Enum):
    """What an item is: when the first of its kind gets its turn for room, and how much later each further one.

    Low goes first. The steps let the kinds take turns, so that a long list of one cannot crowd out the first of
    another. A correction is a rule that the user gave in a chat.
    """

    REQUIRED = 0.0, 0.0
    DRAFT_CONSTRAINT = 0.25, 0.0
    DRAFT_FIRST_ACTION = 0.5, 0.0
    GOAL_OR_CORRECTION = 1.0, 0.0
    INVARIANT = 2.0, 0.0
    DISPUTED_CLAIM = 3.0, 0.0
    BROKEN_FILE = 4.0, 0.0
    PLACE = 4.5, 0.9
    FAILED_COMMAND = 5.0, 0.0
    CHECK = 5.1, 0.0
    OLDER_CORRECTION = 5.5, 0.5
    DIAGNOSIS = 5.8, 0.0
    LATER_ACTION = 6.0, 2.0
    TRAP = 6.1, 2.0
    MEMORY = 6.15, 1.0
    REJECTED_APPROACH = 6.2, 2.0
    OUTPUT_LINE = 6.3, 3.0
    CHANGED_FILE = 6.4, 1.5
    COMMIT = 6.45, 2.5
    REASONING = 6.5, 0.0
    CLAIM = 6.6, 2.0


_LEADS_ITS_SECTION = (_Kind.DISPUTED_CLAIM, _Kind.FAILED_COMMAND)
"""If one of these is dropped, so are the lesser items of its section, which would mislead without it."""


class _Item(NamedTuple):
    """One line of a handoff, or a command with its result, which is shown whole or not at all."""

    heading: str
    line: str
    kind: _Kind
    position: int = 0
    """Its place among the items of its kind, 0 being the most important."""

    @property
    def rank(self) -> float:
        """Its turn for room."""
        first, step = self.kind.value
        return first + step * self.position


def trim_for_file(content: HandoffContent, seq: int | None) -> TrimmedText:
    """Makes the text of the handoff file, which ends in a digest. `seq` is its journal entry, if it has one."""
    trimmed = _trim(content, "Recheck first: ridgeline handoff resume", seq, with_digest=True)
    if trimmed.tokens > _MAX_TOKENS:
        raise OverfullError(
            f"with its constraints and first action alone the handoff has {trimmed.tokens:,} tokens, and the limit is "
            f"{_MAX_TOKENS}; they are never cut, so shorten them. Nothing was written"
        )
    return trimmed


def trim_for_resume(content: HandoffContent, remark: str, seq: int | None) -> TrimmedText:
    """Makes the text that the next agent reads, with `remark` under its title."""
    return _trim(content, remark, seq, with_digest=False)


def render_in_full(content: HandoffContent, remark: str) -> str:
    """Lays out a whole handoff, with nothing dropped or shortened."""
    return _render_items(content.title, remark, _list_items(content, in_full=True))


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


def text_digest(text: str) -> str:
    """Digests a handoff's text into twelve digits, which cost the same few tokens whatever they are."""
    return f"{int.from_bytes(hashlib.sha256(text.encode()).digest()) % 10**12:012}"


def _trim(content: HandoffContent, remark: str, seq: int | None, *, with_digest: bool) -> TrimmedText:
    items = list(_list_items(content, in_full=False))

    def render(chosen: set[int]) -> TrimmedText:
        shown = [item for index, item in enumerate(items) if index in chosen]
        omitted = [item for index, item in enumerate(items) if index not in chosen]
        text = f"{_render_items(content.title, remark, shown)}\n{_footer(omitted, content.brief.dropped, seq)}"
        digest = text_digest(text) if with_digest else ""
        text += f"{DIGEST}{digest}\n" if digest else "\n"
        return TrimmedText(text, count_tokens(text), len(omitted), digest)

    whole = render(set(range(len(items))))
    return whole if whole.tokens <= _MAX_TOKENS else _fill_by_rank(items, render)


def _fill_by_rank(items: list[_Item], render: Callable[[set[int]], TrimmedText]) -> TrimmedText:
    """Starts from the required items, and adds each of the others in turn if the text then still fits."""
    chosen = {index for index, item in enumerate(items) if item.kind is _Kind.REQUIRED}
    optional = sorted((item.rank, index) for index, item in enumerate(items) if index not in chosen)
    best = render(chosen)
    cutoff_by_heading: dict[str, float] = {}
    for rank, index in optional:
        item = items[index]
        if rank > cutoff_by_heading.get(item.heading, rank):
            continue
        room = _LONGEST_TOKEN_BYTES * (_MAX_TOKENS - best.tokens + _SLACK_TOKENS)
        attempt = render(chosen | {index}) if len(item.line) <= room else None  # counting a huge line is slow
        if attempt and attempt.tokens <= _MAX_TOKENS:
            best = attempt
            chosen.add(index)
        elif item.kind in _LEADS_ITS_SECTION:
            cutoff_by_heading[item.heading] = rank
    return best


def _footer(omitted: list[_Item], dropped: int, seq: int | None) -> str:
    disputed = sum(item.kind is _Kind.DISPUTED_CLAIM for item in omitted)
    footer = f"Omitted {len(omitted)}"
    if disputed:
        footer += f" ({disputed} refuted or contested)"
    if dropped:
        footer += f". Drops {dropped} of the last handoff's rules and rejected approaches"
    return f"{footer}. Full record: ridgeline handoff show {seq}." if seq else f"{footer}."


def _render_items(title: str, remark: str, items: Iterable[_Item]) -> str:
    """Puts the items under the title and their headings."""
    lines = [HANDOFF_TITLE + escape(title), remark]
    heading = ""
    for item in items:
        if item.heading != heading:
            heading = item.heading
            lines.append(heading)
        lines.append(item.line)
    return "\n".join(filter(None, lines))


def _list_items(content: HandoffContent, *, in_full: bool) -> Iterator[_Item]:
    """Yields a handoff's items in the order in which they are shown."""
    brief, situation = content.brief, content.situation
    if brief.goal:
        yield _Item("", GOAL + escape(brief.goal), _Kind.GOAL_OR_CORRECTION)
    elif brief.automatic and situation.last_commit:
        yield _Item("", GOAL + escape(f"unknown; last commit: {situation.last_commit}"), _Kind.GOAL_OR_CORRECTION)
    yield from _constraint_items(brief, content.recalled)
    yield from _action_items(brief, situation)
    in_the_tree = {change.path + WRITTEN for change in situation.changes}
    yield from _bullets(WHERE, (each for each in brief.places if each not in in_the_tree), _Kind.PLACE)
    yield from _tree_items(situation, in_full, names_the_new=in_full or not brief.automatic)
    yield from _commit_items(situation, in_full)
    if brief.check:
        yield _Item(CHECK, f"$ {escape(brief.check.command)}\n> {escape(brief.check.result)}", _Kind.CHECK)
    if situation.failure:
        yield from _failure_items(situation.failure, in_full)
    yield from _bullets(FOUND, filter(None, [brief.diagnosis]), _Kind.DIAGNOSIS)
    yield from _claim_items(content.judged)
    yield from _bullets(REJECTED, brief.rejected, _Kind.REJECTED_APPROACH)
    yield from _bullets(TRAPS, brief.traps, _Kind.TRAP)
    yield from _bullets(REMEMBERED, content.recalled.memories, _Kind.MEMORY)
    yield from _bullets(REASONING, filter(None, [brief.reasoning]), _Kind.REASONING)


def _bullets(heading: str, texts: Iterable[str], kind: _Kind) -> Iterator[_Item]:
    for position, text in enumerate(texts):
        yield _Item(heading, f"- {escape(text)}", kind, position)


def _constraint_items(brief: Brief, recalled: HandoffMemories) -> Iterator[_Item]:
    """A draft is never refused, so there even an author's constraint can go, though after everything else."""
    corrections = [each for each in brief.constraints if brief.automatic and each.startswith(USER_SAID)]
    corrections += [each for each in brief.kept if each not in brief.constraints]
    authored = [each for each in brief.constraints if each not in (*corrections, _NONE_RECORDED)]
    invariants = [each for each in dict.fromkeys(recalled.invariants) if each not in brief.constraints]
    if corrections:
        authored = [each for each in authored if not says_none(each)]
    yield from _bullets(CONSTRAINTS, authored, _Kind.DRAFT_CONSTRAINT if brief.automatic else _Kind.REQUIRED)
    yield from _bullets(CONSTRAINTS, corrections[:_RECENT_CORRECTIONS], _Kind.GOAL_OR_CORRECTION)
    yield from _bullets(CONSTRAINTS, corrections[_RECENT_CORRECTIONS:], _Kind.OLDER_CORRECTION)
    yield from _bullets(CONSTRAINTS, invariants, _Kind.INVARIANT)
    if not (authored or corrections or invariants):
        yield _Item(CONSTRAINTS, f"- {_NONE_RECORDED}", _Kind.REQUIRED)


def _action_items(brief: Brief, situation: Situation) -> Iterator[_Item]:
    first, *later = brief.next_actions or _obvious_actions(brief, situation)
    yield _Item(NEXT, f"1. {escape(first)}", _Kind.DRAFT_FIRST_ACTION if brief.automatic else _Kind.REQUIRED)
    for position, action in enumerate(later):
        yield _Item(NEXT, f"{position + 2}. {escape(action)}", _Kind.LATER_ACTION, position)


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


def _tree_items(situation: Situation, in_full: bool, *, names_the_new: bool) -> Iterator[_Item]:
    """In a draft, new files come last and without their symbols: many are scripts that tried something out."""
    if situation.git_problem:
        yield _Item(f"{TREE} (unknown)", f"- {escape(situation.git_problem)}", _Kind.REQUIRED)
    total = counted(len(situation.changes) + situation.unlisted, "uncommitted file")
    heading = f"{TREE} ({total}{_parse_summary(situation)})"
    changes = situation.changes
    if not names_the_new:
        plain = (each.model_copy(update={"symbols": ()}) if each.status == "new" else each for each in changes)
        changes = sorted(plain, key=lambda each: (not each.is_broken, each.status == "new"))
    for position, change in enumerate(changes):
        kind = _Kind.BROKEN_FILE if change.is_broken and position < _URGENT_FILES else _Kind.CHANGED_FILE
        yield _Item(heading, f"- {escape(_describe_change(change, in_full))}", kind, position)
    if situation.unlisted:
        yield _Item(heading, f"- {situation.unlisted:,} not listed", _Kind.CHANGED_FILE, len(situation.changes))


def _commit_items(situation: Situation, in_full: bool) -> Iterator[_Item]:
    heading = f"{COMMITS} ({len(situation.commits) + situation.unlisted_commits:,})"
    for position, commit in enumerate(situation.commits):
        paths = list(commit.paths if in_full else commit.paths[:_FILES_NAMED])
        if len(paths) < len(commit.paths):
            paths.append("…")
        files = f" ({', '.join(paths)})" if paths else ""
        yield _Item(heading, f"- {commit.sha} {escape(commit.subject + files)}".rstrip(), _Kind.COMMIT, position)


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


def _failure_items(failure: Failure, in_full: bool) -> Iterator[_Item]:
    heading = f"{FAILURE}: {failure.verdict or f'exit {failure.exit_code}'}, {failure.when}"
    yield _Item(heading, f"$ {escape(failure.command)}", _Kind.FAILED_COMMAND)
    lines = failure.output if in_full else telling_lines(failure.output, _OUTPUT_LINES)
    for index, line in enumerate(lines):
        text = untrusted_line(line) if in_full else clip_to_bytes(untrusted_line(line), _OUTPUT_LINE_BYTES)
        from_the_end = len(lines) - 1 - index
        yield _Item(heading, f"> {escape(text)}", _Kind.OUTPUT_LINE, from_the_end)


def _claim_items(claims: tuple[JudgedClaim, ...]) -> Iterator[_Item]:
    """The refuted and contested ones come first."""
    yield from (_Item(CLAIMS, _claim_line(each), _Kind.DISPUTED_CLAIM) for each in claims if each.is_disputed)
    for position, claim in enumerate(each for each in claims if not each.is_disputed):
        yield _Item(CLAIMS, _claim_line(claim), _Kind.CLAIM, position)


def _claim_line(judged: JudgedClaim) -> str:
    statement = f"- [{judged.admission.verdict}] {escape(judged.claim.text)}"
    return " | ".join([statement, *map(_describe_receipt, judged.results)])


def _describe_receipt(result: ReceiptResult) -> str:
    state = "" if result.state == "holds" else f" ({result.state})"
    return f"{result.side}{state}: {escape(result.receipt)}"
