"""Finds the fenced code blocks of Markdown text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_FENCE = re.compile(
    r"(?P<margin>[ \t>]*+(?:[-*+] ++|\d{1,9}[.)] ++)?)"  # indentation, quote marks, a list marker
    r"(?P<marks>`{3,}+(?=[^`]*+$)|~{3,}+)"
    r"(?P<label>.*)"
)
_EXTRA_INDENT_ALLOWED = 3


class FencedBlock(NamedTuple):
    """`lines[start:end]` is a code block with its fences. One that is never closed runs to the last line."""

    start: int
    end: int
    is_closed: bool


def fenced_blocks(lines: list[str], *, lenient: bool = False) -> Iterator[FencedBlock]:
    """The code blocks in `lines`, in order.

    `lenient` suits notes that people wrote: a fence may stand in a block quote, the closing one may be indented
    any way, and `~~~ a title ~~~` is an ornament.
    """
    start, opening = 0, None
    for index, line in enumerate(lines):
        fence = _match_fence(line, lenient) if "```" in line or "~~~" in line else None
        if fence is None:
            continue
        if opening is None:
            start, opening = index, fence
        elif _closes(fence, opening, lenient):
            yield FencedBlock(start, index + 1, is_closed=True)
            opening = None
    if opening is not None:
        yield FencedBlock(start, len(lines), is_closed=False)


def without_fenced_code(lines: list[str], *, lenient: bool = False, filler: str = "") -> list[str]:
    """A copy of `lines` with `filler` for each line of a closed block. A fence that never closes hides nothing."""
    prose = lines.copy()
    for start, end, is_closed in fenced_blocks(lines, lenient=lenient):
        if is_closed:
            prose[start:end] = [filler] * (end - start)
    return prose


def _match_fence(line: str, lenient: bool) -> re.Match[str] | None:
    fence = _FENCE.match(line)
    if fence is None:
        return None
    if lenient:
        is_ornament = fence["marks"].startswith("~") and "~" in fence["label"]
        return None if is_ornament else fence
    return None if ">" in fence["margin"] else fence


def _closes(fence: re.Match[str], opening: re.Match[str], lenient: bool) -> bool:
    if not fence["marks"].startswith(opening["marks"]) or fence["label"].strip():
        return False
    if lenient:
        return True
    extra_indent = len(fence["margin"].expandtabs(4)) - len(opening["margin"].expandtabs(4))
    return not fence["margin"].strip() and extra_indent <= _EXTRA_INDENT_ALLOWED
