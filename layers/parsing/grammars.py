"""Loads a grammar and our query for it, runs both against a deadline, and reads on past syntax errors.

What a grammar would misread, such as Flow's types or C whose `#if` branches each open a block, is overwritten with as
many spaces, so every position stays true.
"""

import functools
import importlib.util
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from tree_sitter import Language, Node, Parser, Query, QueryCursor, Range, Tree

Match = tuple[int, dict[str, list[Node]]]
"""The position of a pattern in its query, and the nodes that it captured."""

_QUERIES = Path(__file__).with_name("queries")
_ENTRY_POINTS = {
    "csharp": ("tree_sitter_c_sharp", "language"),
    "dart": ("tree_sitter_dart_orchard", "language"),
    "dockerfile": ("tree_sitter_containerfile", "language"),
    "groovy": ("dekobon_tree_sitter_groovy", "language"),
    "ocaml": ("tree_sitter_ocaml", "language_ocaml"),
    "php": ("tree_sitter_php", "language_php"),
    "tsx": ("tree_sitter_typescript", "language_tsx"),
    "typescript": ("tree_sitter_typescript", "language_typescript"),
}
_QUERY_FILES = {
    "cpp": ("cpp", "c"),
    "javascript": ("javascript", "ecmascript", "jsx"),
    "objc": ("objc", "c"),
    "scss": ("scss", "css"),
    "tsx": ("typescript", "ecmascript", "jsx"),
    "typescript": ("typescript", "ecmascript"),
}
_CAPSULE_NAME = b"tree_sitter.Language"
_READ_SIZE = 1024
"""Small, since the text of any node, as a query's predicates ask for it, costs at least one whole read."""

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

_WITH_PREPROCESSOR = frozenset({"c", "cpp", "csharp", "objc"})
_CONDITION = re.compile(rb"^[ \t]*+#[ \t]*+(if|el|endif)(?:\\\r?\n|.)*+", re.MULTILINE)
_NEVER = re.compile(rb"[ \t]*#[ \t]*if[ \t]+0\b")
_NOT_CODE = re.compile(
    rb"""/\*[\s\S]*?(?:\*/|\Z)|//.*|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.){1,4}'|^[ \t]*+#(?:\\\r?\n|.)*+""",
    re.MULTILINE,
)
_VISIBLE = re.compile(rb"[^\r\n]")
_DEEPEST_CONDITION = 20

_FLOW_PRAGMA = re.compile(rb"@(?:no)?flow\b")
_PRAGMA_BYTES = 2000
_TYPE_SYNTAX = re.compile(
    rb"^(?:import type(?:of)? |(?:export )?(?:opaque )?type \w+\b.*=|.*\bfunction\b.*\): )", re.MULTILINE
)
_FLOW_ONLY = re.compile(
    rb"""
      (?<=[:<,=|(][ ])\?(?=[\w{(\[])  |  (?<=[<(])\?(?=[\w{])     # a type that may be null
    | (?<=\{)\|  |  \|(?=\})                                      # an exact object
    | (?<=[\s{<])[+-](?=\w+\??:[ ]|\[\w+:)                        # variance
    | \bopaque(?=[ ]type\b)  |  (?<=import[ ]type)of\b  |  %checks\b
    | (?<=[\w)\]}]):[ ]any(?=\))                                  # the usual cast
    """,
    re.VERBOSE,
)
_FLOW_FUNCTION = re.compile(rb"(?m)^((?:export (?:default )?)?)component(?= [A-Z]\w*[(<])")


@functools.cache
def grammar_of(language: str) -> Language:
    """The tree-sitter grammar of a language, loaded from its own package."""
    package, entry_point = _entry_point(language)
    pointer = getattr(importlib.import_module(package), entry_point)()
    return Language(_as_capsule(pointer) if isinstance(pointer, int) else pointer)


@functools.cache
def is_installed(language: str) -> bool:
    """Whether a grammar's package is there. Some are in an extra."""
    return importlib.util.find_spec(_entry_point(language)[0]) is not None


def _entry_point(language: str) -> tuple[str, str]:
    return _ENTRY_POINTS.get(language, (f"tree_sitter_{language}", "language"))


def _as_capsule(address: int) -> object:
    """The SCSS wheel gives a bare address, a form that tree-sitter has deprecated."""
    import ctypes

    signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
    return signature(("PyCapsule_New", ctypes.pythonapi))(address, _CAPSULE_NAME, None)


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


def parse_with_recovery(language: str, source: bytes, deadline: float) -> list[Tree]:
    """The file's tree, then a tree for the rest of the file after each stretch that the grammar could not read."""
    tree = parse(language, source, deadline)
    if not tree.root_node.has_error or len(source) > _LARGEST_RETRIED:
        return [tree]
    if language in _UNKNOWN_TO_GRAMMAR:
        source, changes = _UNKNOWN_TO_GRAMMAR[language].subn(_blank_out_word, source)
        tree = parse(language, source, deadline) if changes else tree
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


def as_grammar_reads(language: str, source: bytes, deadline: float) -> tuple[str, bytes]:
    """The grammar that reads `source` best, and the bytes to give it."""
    if language in _WITH_PREPROCESSOR:
        return language, _with_one_branch(source)
    if language == "javascript" and _is_flow(source, deadline):
        source = _FLOW_FUNCTION.sub(rb"\1function ", source)
        return "tsx", _FLOW_ONLY.sub(lambda found: _blanked(found[0]), source)
    return language, source


def _blanked(source: bytes) -> bytes:
    """As many spaces, with the line ends kept."""
    return _VISIBLE.sub(b" ", source)


def _is_flow(source: bytes, deadline: float) -> bool:
    if _FLOW_PRAGMA.search(source, 0, _PRAGMA_BYTES):
        return True
    may_have_types = b"type " in source or b"): " in source
    return (
        may_have_types
        and bool(_TYPE_SYNTAX.search(source))
        and parse("javascript", source, deadline).root_node.has_error
    )


@dataclass(slots=True)
class _Condition:
    """An `#if` that is still open."""

    branches: list[tuple[int, int]]
    """The bytes of each directive so far."""
    is_never: bool


def _with_one_branch(source: bytes) -> bytes:
    """Keeps one branch of each condition that cuts through a construct. Where branches are whole, all stay."""
    result = bytearray(source)
    open_conditions: list[_Condition] = []
    for directive in _CONDITION.finditer(source):
        if directive[1] == b"if":
            open_conditions.append(_Condition([directive.span()], bool(_NEVER.match(directive[0]))))
        elif open_conditions:
            open_conditions[-1].branches.append(directive.span())
            if directive[1] == b"endif":
                condition = open_conditions.pop()
                if len(open_conditions) < _DEEPEST_CONDITION:
                    _drop_rivals(result, condition)
    return bytes(result)


def _drop_rivals(source: bytearray, condition: _Condition) -> None:
    directives = condition.branches
    branches = [(start, end) for (_, start), (end, _) in pairwise(directives)]
    if len(branches) == 1 and not condition.is_never:
        return
    if all(_is_whole(bytes(source[start:end])) for start, end in branches):
        return
    kept = 1 if condition.is_never else 0
    for start, end in directives + branches[:kept] + branches[kept + 1 :]:
        source[start:end] = _blanked(bytes(source[start:end]))


def _is_whole(branch: bytes) -> bool:
    """Whether a branch closes what it opens, and does not stop in the middle of a declaration."""
    code = _NOT_CODE.sub(b"", branch).strip()
    is_balanced = code.count(b"{") == code.count(b"}") and code.count(b"(") == code.count(b")")
    return is_balanced and (b";" in code or not code.endswith(b")"))
