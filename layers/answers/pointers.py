"""The answer to a query, and what memories, commits and other stored texts offer for a place in it beside the code.

To add a kind of text, write a function that returns an `Offer`, and call it from `daemon/finding/search.py`.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import Enum
from typing import Literal, NamedTuple

from pydantic import BaseModel

from ..reply import Reply, located, note_lines
from ..text.display import one_line

Trust = Literal["ground", "dream"]


class CitedMemory(BaseModel):
    """A memory, as it is shown beside the code that it cites."""

    id: str
    kind: str
    text: str = ""
    """On one line, and cut to fit. `read memory:ID` has all of it."""
    flags: list[str]
    actor: str | None = None
    about: str | None = None
    """The cited symbol, or the cited lines."""
    change: str | None = None
    """What changed in that code since."""
    beside: list[str] | None = None
    """Other actors' decisions on the same code."""
    more: int | None = None
    """How many further memories of this code did not fit."""

    def as_text(self) -> str:
        """One line: what it is, its words, and what changed."""
        line = f"memory:{self.id} {self.kind}"
        if self.actor:
            line += f" by {self.actor}"
        if self.about:
            line += f" on {self.about}"
        line += "".join(f" [{flag}]" for flag in self.flags)
        if self.beside:
            line += f" (see also {', '.join(self.beside)})"
        if self.text:
            line += f": {self.text}"
        if self.change:
            line += f" (since then: {self.change})"
        return one_line(line)


def how_to_settle(memory_id: str) -> str:
    """The line that says what to do about a stale memory."""
    return (
        f"still true? `ridgeline confirm {memory_id}`; "
        f"else `ridgeline remember TEXT --replaces {memory_id}` or `ridgeline forget {memory_id}`"
    )


def memory_lines(memories: list[CitedMemory] | None) -> list[str]:
    """The lines that show memories beside their code, with one on how to settle those that are stale."""
    if not memories:
        return []
    lines = [each.as_text() for each in memories]
    if memories[-1].more:
        lines.append(f"and {memories[-1].more} more; `ridgeline memory list --cites PATH` shows them")
    stale = [each.id for each in memories if "stale" in each.flags and each.text]
    if stale:
        lines.append(how_to_settle(stale[0] if len(stale) == 1 else "ID"))
    return lines


class LineSpan(BaseModel):
    """Some lines of a file, and how far to trust them. The base of a query's pointer and of `read`'s passage."""

    vault: str
    path: str
    start: int
    end: int
    symbol: str
    trust: Trust
    flags: list[str]
    memories: list[CitedMemory] | None = None
    """Those that cite these lines."""
    whole: tuple[int, int] | None = None
    """The lines of the whole symbol, where these are only a part."""

    def _heading(self) -> str:
        """`path:start-end symbol (whole: start-end) [labels]`."""
        extent = f"(whole: {self.whole[0]}-{self.whole[1]})" if self.whole else ""
        labels = ["dream", *self.flags] if self.trust == "dream" else self.flags
        parts = [f"{located(self.vault, self.path)}:{self.start}-{self.end}", self.symbol, extent]
        parts += [f"[{label}]" for label in labels]
        return " ".join(filter(None, parts))


class Pointer(LineSpan):
    """One place that answers a query."""

    excerpt: str = ""
    """Numbered lines, with `...` where some are left out."""
    calls: list[str] | None = None
    called_by: list[str] | None = None
    more_callers: int | None = None
    """How many callers `called_by` leaves out."""
    possible_callers: int | None = None
    """How many other places use the name, and may mean this symbol."""
    twins: list[str] | None = None
    """Other places with much the same code. Only the best pointer into the files has them."""
    more_twins: int | None = None
    """At least so many are left out."""

    def drop_links(self) -> None:
        """Takes its calls, callers and twins away, to make room."""
        self.calls = self.called_by = self.more_callers = self.possible_callers = self.twins = self.more_twins = None

    def as_text(self, number: int) -> str:
        """A numbered heading, the excerpt, a line of calls, callers and twins, and the memories of this code."""
        links = []
        if self.calls:
            links.append(f"calls: {', '.join(self.calls)}")
        callers = list(self.called_by or ())
        if self.more_callers:
            callers.append(f"{self.more_callers} not shown")
        if self.possible_callers:
            callers.append(f"{self.possible_callers} possible")
        if callers:
            links.append(f"called by: {', '.join(callers)}")
        if self.twins:
            links.append(f"twins: {', '.join(self.twins)}" + f", {self.more_twins} not shown" * bool(self.more_twins))
        lines = [one_line(f"[{number}] {self._heading()}"), self.excerpt, one_line("   ".join(links))]
        lines += memory_lines(self.memories)
        return "\n".join(filter(None, lines))


class Answer(Reply):
    """The reply to a query: at most three pointers, and whether they are likely to answer it."""

    status: Literal["ok", "weak", "none"]
    pointers: list[Pointer]
    near: list[str] | None = None
    """The next best symbols, or lines that no symbol holds, as `read` takes them."""
    notes: list[str]

    def as_text(self) -> str:
        """The pointers, the symbols near them, and the notes."""
        lines = [pointer.as_text(number) for number, pointer in enumerate(self.pointers, 1)]
        if self.near:
            lines.append(one_line(f"near: {', '.join(self.near)}"))
        return "\n".join(lines + note_lines(self.notes))


class Seat(Enum):
    """Where a candidate stands among the code's pointers."""

    LEADING = "in front of the code"
    TRAILING = "last in a round that nothing leads"
    SPARE = "only where the code leaves a pointer unused"


class Quote(NamedTuple):
    """A text that is no part of a file, with the pointer that shows it. The composer writes the excerpt."""

    pointer: Pointer
    lines: Mapping[int, str]
    """Those that may be shown, by number."""
    weights: Mapping[str, float]
    """Of the terms that were asked for. The line that holds the most is always shown."""
    facts: Collection[int] = ()
    """The lines that say what we know of the text, such as its author. They come before its lesser lines."""
    has_title: bool = False
    """Its first line is always shown too."""


class Candidate(NamedTuple):
    """A text that asks for one of an answer's pointers."""

    seat: Seat
    share: float
    """How much of the question it holds, from 0 to 1. Of those that trail, the one with the most goes first."""
    quote: Callable[[], Quote]
    """Called only if it gets a pointer, so it may do costly checks."""
    doubt: str = ""
    """The note for an answer that rests on it alone, if it is a weak match."""


class Offer(NamedTuple):
    """All that one kind of text has for a question."""

    candidates: Sequence[Candidate] = ()
    """Best first."""
    notes: Sequence[str] = ()
    annotate: Callable[[Answer], None] | None = None
    """Adds to the chosen pointers, within the budget, before the excerpts take the room."""

    @property
    def settles(self) -> bool:
        """Whether it answers the question, whatever the code has."""
        return any(each.seat is Seat.LEADING and not each.doubt for each in self.candidates)
