"""One version of a file, parsed once for all the edit checks."""

import re
import time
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
            if len(errors_in(root)) <= len(errors_in(self.root)):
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


def errors_in(root: Node) -> list[Node]:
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
