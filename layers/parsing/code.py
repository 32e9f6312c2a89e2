"""Outlines source code. One walker serves every language; what differs is in `queries/`.

A query speaks through the names of its captures:

    @class @function @value   a definition, with its @name. The earliest pattern that captures a name wins
    @declarator               in place of @name, a C declarator: it holds the name and tells a function from a value
    @body                     where the signature stops, if the definition has no field called `body`
    @scope                    the type that a method belongs to, when it is written outside it
    @skip                     with @name: later patterns must not take this for a definition
    @inner @outer             the definition @inner starts where @outer does (`export`, `template <...>`)
    @decorator @comment       what may lead up to a definition
    @call @base @use          a mention, with its @receiver
    @module @imported         an import and one name taken from it
    @last                     where @module ends, if no one node holds the path
    @group                    a list of imports that continue the path in @module (`a::{b::C, d}`)
    @items                    a macro's braces, whose content is parsed again as code
"""

import re
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from tree_sitter import Node, Range, Tree

from .grammars import Match, find_matches, parse, parse_with_recovery, query_of
from .languages import LANGUAGES
from .outline import Import, Mention, MentionKind, Outline, Symbol, SymbolKind
from .signatures import Surroundings

_SELF_NAMES = frozenset({"self", "this", "cls", "Self", "$this", "static"})
_NOT_OWNER_NAMES = frozenset({"this", "prototype", "module", "exports"})
_PLAIN_RECEIVER = re.compile(r"(?:\w*(?:::|\\))*[$@]?([^\W\d][\w$]*)")
_LONGEST_RECEIVER = 100
_TYPE_ARGUMENTS = re.compile(r" ?<.*>|\[.*\]")
_NAME_PARTS = re.compile(r"::|[.:]")
_LONGEST_VALUE = 120
_DEEPEST_NESTING = 100
_DEFINITION_KINDS: tuple[SymbolKind, ...] = ("function", "class", "value")


class _Definition(NamedTuple):
    """One captured definition. `pattern` is its place in the query; a `@skip` has no `kind`."""

    pattern: int
    kind: SymbolKind | None
    node: Node
    name: Node
    body: Node | None
    scope: Node | None


@dataclass(slots=True)
class _Captured:
    """What the queries captured, keyed by first byte, so that a range parsed twice counts once."""

    definitions: dict[int, _Definition] = field(default_factory=dict)
    mentions: dict[int, Mention] = field(default_factory=dict)
    imports: dict[int, tuple[str, dict[str, None]]] = field(default_factory=dict)
    group_ends: dict[int, int] = field(default_factory=dict)
    comments: dict[int, int] = field(default_factory=dict)
    decorators: dict[int, int] = field(default_factory=dict)
    wrappers: dict[int, int] = field(default_factory=dict)
    macro_bodies: list[Node] = field(default_factory=list)


def outline_code(language: str, text: str, seconds: float = 5.0) -> Outline:
    """The definitions, mentions and imports of `text`. Never raises: what went wrong is in `Outline.problem`."""
    if language not in LANGUAGES:
        return Outline(problem=f"there is no grammar for {language}")
    try:
        query_of(language)  # loading is not this file's fault, so it comes before the clock starts
        return _outline(language, text.encode("utf-8", "replace"), time.monotonic() + seconds)
    except TimeoutError:
        return Outline(problem=f"parsing took more than {seconds:g} s")
    except Exception as error:  # a missing or mismatched grammar must cost one file's structure, not the index
        return Outline(problem=f"the {language} parser failed: {error}")


def _outline(language: str, source: bytes, deadline: float) -> Outline:
    trees = parse_with_recovery(language, source, deadline)
    found = _Captured()
    for tree in trees:
        _collect(find_matches(language, tree, deadline), source, found)
    while found.macro_bodies:
        inside = parse(language, source, deadline, [_between_braces(found.macro_bodies.pop())])
        _collect(find_matches(language, inside, deadline), source, found)
    mentions = [found.mentions[byte] for byte in sorted(found.mentions.keys() - found.definitions.keys())]
    return Outline(_nest_symbols(source, found, deadline), mentions, _resolve_imports(found), _error_line(trees[0]))


def _collect(matches: list[Match], source: bytes, found: _Captured) -> None:
    """Sorts matches by what they captured. This loop is the hot one: the commonest captures come first."""
    for pattern, captures in matches:
        if "call" in captures:
            _add_mention("call", captures, source, found)
        elif "comment" in captures:
            node = captures["comment"][0]
            found.comments[node.start_byte] = node.end_byte
        elif "name" in captures or "declarator" in captures:
            _add_definition(pattern, captures, found)
        elif "use" in captures:
            _add_mention("use", captures, source, found)
        elif "base" in captures:
            _add_mention("base", captures, source, found)
        elif "module" in captures:
            _add_import(captures, source, found)
        elif "decorator" in captures:
            node = captures["decorator"][0]
            found.decorators[node.start_byte] = node.end_byte
        elif "inner" in captures:
            inner, outer = captures["inner"][0].start_byte, captures["outer"][0].start_byte
            found.wrappers[inner] = min(outer, found.wrappers.get(inner, outer))
        elif "items" in captures:
            found.macro_bodies.append(captures["items"][0])


def _add_mention(kind: MentionKind, captures: dict[str, list[Node]], source: bytes, found: _Captured) -> None:
    node = captures[kind][0]
    start = node.start_byte
    receiver = _receiver(captures["receiver"][0], source) if "receiver" in captures else ""
    # Several patterns may capture one name: a base is also a type, a method also an identifier. Keep the most exact.
    if (known := found.mentions.get(start)) is not None:
        kind = known.kind if kind == "use" else kind
        receiver = receiver or known.receiver
    name = source[start : node.end_byte].decode("utf-8", "replace")
    if name:
        found.mentions[start] = Mention(node.start_point[0] + 1, name, kind, receiver)


def _receiver(node: Node, source: bytes) -> str:
    start, end = node.byte_range
    if end - start > _LONGEST_RECEIVER:
        return "?"
    text = source[start:end].decode("utf-8", "replace")
    if text in _SELF_NAMES:
        return "self"
    if text.isidentifier():
        return text
    plain = _PLAIN_RECEIVER.fullmatch(text)
    return plain[1] if plain else "?"


def _add_import(captures: dict[str, list[Node]], source: bytes, found: _Captured) -> None:
    node = captures["module"][0]
    end = captures.get("last", [node])[0].end_byte
    module = source[node.start_byte : end].decode("utf-8", "replace").strip("\"'`<>")
    if "group" in captures:
        found.group_ends[node.start_byte] = captures["group"][0].end_byte
    if module:
        _, names = found.imports.setdefault(node.start_byte, (module, {}))
        for imported in captures.get("imported", ()):
            names[_node_text(imported, source)] = None


def _resolve_imports(found: _Captured) -> list[Import]:
    imports: dict[Import, None] = {}
    groups: list[tuple[int, str]] = []
    for start, (written, names) in sorted(found.imports.items()):
        while groups and groups[-1][0] <= start:
            groups.pop()
        module = f"{groups[-1][1]}::{written}" if groups else written
        imports[Import(module, tuple(names))] = None
        if start in found.group_ends and len(groups) < _DEEPEST_NESTING:
            groups.append((found.group_ends[start], module))
    return list(imports)


def _add_definition(pattern: int, captures: dict[str, list[Node]], found: _Captured) -> None:
    kind: SymbolKind | None = next((each for each in _DEFINITION_KINDS if each in captures), None)
    node = captures[kind or "skip"][0]
    if "name" in captures:
        name = captures["name"][0]
    else:
        name, is_function = _declared_name(captures["declarator"][0])
        if kind == "function" and not is_function:
            return
    known = found.definitions.get(name.start_byte)
    if name.start_byte < name.end_byte and (known is None or pattern < known.pattern):
        body = captures["body"][0] if "body" in captures else node.child_by_field_name("body")
        scope = captures["scope"][0] if "scope" in captures else None
        found.definitions[name.start_byte] = _Definition(pattern, kind, node, name, body, scope)


def _declared_name(declarator: Node) -> tuple[Node, bool]:
    """The name inside a C declarator, and whether it is a function's: `*f(int)` is, and `(*f)(int)` is a pointer."""
    is_function = False
    while declarator.type.endswith("declarator") and declarator.named_child_count:
        if declarator.type not in ("parenthesized_declarator", "attributed_declarator"):
            is_function = declarator.type == "function_declarator"
        declarator = declarator.child_by_field_name("declarator") or declarator.named_children[0]
    return declarator, is_function


def _nest_symbols(source: bytes, found: _Captured, deadline: float) -> list[Symbol]:
    """Nests the definitions by their byte ranges, which needs no walk over the tree."""
    if not found.definitions:
        return []
    surroundings = Surroundings(source, found.comments, found.decorators)
    symbols: list[Symbol] = []
    enclosing: list[tuple[int, Symbol]] = []
    last_body = None
    for start, name_byte in _in_source_order(found, surroundings):
        _, kind, node, name_node, body, scope_node = found.definitions[name_byte]
        if time.monotonic() > deadline:
            raise TimeoutError
        while enclosing and enclosing[-1][0] <= name_byte:
            enclosing.pop()
        parent = enclosing[-1][1] if enclosing else None
        if kind is None or len(enclosing) > _DEEPEST_NESTING:
            continue
        if kind == "value" and parent and parent.kind == "function":
            continue
        # One body, two names: `f = function f() {}` and `typedef struct a {} b` each define one thing.
        if body is not None and body == last_body:
            continue
        last_body = body
        *owners, name = _name_parts(_node_text(name_node, source))
        if scope_node is not None:
            owners = _owner_names(_node_text(scope_node, source)) + owners
        if parent:
            owners.insert(0, parent.qualified)
        end = _code_end(node, source) if body is not None else node.end_byte
        signature = _signature(found.definitions[name_byte], start, end, surroundings)
        first, line = surroundings.line_of(start), surroundings.line_of(name_byte)
        last = max(line, surroundings.line_of(end - 1))
        symbol = Symbol(
            name, ".".join(owners), kind, surroundings.lead_line(start), first, line, last, len(enclosing), signature
        )
        symbols.append(symbol)
        if kind != "value":
            enclosing.append((end, symbol))
    return symbols


def _in_source_order(found: _Captured, surroundings: Surroundings) -> list[tuple[int, int]]:
    """The first byte of each definition and of its name. An outer definition comes before those inside it."""
    sort_keys = []
    for name_byte, definition in found.definitions.items():
        start = definition.node.start_byte
        while (outer := found.wrappers.get(start, start)) < start:
            start = outer
        sort_keys.append(
            (surroundings.with_decorators(start), -definition.node.end_byte, definition.pattern, name_byte)
        )
    return [(start, name_byte) for start, _, _, name_byte in sorted(sort_keys)]


def _signature(definition: _Definition, start: int, end: int, surroundings: Surroundings) -> str:
    body = definition.body
    if definition.kind == "value":
        return _shorten_value(surroundings.header(start, min(end, start + 4 * _LONGEST_VALUE)))
    if body is None:
        return surroundings.header(start, end)
    if body.end_byte <= definition.name.start_byte:  # `typedef struct {...} name`
        return f"{surroundings.header(start, body.start_byte)} {{…}} {surroundings.header(body.end_byte, end)}"
    return surroundings.header(start, body.start_byte)


def _owner_names(written: str) -> list[str]:
    """The names in `Cart.prototype` or `Cart[T]` that say whose a method is. An expression such as `f(x)` has none."""
    parts = _name_parts(written)
    if not all(part.replace("$", "_").isidentifier() for part in parts):
        return []
    return [part for part in parts if part not in _NOT_OWNER_NAMES]


def _name_parts(written: str) -> list[str]:
    """`Stack<T>::push` as `Stack` and `push`. Operators and quoted names keep their punctuation."""
    if written.isidentifier():
        return [written]
    if written[:1] in ("'", '"', "`"):
        return [written[1:-1] or written]
    path, operator, sign = written.partition("::operator")
    if operator:
        return [*_NAME_PARTS.split(_TYPE_ARGUMENTS.sub("", path)), f"operator{sign}"]
    if written.startswith("operator") or not (written[:1].isalpha() or written[:1] in ("_", "$", ":")):
        return [written]
    return [part for part in _NAME_PARTS.split(_TYPE_ARGUMENTS.sub("", written)) if part] or [written]


def _code_end(node: Node, source: bytes) -> int:
    """Some grammars let a definition run on over the blank lines after it."""
    end = node.end_byte
    while end > node.start_byte and source[end - 1] in b" \t\n":
        end -= 1
    return end


def _shorten_value(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def _node_text(node: Node, source: bytes) -> str:
    return " ".join(source[node.start_byte : node.end_byte].decode("utf-8", "replace").split())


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
