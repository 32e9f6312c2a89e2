"""Tests that an edit leaves with nothing that can fail, in Python, JavaScript and TypeScript."""

import re
from collections import Counter
from itertools import takewhile
from typing import NamedTuple

from tree_sitter import Node

from .source import SCRIPTS, Occurrence, ParsedSource, ancestors_of, line_of, statements_of, subtree_of

_ASSERTS = re.compile(
    r"(?i:assert|expect)|(?:^|\.)_*(?:check|verify|validate|ensure|compare|fail|raises|warns|deprecated_call|test_|should)"
    r"|^t\.(?!log|end|plan)"
)
_SCRIPT_TEST = re.compile(r"(?:it|test|specify)(?:\.(?:only|skip|concurrent|serial|each\b.*))*", re.DOTALL)
_SCRIPT_FUNCTIONS = ("arrow_function", "function_expression")
_LITERAL = r"""(?:[Tt]rue|[Ff]alse|None|null|\d+|"[^"]*"|'[^']*')"""
_ALWAYS_TRUE = re.compile(r"(?:True|not False|[1-9]\d*|\"[^\"]+\"|'[^']+'|(.+?) (?:==|is) \1|.* or True)", re.DOTALL)
_ONLY_LITERALS = re.compile(rf"\(\s*{_LITERAL}(?:\s*,\s*{_LITERAL})*\s*\)")
_COMPARES = re.compile(r"(?:^|\.)(?:expect|assert|assert(?:True|False|Equal|Is|IsNone)|assert\.\w+|t\.\w+)$")
_MAX_HELPERS_FOLLOWED = 100


class _Test(NamedTuple):
    """A test case: whether it can fail on an assertion, and what else it calls."""

    line: int
    name: str
    asserts: bool
    calls: set[str]


def gutted_tests(old: ParsedSource, new: ParsedSource) -> list[Occurrence]:
    """Finds the tests that asserted something before an edit and no longer do."""
    after = _find_tests(new)
    if all(test.asserts for test in after):
        return []
    before = _find_tests(old)
    old_names, new_names = {test.name for test in before}, {test.name for test in after}
    already_empty = Counter(test.name for test in before if not test.asserts)
    gutted = []
    for test in after:
        if test.asserts:
            continue
        if already_empty[test.name] > 0:
            already_empty[test.name] -= 1
            continue
        if test.name in old_names:
            originals = [old_test for old_test in before if old_test.name == test.name]
        else:
            originals = _renamed_from(test, [old_test for old_test in before if old_test.name not in new_names])
        # The assertions may have moved to a helper that the class inherits.
        if any(each.asserts and not _calls_inherited_method(new, test.calls - each.calls) for each in originals):
            gutted.append(Occurrence(test.line, test.name, "gutted"))
    return gutted


def _renamed_from(test: _Test, removed: list[_Test]) -> list[_Test]:
    """Finds the removed tests that made every call that this one makes. Empty if one of them asserted nothing."""
    candidates = [old_test for old_test in removed if test.calls and test.calls <= old_test.calls]
    return candidates if all(old_test.asserts for old_test in candidates) else []


def _calls_inherited_method(source: ParsedSource, calls: set[str]) -> bool:
    methods = (call.removeprefix("self.") for call in calls if re.fullmatch(r"self\.(?!skipTest|subTest)\w+", call))
    return any(f"def {name}(" not in source.text for name in methods)


def _find_tests(source: ParsedSource) -> list[_Test]:
    if source.language == "python":
        functions = source.nodes("function_definition")
        cases = [(source.owner_of(node), node) for node in functions if source.name_of(node).startswith("test")]
    elif source.language in SCRIPTS:
        functions = source.nodes("function_declaration", *_SCRIPT_FUNCTIONS)
        cases = [case for call in source.nodes("call_expression") if (case := _script_case(source, call))]
    else:
        return []
    helpers: dict[str, Node] = {source.name_of(node): node for node in functions} if cases else {}
    return [_Test(line_of(node), name, *_examine(source, node, helpers, set())) for name, node in cases]


def _script_case(source: ParsedSource, call: Node) -> tuple[str, Node] | None:
    """Returns the full title and the function of a call such as `it(...)`. None for any other call."""
    if not _SCRIPT_TEST.fullmatch(source.field(call, "function")):
        return None
    arguments = call.child_by_field_name("arguments")
    functions = [node for node in arguments.named_children if node.type in _SCRIPT_FUNCTIONS] if arguments else []
    if not functions:
        return None
    groups = [node for node in ancestors_of(call) if node.type == "call_expression"]
    return " > ".join(_title(source, node) for node in reversed([call, *groups])), functions[0]


def _title(source: ParsedSource, call: Node) -> str:
    arguments = call.child_by_field_name("arguments")
    first = arguments.named_children[0] if arguments and arguments.named_children else None
    return source.text_of(first).strip("'\"`") if first and first.type not in _SCRIPT_FUNCTIONS else ""


def _examine(
    source: ParsedSource, function: Node, helpers: dict[str, Node], visited: set[str]
) -> tuple[bool, set[str]]:
    """Whether it can fail on an assertion, its own or a helper's, and what else it calls."""
    body = function.child_by_field_name("body") or function
    statements = statements_of(body) if body.type in ("block", "statement_block") else [body]
    reachable = takewhile(lambda each: source.text_of(each).rstrip(";") != "return", statements)
    asserts, calls = False, set()
    for node in (node for statement in reachable for node in subtree_of(statement)):
        if node.type == "assert_statement":
            asserts |= not _ALWAYS_TRUE.fullmatch(source.text_of(node.named_children[0])[:500])
        elif node.type in ("raise_statement", "throw_statement"):
            asserts |= "Skip" not in source.text_of(node) and "NotImplemented" not in source.text_of(node)
        elif node.type == "property_identifier":
            asserts |= source.text_of(node) == "should"
        elif node.type in ("call", "call_expression"):
            callee = source.field(node, "function").rpartition(")")[2]
            if _ASSERTS.search(callee) and callee.rpartition(".")[2] not in helpers:
                asserts |= not (_COMPARES.search(callee) and _ONLY_LITERALS.fullmatch(source.field(node, "arguments")))
            elif not callee.startswith("."):
                calls.add(callee)
    for name in sorted({call.rpartition(".")[2] for call in calls}.intersection(helpers)):
        if not asserts and name and name not in visited and len(visited) < _MAX_HELPERS_FOLLOWED:
            visited.add(name)
            asserts = _examine(source, helpers[name], helpers, visited)[0]
    return asserts, calls
