"""Second tries at source with syntax errors, where a grammar's own recovery gives up whole definitions."""

import re

from tree_sitter import Range, Tree

from .grammars import parse

_PREPROCESSOR = re.compile(
    rb"""
    ^[ \t]*+ (?:
        ( [A-Z][A-Z0-9]*_\w+ (?:\(.*\))? :? ) [ \t]* (?://.*)? $ (?!\s*[{}])                 # a macro alone on its line
      | ( \# [ \t]* (?:if|ifdef|ifndef|elif|else|endif)\b (?:[^\n/\\]|/[^*\n])* ) (?=$|/) )  # a condition
    | \b (?=[A-Zcs]) (?:
        ( [A-Z]+_(?:[A-Z]+_)?(?:TRY|CATCH) (?:[ ]?\([^()\n]*\))? ) (?=\s*{)                  # one for `try` or `catch`
      | (?:class|struct) [ ] ( [A-Z][A-Z0-9_]+ ) (?= [ ] (?!final\b) \w+ (?:[ ]final)? \s* [:{] ) )  # `class API Name`
    """,
    re.MULTILINE | re.VERBOSE,
)
_VARIANCE = re.compile(rb"(?m)(?:[<,]|^)[ \t]*+((?:in )?out|in)(?= [A-Z]\w*+\s*+(?:[=,>]|extends\b))")  # `<out T>`
_UNKNOWN_TO_GRAMMAR = {"c": _PREPROCESSOR, "cpp": _PREPROCESSOR, "typescript": _VARIANCE, "tsx": _VARIANCE}
_FRESH_START = re.compile(rb"\n\r?\n(?=[^\s)\]}])")
_MOST_RESTARTS = 5
_LARGEST_RETRIED = 300_000
"""Bytes. Reading a larger file several times could miss the deadline, and lose what the first reading found."""


def parse_with_recovery(language: str, source: bytes, deadline: float) -> list[Tree]:
    """The file's tree, then a tree for the rest of the file after each stretch that the grammar could not read."""
    tree = parse(language, source, deadline)
    if not tree.root_node.has_error or len(source) > _LARGEST_RETRIED:
        return [tree]
    if language in _UNKNOWN_TO_GRAMMAR:
        source, blanked = _UNKNOWN_TO_GRAMMAR[language].subn(_blank_out_word, source)
        tree = parse(language, source, deadline) if blanked else tree
    trees, start = [tree], 0
    for _ in range(_MOST_RESTARTS):
        start = _restart_byte(trees[-1], source, start)
        if not start:
            break
        rest = Range((source.count(b"\n", 0, start), 0), tree.root_node.end_point, start, len(source))
        trees.append(parse(language, source, deadline, [rest]))
    return trees


def _blank_out_word(found: re.Match[bytes]) -> bytes:
    """One bare macro can cost the grammar the whole class after it. Spaces in its place keep every position true."""
    word = found[found.lastindex or 0]
    return found[0].replace(word, b" " * len(word), 1)


def _restart_byte(tree: Tree, source: bytes, after: int) -> int:
    """The first unindented paragraph that begins inside an unreadable stretch, or 0 if there is none."""
    pending = [tree.root_node]
    while pending:
        node = pending.pop()
        if node.has_error and (fresh := _FRESH_START.search(source, max(node.start_byte, after), node.end_byte)):
            if node.is_error:
                return fresh.end()
            pending.extend(reversed(node.children))
    return 0
