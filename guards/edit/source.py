"""Parses one version of a file for all the edit checks, and finds the syntax error that an edit adds.

A grammar also stumbles on valid code, so each language gets its due trust. Python is judged by Python, and Bash gets a
second opinion from Bash. In Swift only an unmatched bracket counts; in C and C++, that or a slip in a statement
without macros.
"""

import ast
import os
import re
import subprocess
import sys
import threading
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from tree_sitter import Node

from ...layers.parsing.grammars import parse_with_recovery
from ...vaults.limits import PARSE_SECONDS

SCRIPTS = ("javascript", "typescript", "tsx")

_NAMED_SCOPE = re.compile(r"(?:function|method|class|constructor|interface|trait)\w*_(?:definition|declaration|item)")
_NAME_FIELD_OF_HOLDER = {
    "variable_declarator": "name",
    "pair": "key",
    "assignment_expression": "left",
    "public_field_definition": "name",
    "field_definition": "property",
}
_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|testing|__tests__|__mocks__|spec|fixtures?|mocks?)/", re.IGNORECASE)
_TEST_NAME = re.compile(r"(?:^|/)(?:test_[^/]*|tests?|conftest|[^/]*[._](?:test|spec)s?|[^/]*Tests?)\.\w+$")

# Valid syntax that a grammar cannot read, each with a spelling that it can.
_SCRIPT_GAPS = [
    (rb"""(?<=["']) (?:with|assert) \{[^{}\n]*\}""", b""),  # an import's attributes
    (rb"(?<=import )defer (?=\*)|(?<=export )type (?=\*)", b""),
    (rb"(?<=\w as )(?:null|true|false|void|class|function|enum|in|new|delete|catch|instanceof)(?=\s*[,}])", b"name"),
]
_JSX_GAPS = [
    (rb"(?<!&)&(?![&=])(?![\w#]+;)", b"|"),  # in text or an attribute; as an operator, the one does for the other
    (rb"(?<=\s)(?:in|instanceof)(?==[{\"'])", b"name"),
]
_TYPESCRIPT_GAPS = [
    (rb"""(?:typeof )?import\(["'][^"'\n]*["']\)(?=[.>\[])""", b"Module"),
    (rb"(?<=[\w)])<((?:=>|[^<>`]|<[^<>`]*+>){1,500}+)>(?=`)", rb"<\1>()"),  # a tagged template with type arguments
    (rb"(?:\babstract|(?<=[\[,])\s?(?:symbol|string|number|object|boolean))(?=\??:)", rb"\g<0>_"),  # as a name
    (rb"(?<=[\w>\])])\n(?=\s*(?:/\*(?s:.*?)\*/\s*)?<\s*[A-Z]\w*(?: extends |,|>\())", b";\n"),  # a member before `<T>(`
]
_GRAMMAR_GAPS = {
    "javascript": _SCRIPT_GAPS + _JSX_GAPS,
    "typescript": _SCRIPT_GAPS + _TYPESCRIPT_GAPS,
    "tsx": _SCRIPT_GAPS + _JSX_GAPS + _TYPESCRIPT_GAPS,
    "go": [(rb"\bnew(?=\()", b"new_")],  # of a value
    "java": [(rb"(?m)(?<=^import )module ", b""), (rb"\bsuper(?=\()", b"parent"), (rb"@\w+ ?(?=\.\.\.)", b"")],
    "kotlin": [
        (rb"\b((?:class|object|interface)\b[^{}\n]*+\{.*[^\s;{]) *\}", rb"\1; }"),  # a body on one line
        (rb"\b(?:dynamic|open|data|inner|sealed|actual|expect)(?=\s*[^\w\s@`])", rb"\g<0>_"),  # as a name
        (rb"(?m)^([ \t]*+is [\w.<>*?]+) if .*(?= ->)", rb"\1"),
        (rb'(?m)^[ \t]*+context\(\w+:.*\)$|\$\$+(?=")', b""),
    ],
    "rust": [
        (rb"\b(try|str)(?=!)", rb"\1_"),  # a macro with a keyword's name
        (rb"\b(?:safe (?=fn|static)|unsafe (?=static))", b""),
        (rb"#\[cfg\([^\[\]\n]*\)\]", b""),  # in a pattern
    ],
}

_NEWER_PYTHON = {
    (3, 12): re.compile(r"^\s*(?:type\s+\w+\s*[=\[]|(?:async\s+)?(?:def|class)\s+\w+\s*\[)|(?i:\b(?:r?f|fr)['\"]).*\{"),
    (3, 14): re.compile(r"^\s*except\*?\s+[\w.]+(?:\s*,\s*[\w.]+)+\s*:|(?i:\b(?:r?t|tr)['\"])"),
}
_TYPE_DEFAULT = re.compile(r"^\s*(?:type|(?:async\s+)?def|class)\s+\w+\s*\[[^()]*=|^\s*lazy\s+(?:import|from)\s")
_C_NOT_CODE = re.compile(
    r"""//(?:\\\n|[^\n])*+ | /\*.*?\*/ | \b(?:u8|[uUL])?R"(\w*)\(.*?\)\1"
    | "(?:\\.|[^"\\\n])*+" | '(?:\\[^\n][^'\n]{0,8}|[^'\\\n])'
    | ^[ \t]*+\#[ \t]*+(?P<directive>\w*+)(?:\\\n|/\*.*?\*/|[^\n])*+""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_SWIFT_NOT_CODE = re.compile(
    r"""//[^\n]*+ | /\*.*?\*/ | (\#++)("{3}|["/]).*?\2\1 | "{3}(?:\\.|[^\\])*?"{3}
    | " (?: \\\( (?:[^()"\n] | "[^"\n]*+" | \( (?:[^()"\n]|"[^"\n]*+")*+ \))*+ \) | \\. | [^"\\\n] )*+ "
    | (?<=[ (]) /(?![ =]) (?:\\.|[^/\\\n])++ /  # a regular expression""",
    re.VERBOSE | re.DOTALL,
)
_C_BEYOND_GRAMMAR = re.compile(
    r"\b(?:_*[A-Z][A-Z0-9_]+|_[A-Z_]\w+|operator|typename|template|decltype|requires|va_arg|asm|new|delete|consteval|complex)\b"
    r"|^\s*#|@|~\w+\(|\.\.\.|->\*|\.\*|::\*"
    r"|^([ \t]*+)(?!(?:if|for|while|switch)\b)\w+\s*\(.*\)(?:\s*\{|\n\1[ \t])",  # a macro that stands for a loop
    re.MULTILINE,
)
_BRACKET = re.compile(r"[()\[\]{}]")
_OPENER_OF = {")": "(", "]": "[", "}": "{"}
_NOT_PLAIN_SCRIPT = re.compile(r"@flow\b|^\s*\{%.*%\}|^---\n", re.MULTILINE)
_warnings_lock = threading.Lock()


class Occurrence(NamedTuple):
    """Something that a check found in one version."""

    line: int
    owner: str
    """The qualified name of the definition around it, by which it is known in the other version."""
    what: str


class ParsedSource:
    """A file's text with its syntax tree. Raises TimeoutError if the text cannot be parsed in time."""

    def __init__(self, language: str, path: str, text: str) -> None:
        self.language, self.path, self.text = language, path, text
        self.data = text.encode("utf-8", "replace")
        deadline = time.monotonic() + PARSE_SECONDS
        self.root = parse_with_recovery(language, self.data, deadline)[0].root_node
        if self.root.has_error and (plain := _bridge_grammar_gaps(language, self.data)) != self.data:
            root = parse_with_recovery(language, plain, deadline)[0].root_node
            if len(_errors_in(root)) <= len(_errors_in(self.root)):
                self.data, self.root = plain, root

    @cached_property
    def by_type(self) -> dict[str, list[Node]]:
        """The named nodes, grouped by their type."""
        found = defaultdict(list)
        for node in subtree_of(self.root):
            found[node.type].append(node)
        return dict(found)

    @cached_property
    def is_test(self) -> bool:
        """Whether the path is that of a test or of its support code."""
        return bool(_TEST_FOLDER.search(self.path) or _TEST_NAME.search(self.path))

    @cached_property
    def definitions(self) -> set[str]:
        """The qualified names of the functions and classes."""
        kinds = (kind for kind in self.by_type if _NAMED_SCOPE.fullmatch(kind) or kind == "arrow_function")
        return {self.owner_of(node) for node in self.nodes(*kinds, "function_expression")}

    def nodes(self, *types: str) -> list[Node]:
        """Lists the nodes of the given types."""
        return [node for kind in types for node in self.by_type.get(kind, ())]

    def text_of(self, node: Node | None) -> str:
        """Returns a node's text, which is empty for None."""
        return self.data[node.start_byte : node.end_byte].decode("utf-8", "replace") if node else ""

    def field(self, node: Node, name: str) -> str:
        """Returns the text of a node's field, which is empty if it has none."""
        return self.text_of(node.child_by_field_name(name))

    def name_of(self, node: Node) -> str:
        """A definition's own name, or that of the variable or key that holds it."""
        if node.type in ("arrow_function", "function_expression") and (holder := node.parent):
            return (
                self.field(holder, _NAME_FIELD_OF_HOLDER[holder.type]) if holder.type in _NAME_FIELD_OF_HOLDER else ""
            )
        return self.field(node, "name") if _NAMED_SCOPE.fullmatch(node.type) else ""

    def owner_of(self, node: Node) -> str:
        """Returns the qualified name of the innermost definition at or around a node."""
        return ".".join(filter(None, map(self.name_of, reversed([node, *ancestors_of(node)]))))

    def occurrence(self, node: Node, what: str) -> Occurrence:
        """Records that a check found `what` at a node."""
        return Occurrence(line_of(node), self.owner_of(node), what)


def subtree_of(top: Node) -> Iterator[Node]:
    """Yields `top` and every named node in it, in the order of the text."""
    pending = [top]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.named_children)


def ancestors_of(node: Node) -> Iterator[Node]:
    """Yields a node's ancestors, from its parent outwards."""
    parent = node.parent
    while parent:
        yield parent
        parent = parent.parent


def _errors_in(root: Node) -> list[Node]:
    """Finds the innermost syntax errors: an outer one only says that there is one inside."""
    if not root.has_error:
        return []
    found, pending = [], [root]
    while pending:
        node = pending.pop()
        if inner := [child for child in node.children if child.has_error]:
            pending += reversed(inner)
        else:
            found.append(node)
    return found


def statements_of(body: Node) -> list[Node]:
    """Lists a body's statements, without comments and docstrings."""
    return [node for node in body.named_children if "comment" not in node.type and not _is_string(node)]


def line_of(node: Node) -> int:
    """Returns the number of a node's first line, counting from 1."""
    return node.start_point[0] + 1


def added_occurrences(
    before: list[Occurrence], after: list[Occurrence], old: ParsedSource, new: ParsedSource
) -> list[Occurrence]:
    """Finds the occurrences in `after` that none in `before` accounts for, allowing for renamed definitions."""
    allowance = Counter(_match_key(occurrence, new) for occurrence in before)
    added = []
    for occurrence in after:
        key = _match_key(occurrence, old)
        allowance[key] -= 1
        if allowance[key] < 0:
            added.append(occurrence)
    return added


def _match_key(occurrence: Occurrence, other_version: ParsedSource) -> tuple[str, str | None]:
    """Owners that the other version lacks may have been renamed, so they all match each other."""
    owner_is_in_both = not occurrence.owner or occurrence.owner in other_version.definitions
    return occurrence.what, occurrence.owner if owner_is_in_both else None


def _is_string(node: Node) -> bool:
    return node.type == "expression_statement" and node.named_children[0].type in ("string", "concatenated_string")


def _bridge_grammar_gaps(language: str, source: bytes) -> bytes:
    """Rewrites the valid syntax that the grammar cannot read, keeping every line in its place."""
    for pattern, replacement in _GRAMMAR_GAPS.get(language, ()):
        source = re.sub(pattern, replacement, source)
    return source if source.endswith(b"\n") else source + b"\n"


def added_syntax_error(old: ParsedSource, new: ParsedSource) -> Occurrence | None:
    """Finds a syntax error that the new version has and the old one did not."""
    if new.language == "python":
        if not _python_error(old):
            return _python_error(new)
        if not _python_error(new):
            return None
    if new.language in ("c", "cpp"):
        before = [node for node in _errors_in(old.root) if _is_plain_c(old, node)]
        after = [node for node in _errors_in(new.root) if _is_plain_c(new, node)]
        return _added_bracket(old, new, _C_NOT_CODE) or _extra_error(old, new, before, after)
    if new.language == "swift":  # the grammar stumbles on one valid file in ten
        return _added_bracket(old, new, _SWIFT_NOT_CODE) if new.root.has_error else None
    if new.language == "javascript" and _NOT_PLAIN_SCRIPT.search(new.text):
        return None
    found = _extra_error(old, new, _errors_in(old.root), _errors_in(new.root))
    return None if found and new.language == "bash" and _bash_accepts(new.data) else found


def _bash_accepts(script: bytes) -> bool:
    """A second opinion, since the grammar misses some corners of the language. With `-n`, Bash runs nothing."""
    command = ["bash", "--norc", "-O", "extglob", "-n"]
    try:
        done = subprocess.run(
            command, input=script, capture_output=True, env={"PATH": os.defpath}, timeout=PARSE_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0


def _extra_error(old: ParsedSource, new: ParsedSource, before: list[Node], after: list[Node]) -> Occurrence | None:
    """Picks the error to report if `after` has more of them than `before`."""
    if len(after) <= len(before):
        return None
    known = Counter(old.text_of(node) for node in before)
    node = next((node for node in after if new.text_of(node) not in known), after[-1])
    near = new.text_of(node).strip().partition("\n")[0][:40]
    problem = f"`{node.type}` is missing" if node.is_missing or not near else f"cannot read `{near}`"
    return Occurrence(line_of(node), "", problem)


def _python_error(source: ParsedSource) -> Occurrence | None:
    """Finds a syntax error in Python.

    Python's own parser sees indentation, which the grammar forgives, but not the syntax of a later release.
    """
    try:
        with _warnings_lock, warnings.catch_warnings(action="ignore"):
            ast.parse(source.text)
    except SyntaxError as error:
        lines = source.text.split("\n")
        if _may_be_newer_python(error, lines):  # then the grammar decides
            errors = [node for node in _errors_in(source.root) if not _TYPE_DEFAULT.match(lines[line_of(node) - 1])]
            return _extra_error(source, source, [], errors)
        return Occurrence(error.lineno or 1, "", error.msg)
    except (ValueError, RecursionError, MemoryError):
        return Occurrence(1, "", "it is nested too deeply for Python to read")
    return None


def _may_be_newer_python(error: SyntaxError, lines: list[str]) -> bool:
    """Whether the line of an error looks like syntax that came after the running release."""
    if isinstance(error, IndentationError):
        return False
    if sys.version_info < (3, 12) and "f-string" in error.msg:
        return True
    number = error.lineno or 1
    line = lines[number - 1] if number <= len(lines) else ""
    if _TYPE_DEFAULT.match(line):
        return True
    return any(sys.version_info < since and syntax.search(line) for since, syntax in _NEWER_PYTHON.items())


def _is_plain_c(source: ParsedSource, node: Node) -> bool:
    """Whether an error lies in an ordinary statement. Macros and templates defeat the grammar in valid code."""
    ancestors = list(ancestors_of(node))
    statement = next(
        (each for each in (node, *ancestors) if each.parent and each.parent.type == "compound_statement"), None
    )
    if statement is None or node.type == "}" or any(each.is_error for each in ancestors):  # brackets are counted apart
        return False
    start = source.data.rfind(b"\n", 0, statement.start_byte) + 1
    end = source.data.find(b"\n", max(statement.end_byte, node.end_byte))
    end = source.data.find(b"\n", end + 1) if end >= 0 else end  # the cause may be on the next line
    lines = source.data[start : end if end >= 0 else None].decode("utf-8", "replace")
    if statement.parent and line_of(statement) == line_of(statement.parent):
        lines = lines.partition("{")[2]  # a function on one line
    return not _C_BEYOND_GRAMMAR.search(lines)


def _added_bracket(old: ParsedSource, new: ParsedSource, not_code: re.Pattern[str]) -> Occurrence | None:
    found = _unmatched_bracket(new.text, not_code)
    return found if found and not _unmatched_bracket(old.text, not_code) else None


def _unmatched_bracket(text: str, not_code: re.Pattern[str]) -> Occurrence | None:
    """Finds a bracket that matches no other, or else the last one that is never closed."""
    unclosed: list[re.Match[str]] = []
    for start, end in _code_spans(text, not_code):
        for bracket in _BRACKET.finditer(text, start, end):
            if bracket[0] not in _OPENER_OF:
                unclosed.append(bracket)
            elif not unclosed or unclosed.pop()[0] != _OPENER_OF[bracket[0]]:
                return _bracket_error(bracket, "matches no bracket")
    return _bracket_error(unclosed[-1], "is never closed") if unclosed else None


def _bracket_error(bracket: re.Match[str], problem: str) -> Occurrence:
    line = bracket.string.count("\n", 0, bracket.start()) + 1
    return Occurrence(line, "", f"`{bracket[0]}` {problem}")


def _code_spans(text: str, not_code: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """Yields the stretches of code between comments, strings and directives.

    Only the first branch of an `#if` is read, since each branch may open the same bracket.
    """
    skipping: list[bool] = []  # for each open `#if`
    start = 0
    for gap in not_code.finditer(text):
        if not any(skipping):
            yield start, gap.start()
        start = gap.end()
        directive = gap.groupdict().get("directive") or ""
        if directive.startswith("if"):
            words = gap[0].split()
            skipping.append(words[-1] == "0" and words[-2].endswith("if"))
        elif directive.startswith("el") and skipping:
            skipping[-1] = True
        elif directive == "endif" and skipping:
            skipping.pop()
    if not any(skipping):
        yield start, len(text)
