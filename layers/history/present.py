"""Shows a commit's message, or one from a conversation, as a query's pointer and as a passage of `read`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from ...vaults.index.messages import Message
from ...vaults.limits import MAX_LINE_CHARS, MAX_POINTER_LINES, MAX_READ_LINES
from ..answers.excerpts import clipped
from ..answers.misses import NoSuchLinesError
from ..answers.offers import Quote
from ..answers.pointers import Pointer
from ..answers.read import Passage
from ..perimeter.injection import injection_lines
from ..perimeter.release import WITHHELD_NAME
from ..text.decoding import split_lines
from ..text.escapes import one_line
from ..text.phrases import clip_to_bytes
from ..text.terms import terms
from .commits import is_trailer

KEY_CHARS = 12
_AUTHOR_BYTES = 40
_FILES_NAMED = 3


class FoundMessage(NamedTuple):
    """A message that may be shown, with its vault."""

    vault: str
    message: Message
    weights: dict[str, float]
    """Of the terms that were asked for."""
    flags: Sequence[str] = ()
    files: str = ""
    """A last line, on the files that a commit changed."""

    @property
    def lines(self) -> list[str]:
        """The lines of its text."""
        return [*(split_lines(self.message.text) or [""]), *filter(None, [self.files])]


def day_of(time: float) -> str:
    """A time's date in UTC."""
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}"


def author_of(message: Message) -> str:
    """The author's name, short. Anyone can choose a name that is an order."""
    return WITHHELD_NAME if injection_lines(message.author) else clip_to_bytes(message.author, _AUTHOR_BYTES)


def files_line(paths: Sequence[str], count: int) -> str:
    """Names the first few of the `count` files that a commit changed."""
    named = list(map(one_line, paths[:_FILES_NAMED]))
    if count > len(named):
        named.append(f"{count - len(named):,} more")
    return f"changed: {', '.join(named)}" if paths else ""


def message_quote(found: FoundMessage) -> Quote:
    """A message as a query shows it: its first 30 lines, or those around the best match if that lies further down."""
    lines = found.lines
    own = lines[:-1] if found.files else lines
    scores = [sum(found.weights[term] for term in sorted(found.weights.keys() & terms(line))) for line in own]
    best = scores.index(max(scores)) + 1
    start = 1 if best <= MAX_POINTER_LINES else best - 2
    end = min(start + MAX_POINTER_LINES - 1, len(lines))
    passage = message_passage(found, lines, start, end)
    whole = (1, len(lines)) if end - start + 1 < len(lines) else None
    pointer = Pointer(**passage.model_dump(exclude={"text", "next", "whole"}), whole=whole)
    withheld = set(injection_lines("\n".join(lines))) if "injection" in pointer.flags else set()
    shown = {
        at: WITHHELD_NAME if at in withheld else line
        for at, line in enumerate(lines[start - 1 : end], start)
        if line.strip() and (at > len(own) or scores[at - 1] or not is_trailer(line))
    }
    return Quote(pointer, shown, found.weights, range(len(own) + 1, len(lines) + 1), has_title=True)


def message_passage(found: FoundMessage, lines: list[str], start: int = 1, end: int | None = None) -> Passage:
    """Some of these lines of a message as `read` shows them, quoted if any may address a model."""
    key = found.message.key[:KEY_CHARS]
    if not 1 <= start <= len(lines) or (end is not None and end < start):
        raise NoSuchLinesError(f"{found.vault}:{key}", start, end, len(lines))
    wanted_end = min(end or len(lines), len(lines))
    end = min(wanted_end, start + MAX_READ_LINES - 1)
    injected = bool(injection_lines("\n".join(lines)))
    quote = "> " if injected else ""
    shown = (f"{quote}{at} {clipped(lines[at - 1], MAX_LINE_CHARS, [])}" for at in range(start, end + 1))
    return Passage(
        vault=found.vault,
        path=key,
        start=start,
        end=end,
        symbol=f"{day_of(found.message.time)} {author_of(found.message)}",
        trust="ground",
        flags=[*found.flags, "injection"] if injected else list(found.flags),
        text="\n".join(shown),
        next=f"{found.vault}:{key}:{end + 1}-{wanted_end}" if end < wanted_end else None,
    )
