"""What memories, commits and other stored texts hand to the composer, to be given a place beside the code.

To add a kind, write a function that returns an `Offer`, and call it from `_offers` in `daemon/finding/search.py`.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from .pointers import Answer, Pointer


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
