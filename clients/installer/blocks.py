"""Adds lines to the end of a text, and takes them out so that the text is again what it was."""

import re

_LINE_BREAK = re.compile(r"[\r\n]")
_LAST_NEWLINE = re.compile(r"(?:\r\n|\r|\n)\Z")
_LAST_BLANK_LINE = re.compile(r"(?:(?<=\n)\r?\n|(?<=\r)\r)\Z")


def newline_of(text: str) -> str:
    """The line end that `text` uses. Never a lone CR, which does not end a line for git."""
    found = _LINE_BREAK.search(text)
    return "\r\n" if found and found[0] == "\r" else "\n"


def append(text: str, lines: list[str]) -> str:
    """Adds lines after a blank line. A text with no final newline keeps that habit, so that `cut` can undo this."""
    newline = newline_of(text)
    block = newline.join(lines)
    if not text:
        return block + newline
    return text + newline + block + newline if text.endswith("\n") else text + newline * 2 + block


def cut(text: str, start: int, end: int) -> str:
    """Removes the whole lines from `start` to `end`, and the blank line before them."""
    before = _LAST_BLANK_LINE.sub("", text[:start])
    return before + text[end:] if text[end - 1] in "\r\n" else _LAST_NEWLINE.sub("", before)


def with_block(text: str, first: str, last: str, lines: list[str] | None) -> str:
    """`text` with `lines` between the two marker lines, or with no such block. Raises ValueError for a lone marker."""
    spans = _marked_blocks(text, first, last)
    for start, end in reversed(spans if lines is None else spans[1:]):
        text = cut(text, start, end)
    if lines is None:
        return text
    if not spans:
        return append(text, [first, *lines, last])
    start, end = spans[0]
    before_line_end = len(text[:end].rstrip("\r\n"))
    return text[:start] + newline_of(text).join([first, *lines, last]) + text[before_line_end:]


def _marked_blocks(text: str, first: str, last: str) -> list[tuple[int, int]]:
    marker = rf"(?<![^\r\n])[^\S\r\n]*(?:({_any_spacing(first)})|{_any_spacing(last)})[^\S\r\n]*(?:\r\n|\r|\n|\Z)"
    marks = list(re.finditer(marker, text, re.IGNORECASE))
    openings, closings = marks[::2], marks[1::2]
    if len(openings) != len(closings) or not all(mark[1] for mark in openings) or any(mark[1] for mark in closings):
        raise ValueError(f"the lines `{first}` and `{last}` are not in pairs; restore the missing one, or delete both")
    return [(opening.start(), closing.end()) for opening, closing in zip(openings, closings, strict=True)]


def _any_spacing(marker: str) -> str:
    return r"[^\S\r\n]*".join(map(re.escape, marker.split()))
