"""Outlines source code. One walker serves every language; what differs is in `queries/`.

`captures.py` lists what a query can say, and `symbols.py` nests the definitions that it finds.
"""

import time

from tree_sitter import Node, Range, Tree

from .approximate import fill_gaps, outline_approximately
from .captures import Captured
from .dialects import as_grammar_reads
from .grammars import find_matches, is_installed, parse, parse_with_recovery, query_of
from .languages import GRAMMARS, LANGUAGES
from .outline import Outline
from .symbols import nest_symbols


def outline_code(language: str, text: str, seconds: float = 5.0) -> Outline:
    """The definitions, mentions and imports of `text`. Never raises: what went wrong is in `Outline.problem`."""
    if language not in GRAMMARS:
        return Outline(problem=f"there is no grammar for {language}")
    if language not in LANGUAGES and not is_installed(language):
        return outline_approximately(text)
    try:
        query_of(language)  # loading is not this file's fault, so it comes before the clock starts
        outline = _outline(language, text.encode("utf-8", "replace"), time.monotonic() + seconds)
    except TimeoutError:
        return Outline(problem=f"parsing took more than {seconds:g} s")
    except Exception as error:  # a missing or mismatched grammar must cost one file's structure, not the index
        return Outline(problem=f"the {language} parser failed: {error}")
    if outline.error_line is not None and language not in LANGUAGES:
        fill_gaps(outline, text)
    return outline


def _outline(language: str, source: bytes, deadline: float) -> Outline:
    language, readable = as_grammar_reads(language, source, deadline)
    trees = parse_with_recovery(language, readable, deadline)
    found = Captured(source, query_of(language))
    for tree in trees:
        found.add(find_matches(language, tree, deadline))
    while found.macro_bodies:
        inside = parse(language, readable, deadline, [_between_braces(found.macro_bodies.pop())])
        found.add(find_matches(language, inside, deadline))
    mentions = [found.mentions[byte] for byte in sorted(found.mentions.keys() - found.definitions.keys())]
    imports, aliases = found.imports()
    symbols = nest_symbols(found, deadline)
    return Outline(symbols, mentions, imports, _error_line(trees[0]), aliases=aliases, code=found.code())


def _between_braces(node: Node) -> Range:
    (first_row, first_column), (last_row, last_column) = node.start_point, node.end_point
    return Range(
        (first_row, first_column + 1), (last_row, max(last_column - 1, 0)), node.start_byte + 1, node.end_byte - 1
    )


def _error_line(tree: Tree) -> int | None:
    node = tree.root_node
    if not node.has_error:
        return None
    while (child := next((child for child in node.children if child.has_error), None)) is not None:
        node = child
    return node.start_point[0] + 1
