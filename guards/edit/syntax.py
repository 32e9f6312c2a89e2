"""Finds the syntax error that an edit adds. A grammar also stumbles on valid code, so each language gets its due trust.

Python is judged by Python, and Bash gets a second opinion from Bash. In Swift only an unmatched bracket counts; in C
and C++, that or a slip in a statement without macros.
"""

import ast
import os
import re
import subprocess
import sys
import threading
import warnings
from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from ...vaults.limits import PARSE_SECONDS
from .source import Occurrence, ParsedSource, ancestors_of, errors_in, line_of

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


def added_syntax_error(old: ParsedSource, new: ParsedSource) -> Occurrence | None:
    """Finds a syntax error that the new version has and the old one did not."""
    if new.language == "python":
        if not _python_error(old):
            return _python_error(new)
        if not _python_error(new):
            return None
    if new.language in ("c", "cpp"):
        before = [node for node in errors_in(old.root) if _is_plain_c(old, node)]
        after = [node for node in errors_in(new.root) if _is_plain_c(new, node)]
        return _added_bracket(old, new, _C_NOT_CODE) or _extra_error(old, new, before, after)
    if new.language == "swift":  # the grammar stumbles on one valid file in ten
        return _added_bracket(old, new, _SWIFT_NOT_CODE) if new.root.has_error else None
    if new.language == "javascript" and _NOT_PLAIN_SCRIPT.search(new.text):
        return None
    found = _extra_error(old, new, errors_in(old.root), errors_in(new.root))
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
            errors = [node for node in errors_in(source.root) if not _TYPE_DEFAULT.match(lines[line_of(node) - 1])]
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
