"""Loads a grammar and our query for it on first use, and runs both against a deadline."""

import functools
import importlib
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


@functools.cache
def grammar_of(language: str) -> Language:
    """The tree-sitter grammar of a language, loaded from its own package."""
    package, entry_point = _ENTRY_POINTS.get(language, (language, "language"))
    return Language(getattr(importlib.import_module(f"tree_sitter_{package}"), entry_point)())


@functools.cache
def query_of(language: str) -> Query:
    """Our compiled query for a language, from the files in `queries/`."""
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
            lambda offset, _point: source[offset : offset + _READ_SIZE],
            progress_callback=lambda _offset, _has_error: time.monotonic() > deadline,
        )
    except ValueError as error:
        raise TimeoutError from error


def find_matches(language: str, tree: Tree, deadline: float) -> list[Match]:
    """Every match of the language's query. A cancelled query returns a part silently, so that raises TimeoutError."""
    cursor = QueryCursor(query_of(language))
    matches = cursor.matches(tree.root_node, progress_callback=lambda _offset: time.monotonic() > deadline)
    if time.monotonic() > deadline:
        raise TimeoutError
    return matches
