"""Loads a grammar and our query for it on first use, and runs both against a deadline."""

import functools
import importlib
import re
import time
from collections.abc import Sequence
from pathlib import Path

from tree_sitter import Language, Node, Parser, Query, QueryCursor, Range, Tree

Match = tuple[int, dict[str, list[Node]]]
"""The position of a pattern in its query, and the nodes that it captured."""

_QUERIES = Path(__file__).with_name("queries")
_ENTRY_POINTS = {
    "csharp": ("c_sharp", "language"),
    "php": ("php", "language_php"),
    "tsx": ("typescript", "language_tsx"),
    "typescript": ("typescript", "language_typescript"),
}
_QUERY_FILES = {
    "cpp": ("cpp", "c"),
    "javascript": ("javascript", "ecmascript", "jsx"),
    "tsx": ("typescript", "ecmascript", "jsx"),
    "typescript": ("typescript", "ecmascript"),
}
_READ_SIZE = 16_384
_MACROS = re.compile(
    rb"""
      ^[ \t]* (?P<alone> [A-Z][A-Z0-9]*_\w+ (?:\( (?:[^()\n]|\([^()\n]*\))* \))? :? ) [ \t]* (?://.*)? $ (?!\s*[{}])
    | \b(?:class|struct) [ ] (?P<before_name> [A-Z][A-Z0-9_]+ ) (?= [ ] (?!final\b) \w+ \s* (?:final\s*)? [:{] )
    """,
    re.MULTILINE | re.VERBOSE,
)


@functools.cache
def grammar_of(language: str) -> Language:
    package, entry_point = _ENTRY_POINTS.get(language, (language, "language"))
    return Language(getattr(importlib.import_module(f"tree_sitter_{package}"), entry_point)())


@functools.cache
def query_of(language: str) -> Query:
    names = _QUERY_FILES.get(language, (language,))
    return Query(grammar_of(language), "\n".join((_QUERIES / f"{name}.scm").read_text("utf-8") for name in names))


def parse(language: str, source: bytes, deadline: float, ranges: Sequence[Range] = ()) -> Tree:
    """The tree of `source`, or of some ranges of it. Raises TimeoutError once `time.monotonic()` passes `deadline`.

    A new parser costs microseconds, and spares us sharing one between threads or resetting a cancelled one.
    """
    parser = Parser(grammar_of(language))
    if ranges:
        parser.included_ranges = ranges
    try:
        # Only a parse that reads through a function can be cancelled.
        return parser.parse(
            lambda at, _point: source[at : at + _READ_SIZE],
            progress_callback=lambda _at, _has_error: time.monotonic() > deadline,
        )
    except ValueError as error:
        raise TimeoutError from error


def parse_around_macros(language: str, source: bytes, tree: Tree, deadline: float) -> Tree:
    """A second try at C or C++ with errors, since one bare macro can cost the grammar the whole class after it.

    Macros alone on a line, and the one in `class API Name`, become spaces, so every position stays true.
    """
    blanked = bytearray(source)
    for macro in _MACROS.finditer(source):
        start, end = macro.span("alone" if macro["alone"] else "before_name")
        blanked[start:end] = b" " * (end - start)
    return tree if blanked == source else parse(language, bytes(blanked), deadline)


def find_matches(language: str, tree: Tree, deadline: float) -> list[Match]:
    """Every match of the language's query. A cancelled query returns a part silently, so that raises TimeoutError."""
    cursor = QueryCursor(query_of(language))
    matches = cursor.matches(tree.root_node, progress_callback=lambda _at: time.monotonic() > deadline)
    if time.monotonic() > deadline:
        raise TimeoutError
    return matches
