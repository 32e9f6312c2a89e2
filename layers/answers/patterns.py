"""What `refs` looks for, and how a line is tested for it.

A user's regular expression goes to RE2, which takes linear time. Python's `re` only ever gets escaped text.
"""

import re
import time
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from ...vaults.errors import BadInputError
from ...vaults.limits import MAX_MATCH_BYTES, MAX_REGEX_STEPS, REGEX_SECONDS
from .definitions import is_name
from .unparsed import last_name

_ANCHORS_TO_WHOLE_TEXT = re.compile(r"\\[Az]|\(\?\w*-")
_LONGEST_REASON = 200


class Matching(Enum):
    """How the text is meant."""

    NAME = auto()
    LITERAL = auto()
    REGEX = auto()


class Sought(NamedTuple):
    """What to look for."""

    text: str
    matching: Matching = Matching.NAME
    ignore_case: bool = False


class MatchingLine(NamedTuple):
    """A line of a chunk in which the text was found."""

    at: int
    """How many lines of the chunk come before it."""
    text: str
    column: int


class TextPattern:
    """A whole name or an exact text."""

    def __init__(self, sought: Sought) -> None:
        exact = re.escape(sought.text)
        whole_word = rf"{exact}(?<!\w{exact})(?!\w)"  # `re` skips ahead to a literal
        flags = re.IGNORECASE if sought.ignore_case else re.NOFLAG
        self._is_name = sought.matching is Matching.NAME
        self._pattern = re.compile(whole_word if self._is_name else exact, flags)
        self._any_case = _compiled(sought.text, ignore_case=True, literal=True) if sought.ignore_case else None
        self.required = "" if sought.ignore_case else sought.text
        """Text that every matching chunk holds, letter for letter."""

    def lines(self, chunk: str) -> list[MatchingLine]:
        """The lines of a chunk that match."""
        if self._any_case and not self._any_case.search(chunk.encode()):  # much quicker than `re` without case
            return []
        numbered = enumerate(chunk.split("\n"))
        return [MatchingLine(at, line, match.start()) for at, line in numbered if (match := self._pattern.search(line))]

    def names(self, chunk: str) -> set[str]:
        """The ways in which a chunk spells the name. An exact text is no name."""
        return set(self._pattern.findall(chunk)) if self._is_name else set()


class RegexPattern:
    """A regular expression, tried on each line alone. It serves one search, for at most `REGEX_SECONDS`."""

    required = ""

    def __init__(self, sought: Sought) -> None:
        self._in_line = _compiled(sought.text, sought.ignore_case)
        if self._in_line.programsize > MAX_REGEX_STEPS:
            raise BadInputError("the regular expression is too large; use smaller counts in {}, or split it")
        self._in_chunk = None
        if not _ANCHORS_TO_WHOLE_TEXT.search(sought.text):
            self._in_chunk = _compiled(f"(?m){sought.text}", sought.ignore_case)
        self._deadline = time.monotonic() + REGEX_SECONDS

    def lines(self, chunk: str) -> list[MatchingLine]:
        """The lines of a chunk that match. Raises TimeoutError once the time is up."""
        self._check_clock()
        encoded = chunk.encode()
        if self._in_chunk and len(encoded) <= 2 * MAX_MATCH_BYTES and not self._in_chunk.search(encoded):
            return []
        found = []
        for at, line in enumerate(encoded.split(b"\n")):
            if (start := next(self._match_starts(line), None)) is not None:
                found.append(MatchingLine(at, line.decode(), len(line[:start].decode(errors="ignore"))))
        return found

    def names(self, chunk: str) -> set[str]:
        """None: what a pattern matches is not taken for a name."""
        return set()

    def _match_starts(self, line: bytes) -> Iterator[int]:
        """RE2 cannot be interrupted, so a very long line is searched in overlapping pieces."""
        for start in range(0, max(len(line) - MAX_MATCH_BYTES, 1), MAX_MATCH_BYTES):
            self._check_clock()
            if match := self._in_line.search(line, start, start + 2 * MAX_MATCH_BYTES):
                yield match.start()

    def _check_clock(self) -> None:
        if time.monotonic() > self._deadline:
            raise TimeoutError


def could_match(sought: Sought, text: str) -> bool:
    """A quick test of a whole file's text. It is never false for one with a matching line."""
    if sought.matching is Matching.REGEX:
        try:
            return bool(RegexPattern(sought).lines(text))
        except TimeoutError:
            return True
    wanted = last_name(sought.text) if sought.matching is Matching.NAME and is_name(sought.text) else sought.text
    return wanted.strip().removesuffix("()").casefold() in text.casefold()


def _compiled(text: str, ignore_case: bool, *, literal: bool = False) -> Any:
    import re2  # slow to load, and a plain `refs` has no use for it

    options = re2.Options()
    options.case_sensitive, options.literal = not ignore_case, literal
    options.never_capture, options.log_errors = True, False
    try:
        return re2.compile(text.encode(), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")[:_LONGEST_REASON]
        raise BadInputError(
            f"not a regular expression of RE2, which has no lookaround or backreferences ({reason}); "
            f"--literal finds exact text"
        ) from error
