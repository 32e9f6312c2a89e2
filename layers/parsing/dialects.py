"""Prepares source that its grammar would misread: Flow's types, and C whose `#if` branches each open a block.

What is in the way is overwritten with as many spaces, so every position stays true.
"""

import re
from dataclasses import dataclass
from itertools import pairwise

from .grammars import parse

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


@dataclass(slots=True)
class _Condition:
    """An `#if` that is still open."""

    branches: list[tuple[int, int]]
    """The bytes of each directive so far."""
    is_never: bool


def as_grammar_reads(language: str, source: bytes, deadline: float) -> tuple[str, bytes]:
    """The grammar that reads `source` best, and the bytes to give it."""
    if language in _WITH_PREPROCESSOR:
        return language, _with_one_branch(source)
    if language == "javascript" and _is_flow(source, deadline):
        source = _FLOW_FUNCTION.sub(rb"\1function ", source)
        return "tsx", _FLOW_ONLY.sub(lambda found: blanked(found[0]), source)
    return language, source


def blanked(source: bytes) -> bytes:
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
        source[start:end] = blanked(bytes(source[start:end]))


def _is_whole(branch: bytes) -> bool:
    """Whether a branch closes what it opens, and does not stop in the middle of a declaration."""
    code = _NOT_CODE.sub(b"", branch).strip()
    is_balanced = code.count(b"{") == code.count(b"}") and code.count(b"(") == code.count(b")")
    return is_balanced and (b";" in code or not code.endswith(b")"))
