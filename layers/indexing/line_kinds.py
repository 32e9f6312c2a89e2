"""Tells a file's comments, imports, headers and branches from its other lines, for ranking and excerpts.

It goes by the marks that most languages share, so it also serves those without a grammar. A wrong guess only moves a
line in the order of what is shown.
"""

import re
from collections.abc import Iterator
from itertools import repeat

from ...vaults.index.schema import LineKind
from ..parsing.outline import Symbol
from ..text.terms import terms

_BRANCH_WORDS = "if elif elsif elseif else for foreach while try except catch rescue match switch case when unless"
_EXIT_WORDS = "return raise throw yield"
_IMPORT_WORDS = "import from include use using package namespace require"
_BY_FIRST_TERM = {
    "": int(LineKind.EMPTY),
    **dict.fromkeys(terms(_BRANCH_WORDS), int(LineKind.BRANCH)),
    **dict.fromkeys(terms(_EXIT_WORDS), int(LineKind.EXIT)),
    **dict.fromkeys(terms(_IMPORT_WORDS), int(LineKind.IMPORT)),
}
_FIRST_TERM = re.compile(r"\n([^ \n]*+)")
# `#include`, `#[derive]` and `#private` are code.
_COMMENTS = re.compile(r"(?:\n[ \t]*+(?:(?://|#(?![a-z\[{])|--[ -])[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)))++")
_BEFORE_DOCSTRING = re.compile(r"[ \t]*(?:@\w*doc )?[ru]?")
_LONGEST_HEADER = 20


def code_line_kinds(lines: list[str], term_text: str, symbols: list[Symbol]) -> bytes:
    """The `LineKind` of each line of a program. `term_text` has the terms of each line."""
    kinds = bytearray(map(_BY_FIRST_TERM.get, _FIRST_TERM.findall(f"\n{term_text}"), repeat(int(LineKind.PLAIN))))
    del kinds[len(lines) :]
    for symbol in symbols:
        if symbol.kind in ("class", "function") and symbol.line < symbol.end <= len(lines):
            first, last = symbol.start - 1, header_end(lines, symbol.line - 1)
            kinds[first : last + 1] = bytes([LineKind.HEADER]) * (last + 1 - first)
    text = "\n".join(["", *lines])
    for spans in (_docstrings(text), map(re.Match.span, _COMMENTS.finditer(text))):
        line = counted_to = 0
        for start, end in spans:
            line += text.count("\n", counted_to, start)
            counted_to = start
            count = text.count("\n", start, end)
            kinds[line : line + count] = bytes([LineKind.COMMENT]) * count
    return bytes(kinds)


def prose_line_kinds(term_counts: list[int]) -> bytes:
    """The `LineKind` of each line of any other text, from how many terms each has."""
    return bytes(map(bool, term_counts))  # `EMPTY` is 0, and `PLAIN` 1


def header_end(lines: list[str], first: int) -> int:
    """The index of the line that closes the parentheses of a header, which begins at index `first`."""
    depth = 0
    for last in range(first, min(first + _LONGEST_HEADER, len(lines))):
        depth += lines[last].count("(") - lines[last].count(")")
        if depth <= 0:
            return last
    return first


def _docstrings(text: str) -> Iterator[tuple[int, int]]:
    """Where the triple-quoted strings that open a line are, each from the line end before it."""
    end = 0
    while (start := text.find('"""', end)) >= 0 and (closing := text.find('"""', start + 3)) >= 0:
        line_start = text.rfind("\n", end, start)
        end = closing + 3
        if line_start >= 0 and _BEFORE_DOCSTRING.fullmatch(text, line_start + 1, start):
            yield line_start, end
