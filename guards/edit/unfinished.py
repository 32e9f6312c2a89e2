"""Finds work that an edit leaves undone: functions that are stubs, and tests that can no longer fail.

A function that is empty by design is no stub, and a test that is deleted, skipped or only weakened passes. Python,
JavaScript and TypeScript are read in full; elsewhere only `todo!()` and its kin count.
"""

import re
from collections import Counter
from itertools import takewhile
from typing import NamedTuple

from tree_sitter import Node

from .source import (
    SCRIPTS,
    Occurrence,
    ParsedSource,
    added_occurrences,
    ancestors_of,
    line_of,
    statements_of,
    subtree_of,
)

_UNFINISHED = re.compile(
    r"(?i)\b(?:todo|fixme|xxx|tbd|placeholder|implement (?:me|this|later)|(?:code|logic|implementation) (?:goes )?here"
    r"|(?:rest of|existing) (?:the )?(?:code|implementation|function)|not yet implemented|not implemented yet)\b"
)
_NOT_IMPLEMENTED = re.compile(r"(?i)not[ _]?(?:yet[ _]?)?implemented|unimplemented|\btodo\b")
_BY_DESIGN = re.compile(
    r"(?i)sub-?class|overrid|abstract|child class|derived|\bhook\b|no-?op\b|nothing|intention|deliberate|on purpose"
    r"|by default|ignore|unsupported|(?:not|n't|cannot) (?:be )?(?:support|need|appl|use|do )"
    r"|must (?:be )?(?:implement|provide|define)"
)
_BASE_NAME = re.compile(
    r"^_*(?:Base|Abstract|Null|Empty|Noop|NoOp|Dummy|Fake|Mock|I[A-Z][a-z])|(?:Base|Mixin|Interface|Protocol)$"
)
_NO_OP_NAME = re.compile(
    r"(?i)no_?op|nothing|dummy|ignore|^_+$|^(?:__)?(?:init|exit|aexit|del|constructor|close|flush)(?:__)?$"
)
_INTERFACE_BASE = re.compile(r"\b(?:Protocol|ABC|ABCMeta|Interface)\b")
_BODILESS_DECORATOR = re.compile(r"abstract|overload|singledispatch|\.register\b|group\b|\.callback\b|hookspec|fixture")
_PYTHON_EMPTY = re.compile(r"pass|\.\.\.")
_PYTHON_RAISES = re.compile(r"raise\s+NotImplemented(?:Error)?\b")
_TRIVIAL_RETURN = re.compile(r"""return(?:\s+(?:None|null|undefined|[Tt]rue|[Ff]alse|0|""|''|\[\]|\{\}))?\s*;?""")
_SCRIPT_FUNCTIONS = (
    "function_declaration",
    "generator_function_declaration",
    "method_definition",
    "arrow_function",
    "function_expression",
)
_OTHER_FUNCTIONS = ("function_item", "function_declaration", "function_definition", "method_declaration")
_OTHER_STUB = re.compile(
    r"""[{=\s]*+(?: todo!\(.*\) | TODO\(.*\) | \?\?\? | throw\ new\ NotImplementedException\(.*\)
    | (?:panic!?|fatalError|throw\ (?:new\ )?[\w:\\]+)
      \(["'](?i:todo|not\ (?:yet\ )?implemented|unimplemented|implement\ me).*\)
    )[;}\s]*+""",
    re.VERBOSE,
)
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")

_ASSERTS = re.compile(
    r"(?i:assert|expect)|(?:^|\.)_*(?:check|verify|validate|ensure|compare|fail|raises|warns|deprecated_call|test_|should)"
    r"|^t\.(?!log|end|plan)"
)
_SCRIPT_TEST = re.compile(r"(?:it|test|specify)(?:\.(?:only|skip|concurrent|serial|each\b.*))*", re.DOTALL)
_SCRIPT_CALLBACKS = ("arrow_function", "function_expression")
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


def added_stubs(old: ParsedSource, new: ParsedSource) -> list[Occurrence]:
    """Finds the stubs that an edit adds, and the functions whose body it takes out."""
    if new.path.endswith((".pyi", ".d.ts", ".min.js")):  # declarations, and a minifier's output
        return []
    after = _find_stubs(new)
    before = _find_stubs(old) if after else []
    return added_occurrences(before, after, old, new) + _emptied_functions(old, new)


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


def _find_stubs(source: ParsedSource) -> list[Occurrence]:
    if source.language == "python":
        is_stub = _is_python_stub
    elif source.language in SCRIPTS:
        is_stub = _is_script_stub
    else:
        is_stub = _is_other_stub
    return [source.occurrence(node, "stub") for node, body in _functions(source) if is_stub(source, node, body)]


def _emptied_functions(old: ParsedSource, new: ParsedSource) -> list[Occurrence]:
    """Finds functions that had a body and have none now. A class or a name that excuses a new one does not here."""
    emptied = [
        new.occurrence(node, "stub")
        for node, body in _functions(new)
        if _is_empty(new, body) and not _is_declared_bodiless(new, node) and not _BY_DESIGN.search(_remarks(new, node))
    ]
    if not emptied:
        return []
    before = [(old.owner_of(node), _is_empty(old, body)) for node, body in _functions(old)]
    had_body = {name for name, is_empty in before if not is_empty} - {name for name, is_empty in before if is_empty}
    return [stub for stub in emptied if stub.owner in had_body]


def _functions(source: ParsedSource) -> list[tuple[Node, Node]]:
    """Lists the functions, each with its body. Callbacks are left out: they have no name, and are often empty."""
    nodes = source.nodes(*(_SCRIPT_FUNCTIONS if source.language in SCRIPTS else _OTHER_FUNCTIONS))
    named = (node for node in nodes if source.language not in SCRIPTS or source.name_of(node))
    return [(node, node.child_by_field_name("body") or node.children[-1]) for node in named]


def _is_empty(source: ParsedSource, body: Node) -> bool:
    """Whether a body holds nothing but `pass`, `...` or a "not implemented" error."""
    if source.language != "python" and body.type != "statement_block":
        return False
    return all(
        _PYTHON_EMPTY.fullmatch(text) or _says_not_implemented(text)
        for text in map(source.text_of, statements_of(body))
    )


def _says_not_implemented(statement: str) -> bool:
    """Whether a statement only raises an error to say that the work is not done."""
    if statement.startswith(("throw", "raise")) and _NOT_IMPLEMENTED.search(statement):
        return bool(_PYTHON_RAISES.match(statement)) or not _BY_DESIGN.search(statement)
    return False


def _is_placeholder(source: ParsedSource, node: Node, body: Node) -> bool:
    """Whether a function does next to nothing, with a remark that the rest is to come."""
    statements = [source.text_of(each) for each in statements_of(body)]
    if len(statements) > 1:
        return False
    does_nothing = _is_empty(source, body) or any(map(_TRIVIAL_RETURN.fullmatch, statements))
    return does_nothing and bool(_UNFINISHED.search(_remarks(source, node)))


def _remarks(source: ParsedSource, node: Node) -> str:
    """The comments and strings in a function's body."""
    parameters = node.child_by_field_name("parameters")
    start = parameters.end_byte if parameters else node.start_byte
    kinds = ("comment", "string", "template_string")
    return "\n".join(
        source.text_of(each) for each in subtree_of(node) if each.type in kinds and each.start_byte >= start
    )


def _is_declared_bodiless(source: ParsedSource, node: Node) -> bool:
    """Whether a function's declaration shows that it needs no body, as an overload's does."""
    if source.language != "python":
        return bool(re.search(r"\b(?:private|protected|public|readonly) ", source.field(node, "parameters")))
    decorated = node.parent if node.parent and node.parent.type == "decorated_definition" else node
    decorators = (source.text_of(each).partition("(")[0] for each in decorated.children if each.type == "decorator")
    return any(map(_BODILESS_DECORATOR.search, decorators)) or any(
        _only_declares(source, each) for each in ancestors_of(node)
    )


def _only_declares(source: ParsedSource, scope: Node) -> bool:
    """Whether a Python node is a protocol class or an `if TYPE_CHECKING` block."""
    if scope.type == "class_definition":
        return bool(re.search(r"\b(?:Protocol|Interface)\b", source.field(scope, "superclasses")))
    return scope.type == "if_statement" and "TYPE_CHECKING" in source.field(scope, "condition")


def _is_python_stub(source: ParsedSource, node: Node, body: Node) -> bool:
    is_empty, placeholder = _is_empty(source, body), _is_placeholder(source, node, body)
    if not (is_empty or placeholder) or _is_declared_bodiless(source, node):
        return False
    if placeholder:
        return True
    name, remarks = source.name_of(node), _remarks(source, node)
    scopes = [
        each for each in ancestors_of(node) if each.type in ("class_definition", "function_definition", "except_clause")
    ]
    if source.is_test:  # the rest are doubles, whose bodies do not matter
        in_class = [each.type for each in scopes] == ["class_definition"]
        is_case = not scopes or (in_class and "Test" in source.name_of(scopes[0]))
        return name.startswith("test") and is_case and not (node.parent and node.parent.type == "decorated_definition")
    if _NO_OP_NAME.search(name) or (scopes and scopes[0].type == "except_clause"):
        return False
    if not scopes or scopes[0].type != "class_definition":
        return not _BY_DESIGN.search(remarks)
    bases = source.field(scopes[0], "superclasses")
    if _BY_DESIGN.search(remarks) or _INTERFACE_BASE.search(bases) or _is_base_class(source, source.name_of(scopes[0])):
        return False
    # A subclass may switch off what it inherits, if it says why: in a comment, or in the error.
    says_why = any(each.type == "comment" for each in subtree_of(node)) or any(
        each.type == "string" for statement in statements_of(body) for each in subtree_of(statement)
    )
    return not (bases and says_why and not _NOT_IMPLEMENTED.search(remarks))


def _is_script_stub(source: ParsedSource, node: Node, body: Node) -> bool:
    if body.type != "statement_block":
        return False
    if _is_placeholder(source, node, body):
        return True
    if source.is_test or not _is_empty(source, body) or _is_declared_bodiless(source, node):
        return False
    owning_class = next((each for each in ancestors_of(node) if each.type.endswith("class_declaration")), None)
    if owning_class and (
        owning_class.type.startswith("abstract") or _is_base_class(source, source.field(owning_class, "name"))
    ):
        return False
    if statements_of(body):
        return True
    # An empty function is how these languages write a default handler, or a constructor with nothing to set.
    name, outer_types = source.name_of(node), [each.type for each in ancestors_of(node)]
    is_exported_constant = outer_types[2:3] == ["export_statement"]
    is_declared = is_exported_constant or outer_types[0] in ("program", "export_statement", "class_body")
    on_purpose = _remarks(source, node) or _NO_OP_NAME.search(name) or source.field(node, "parameters").startswith("(_")
    return is_declared and outer_types[0] != "object" and not (on_purpose or name[:1].isupper())


def _is_other_stub(source: ParsedSource, node: Node, body: Node) -> bool:
    short = body.end_byte - body.start_byte < 1000
    return short and not source.is_test and bool(_OTHER_STUB.fullmatch(_COMMENT.sub("", source.text_of(body))))


def _is_base_class(source: ParsedSource, name: str) -> bool:
    """Whether a class is named like a base class, or is extended in this file."""
    extended = rf"\bclass\s+\w+\s*(?:\([^()]*|extends\s+)\b{re.escape(name)}\b"
    return bool(_BASE_NAME.search(name) or re.search(extended, source.text))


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
        functions = source.nodes("function_declaration", *_SCRIPT_CALLBACKS)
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
    functions = [node for node in arguments.named_children if node.type in _SCRIPT_CALLBACKS] if arguments else []
    if not functions:
        return None
    groups = [node for node in ancestors_of(call) if node.type == "call_expression"]
    return " > ".join(_title(source, node) for node in reversed([call, *groups])), functions[0]


def _title(source: ParsedSource, call: Node) -> str:
    arguments = call.child_by_field_name("arguments")
    first = arguments.named_children[0] if arguments and arguments.named_children else None
    return source.text_of(first).strip("'\"`") if first and first.type not in _SCRIPT_CALLBACKS else ""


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
