"""Sorts what a language's query matched into definitions, mentions and imports.

A query speaks through the names of its captures:

    @class @function @value   a definition, with its @name. The earliest pattern that captures a name wins
    @field @key               a member of a type or an object; a key in a data file
    @attribute                a field that a method sets, as in `self.total = 0`
    @block                    a test, a route or a handler, whose name is a title
    @unit                     a class that has no node for its body, so its signature is its first line
    @clause                   a function that continues the one before it, if that has the same name
    @section                  with a definition: it runs until the next section starts
    @title                    in place of @name, a name that is not split at its dots
    @declarator               in place of @name, a C declarator: it holds the name and tells a function from a value
    @body                     where the signature stops, if the definition has no field called `body`
    @end                      the definition's last node, if that stands beside the first
    @scope                    the type that a method belongs to, when it is written outside it
    @skip                     with @name: later patterns must not take this for a definition
    @wrapped                  a JavaScript value, which makes a @function only if it is one or wraps one
    @registration             in place of @block, a JavaScript call that may register a test, a route or a handler
    @route                    in place of @block, the path in a JavaScript object that may be a route
    @exported                 a name that other files may use
    @inner @outer             the definition @inner starts where @outer does (`export`, `template <...>`)
    @decorator @comment       what may lead up to a definition
    @remark                   text that is no comment and uses no name all the same, such as a docstring
    @call @base @use          a mention, with its @receiver
    @module @imported         an import and one name taken from it
    @loaded                   with @module: the import is an expression, so the code around it uses the module
    @alias                    this file's name for @imported or, without that, for the whole @module
    @default                  in place of @alias, this file's name for the module's default export
    @renamed                  with @alias: a name of this file that is exported under another
    @main                     a name of this file that is its default export
    @last                     where @module ends, if no one node holds the path
    @group                    a list of imports that continue the path in @module (`a::{b::C, d}`)
    @items                    a macro's braces, whose content is parsed again as code

A pattern can also `#set!` a `scope` or a `prefix`, which go before the captured scope and name, and an `extent`: the
type of the node around the captured one whose lines the definition has.

Which JavaScript calls define something is decided here, since no query can: wrappers nest to any depth, and only the
callee's name tells `useCallback(f)` from `items.map(f)`.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tree_sitter import Node, Query

from .grammars import Match
from .outline import DEFAULT_EXPORT, WHOLE_MODULE, Alias, Import, Mention, MentionKind, SymbolKind

DEEPEST_NESTING = 100

_SELF_NAMES = frozenset({"self", "this", "cls", "Self", "$this", "static"})
_PLAIN_RECEIVER = re.compile(r"(?:\w*(?:::|\\))*[$@]?([^\W\d][\w$]*)")
_LONGEST_RECEIVER = 100
_KINDS: dict[str, SymbolKind | None] = {
    "function": "function",
    "clause": "function",
    "class": "class",
    "unit": "class",
    "value": "value",
    "field": "field",
    "attribute": "field",
    "key": "key",
    "block": "block",
    "registration": "block",
    "route": "block",
    "skip": None,
}

_FUNCTIONS = frozenset({"arrow_function", "function_expression", "generator_function"})
_TRANSPARENT = frozenset({"parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression"})
_STRINGS = frozenset({"string", "template_string"})
_MOST_WRAPPERS = 6
_LONGEST_CALLEE = 80

# These call the function that they are given and return data.
_RETURNS_DATA = re.compile(
    r"map|flatMap|filter|reduce(?:Right)?|find(?:Last)?(?:Index)?|some|every|forEach|sort|toSorted|from|[a-z]+By"
    r"|map(?:Values|Keys)|replace(?:All)?|then|catch|finally|set(?:Timeout|Interval|Immediate)|requestAnimationFrame"
    r"|useState|refine|superRefine|transform|default|subscribe|listen|on|once"
)
_TEST = re.compile(
    r"Cypress\.Commands\.add\b|(?:Deno\.|QUnit\.|t\.)?(?:[xf]?(?:describe|it|test)|context|suite|specify|bench"
    r"|Given|When|Then)\b(?!\.(?:extend|use|expect)\b)"
)
_LISTENER = re.compile(r"\$?(?:on|once)|on[A-Z]\w*|add(?:Event)?Listener|handle|subscribe")
_REGISTRAR = re.compile(r"command|task|hook|addHook|pre|post|tool|register\w*|define|directive|createTable")
_VERB = re.compile(r"get|post|put|patch|delete|del|all|head|options|use|route|ws")
_ROUTER = re.compile(r"(?i)(?:router|routes?|app|server|fastify)(?:\(\))?$")
_NEW_ROUTER = re.compile(
    rb"(?:const|let|var) ([\w$]++)(?:: [\w.]++)? = (?:new )?(?:\w++\.)?(?:\w*Router|express|Hono|Elysia|[Ff]astify)[<(]"
)
_ROUTE_KEYS = frozenset({"handler", "component", "Component", "element", "lazy", "loadChildren", "loadComponent"})
_MOST_ROUTE_KEYS = 20

Captures = dict[str, list[Node]]


class Definition(NamedTuple):
    """One captured definition, from byte `start` to byte `end`. A `@skip` has no `kind`."""

    pattern: int
    """Its place in the query."""
    kind: SymbolKind | None
    start: int
    end: int
    name: Node
    is_title: bool
    prefix: str
    body: Node | None
    scope: str
    capture: str
    """Which of the captures made it, such as `attribute`."""


@dataclass
class Captured:
    """What the queries captured in `source`, keyed by first byte, so that a range parsed twice counts once."""

    source: bytes
    query: Query
    definitions: dict[int, Definition] = field(default_factory=dict)
    mentions: dict[int, Mention] = field(default_factory=dict)
    modules: dict[int, tuple[str, dict[str, None]]] = field(default_factory=dict)
    renamings: dict[int, tuple[str, int | None, str]] = field(default_factory=dict)
    """An alias, the first byte of its module if it has one, and the name that it stands for."""
    exported: set[str] = field(default_factory=set)
    group_ends: dict[int, int] = field(default_factory=dict)
    comments: dict[int, int] = field(default_factory=dict)
    decorators: dict[int, int] = field(default_factory=dict)
    wrappers: dict[int, int] = field(default_factory=dict)
    sections: set[int] = field(default_factory=set)
    """The first bytes of the names of definitions that are sections."""
    remarks: list[Node] = field(default_factory=list)
    """What holds names without using them, other than comments and definitions: docstrings, imports and exports."""
    module_paths: dict[int, int] = field(default_factory=dict)
    macro_bodies: list[Node] = field(default_factory=list)

    def add(self, matches: list[Match]) -> None:
        """Sorts matches by what they captured. This loop is the hot one: the commonest captures come first."""
        for pattern, captures in matches:
            if "call" in captures:
                self._add_mention("call", captures)
            elif "comment" in captures:
                node = captures["comment"][0]
                self.comments[node.start_byte] = node.end_byte
            elif "name" in captures or "declarator" in captures or "title" in captures:
                self._add_definition(pattern, captures)
            elif "use" in captures:
                self._add_mention("use", captures)
            elif "base" in captures:
                self._add_mention("base", captures)
            elif "module" in captures:
                self._add_import(captures)
            elif "remark" in captures:
                self.remarks += captures["remark"]
            elif "decorator" in captures:
                node = captures["decorator"][0]
                self.decorators[node.start_byte] = node.end_byte
            elif "inner" in captures:
                inner, outer = captures["inner"][0].start_byte, captures["outer"][0].start_byte
                self.wrappers[inner] = min(outer, self.wrappers.get(inner, outer))
            elif "items" in captures:
                self.macro_bodies.append(captures["items"][0])
            elif "exported" in captures:
                self.exported.add(self.text(captures["exported"][0]))
                self.remarks += captures["exported"]
            elif "renamed" in captures:
                alias = captures["alias"][0]
                self.renamings[alias.start_byte] = self.text(alias), None, self.text(captures["renamed"][0])
                self.remarks += alias, captures["renamed"][0]
            elif "main" in captures:
                node = captures["main"][0]
                self.renamings[node.start_byte] = DEFAULT_EXPORT, None, self.text(node)

    def text(self, node: Node) -> str:
        """A node's text, on one line."""
        return " ".join(self.source[node.start_byte : node.end_byte].decode("utf-8", "replace").split())

    def code(self) -> str:
        """The source on the same lines, with only the names that it uses: comments and declarations are blanked."""
        names = [*self.remarks, *(each.name for each in self.definitions.values() if each.kind and not each.is_title)]
        paths = [span for span in self.module_paths.items() if span[0] not in self.mentions]
        pieces, at = [], 0
        for start, end in sorted([*self.comments.items(), *paths, *(node.byte_range for node in names)]):
            if end > at:
                pieces += self.source[at:start], b"\n" * self.source.count(b"\n", max(start, at), end) or b" "
                at = end
        return b"".join([*pieces, self.source[at:]]).decode("utf-8", "replace")

    def imports(self) -> tuple[list[Import], list[Alias]]:
        """The imports in order, each with its whole path, and the names that the file gives to what they bring."""
        imports: dict[int, Import] = {}
        groups: list[tuple[int, str]] = []
        for start, (written, names) in sorted(self.modules.items()):
            while groups and groups[-1][0] <= start:
                groups.pop()
            module = f"{groups[-1][1]}::{written}" if groups else written
            imports[start] = Import(module, tuple(names))
            if start in self.group_ends and len(groups) < DEEPEST_NESTING:
                groups.append((self.group_ends[start], module))
        aliases = [
            Alias(alias, "" if start is None else imports[start].module, name)
            for _, (alias, start, name) in sorted(self.renamings.items())
        ]
        return list(dict.fromkeys(imports.values())), aliases

    def _add_mention(self, kind: MentionKind, captures: Captures) -> None:
        node = captures[kind][0]
        start = node.start_byte
        receiver = self._receiver(captures["receiver"][0]) if "receiver" in captures else ""
        # Several patterns may capture one name: a base is also a type, a method an identifier. Keep the most exact.
        if (known := self.mentions.get(start)) is not None:
            kind = known.kind if kind == "use" else kind
            receiver = receiver or known.receiver
        name = self.source[start : node.end_byte].decode("utf-8", "replace")
        if name:
            self.mentions[start] = Mention(node.start_point[0] + 1, name, kind, receiver)

    def _receiver(self, node: Node) -> str:
        start, end = node.byte_range
        if end - start > _LONGEST_RECEIVER:
            return "?"
        text = self.source[start:end].decode("utf-8", "replace")
        if text in _SELF_NAMES:
            return "self"
        if text.isidentifier():
            return text
        if node.type == "alias":  # Elixir's `Shop.Cart`
            return text.rpartition(".")[2]
        plain = _PLAIN_RECEIVER.fullmatch(text)
        return plain[1] if plain else "?"

    def _add_import(self, captures: Captures) -> None:
        node = captures["module"][0]
        end = captures.get("last", [node])[0].end_byte
        module = " ".join(self.source[node.start_byte : end].decode("utf-8", "replace").strip("\"'`<>").split())
        if "group" in captures:
            self.group_ends[node.start_byte] = captures["group"][0].end_byte
        if not module:
            return
        _, names = self.modules.setdefault(node.start_byte, (module, {}))
        imported = [self.text(name) for name in captures.get("imported", ())]
        names.update(dict.fromkeys(imported))
        taken = [each for capture in ("imported", "alias", "default") for each in captures.get(capture, ())]
        self.remarks += taken
        if taken or "loaded" not in captures:
            self.module_paths[node.start_byte] = end
        for alias in captures.get("alias", ()):
            meaning = imported[0] if imported else WHOLE_MODULE
            self.renamings[alias.start_byte] = self.text(alias), node.start_byte, meaning
        for alias in captures.get("default", ()):
            self.renamings[alias.start_byte] = self.text(alias), node.start_byte, DEFAULT_EXPORT

    @cached_property
    def _routers(self) -> set[str]:
        """The variables that are given a new router, whatever they are called."""
        return {name.decode() for name in _NEW_ROUTER.findall(self.source)}

    def _add_definition(self, pattern: int, captures: Captures) -> None:
        capture = next(each for each in _KINDS if each in captures)
        kind, node = _KINDS[capture], captures[capture][0]
        is_title = "title" in captures
        if "declarator" in captures:
            name, is_function = _declared_name(captures["declarator"][0])
            if kind == "function" and not is_function:
                return
        else:
            name = captures["title" if is_title else "name"][0]
        known = self.definitions.get(name.start_byte)
        if name.start_byte == name.end_byte or (known is not None and known.pattern <= pattern):
            return
        settings = self.query.pattern_settings(pattern)
        if extent := settings.get("extent"):
            node = _ancestor(node, extent)
        start, end = node.start_byte, captures.get("end", [node])[-1].end_byte
        body = captures["body"][0] if "body" in captures else node.child_by_field_name("body")
        if "wrapped" in captures:
            body = _wrapped_body(captures["wrapped"][0])
            if body is None:
                return
        elif capture in ("registration", "route"):
            block = _route_entry(node) if capture == "route" else _registered_block(node, name, self._routers)
            if block is None:
                return
            start, end, body = block
        prefix = settings.get("prefix") or ""
        owners = [settings.get("scope"), *map(self.text, captures.get("scope", ()))]
        scope = ".".join(owner.strip('"`[]') if owner[0] in '"`[' else owner for owner in owners if owner)
        if "section" in captures:
            self.sections.add(name.start_byte)
        self.definitions[name.start_byte] = Definition(
            pattern, kind, start, end, name, is_title, prefix, body, scope, capture
        )


def _ancestor(node: Node, node_type: str) -> Node:
    """The nearest node of a type around `node`, or else `node` itself."""
    outer: Node | None = node
    while outer is not None and outer.type != node_type:
        outer = outer.parent
    return outer or node


def _declared_name(declarator: Node) -> tuple[Node, bool]:
    """The name inside a C declarator, and whether it is a function's: `*f(int)` is, and `(*f)(int)` is a pointer."""
    is_function = False
    while declarator.type.endswith("declarator") and declarator.named_child_count:
        if declarator.type not in ("parenthesized_declarator", "attributed_declarator"):
            is_function = declarator.type == "function_declarator"
        declarator = declarator.child_by_field_name("declarator") or declarator.named_children[0]
    return declarator, is_function


class _Block(NamedTuple):
    """The bytes of a test, a route or a handler, and its body if that is written in place."""

    start: int
    end: int
    body: Node | None


def _wrapped_body(value: Node, depth: int = 0) -> Node | None:
    """The body of the function that `value` is or wraps, as in `memo(forwardRef(() => ...))`."""
    if value.type in _FUNCTIONS:
        return value.child_by_field_name("body")
    if depth == _MOST_WRAPPERS:
        return None
    if value.type in _TRANSPARENT and value.named_child_count:
        return _wrapped_body(value.named_children[0], depth + 1)
    if value.type != "call_expression" or _RETURNS_DATA.fullmatch(_callee_name(value)):
        return None
    return _first_body(_arguments(value), depth + 1)


def _route_entry(path: Node) -> _Block | None:
    """The object around a member called `path` or `url`, if it is a route: `{ path: "/cart", component: Cart }`."""
    entry = path.parent
    if entry is None or entry.named_child_count > _MOST_ROUTE_KEYS:
        return None
    for member in entry.named_children:
        key = member.named_children[0] if member.named_child_count else member
        if _text(key) in _ROUTE_KEYS:
            return _Block(entry.start_byte, entry.end_byte, None)
    return None


def _registered_block(call: Node, title: Node, routers: set[str]) -> _Block | None:
    """What a call registers under its first argument, if it is a test, a route or a handler."""
    name = _callee_name(call)
    callee = call.child_by_field_name("function") or call
    receiver = callee.child_by_field_name("object")
    rest = _arguments(call)[1:]
    body = _first_body(rest[::-1], 0)
    is_string = title.type in _STRINGS
    if receiver is not None and _VERB.fullmatch(name) and _is_route(receiver, title, body, routers):
        if name == "route" and not rest:  # `router.route("/carts").get(list).post(create)`
            return _Block(call.start_byte, _chain_end(call), call.parent and call.parent.children[1])
        return _Block(_own_start(call, receiver), call.end_byte, body) if rest else None
    if body is None:
        return None
    if _TEST.match(_text(callee)):
        return _Block(call.start_byte, call.end_byte, body)
    if _LISTENER.fullmatch(name) or (is_string and _REGISTRAR.fullmatch(name)):
        return _Block(_own_start(call, receiver), call.end_byte, body)
    return None


def _is_route(receiver: Node, path: Node, body: Node | None, routers: set[str]) -> bool:
    """A client's `http.get("/carts", options)` looks like a route, but has neither a router nor a handler."""
    written = _text(path)
    if _text(receiver) in routers or _ROUTER.search(_text(receiver)):
        return written.lstrip("[\"'`").startswith(("/", "*")) or (body is not None and path.type != "identifier")
    return body is not None and written[1:2] == "/"


def _own_start(call: Node, receiver: Node | None) -> int:
    """In a chain such as `a.on(...).on(...)`, each link starts at its own dot."""
    if receiver is not None and receiver.type == "call_expression" and receiver.end_point[0] > call.start_point[0]:
        return (receiver.next_sibling or call).start_byte
    return call.start_byte


def _chain_end(call: Node) -> int:
    while call.parent and call.parent.type in ("member_expression", "call_expression"):
        call = call.parent
    return call.end_byte


def _first_body(arguments: list[Node], depth: int) -> Node | None:
    return next(filter(None, (_wrapped_body(argument, depth) for argument in arguments)), None)


def _arguments(call: Node) -> list[Node]:
    arguments = call.child_by_field_name("arguments")
    if arguments is None or arguments.type != "arguments":  # a tagged template has none
        return []
    return [argument for argument in arguments.named_children if not argument.is_extra]


def _callee_name(call: Node) -> str:
    callee = call.child_by_field_name("function") or call
    return _text(callee.child_by_field_name("property") or callee)


def _text(node: Node) -> str:
    """The beginning of a node's text. A chain of calls can be as long as the file, so only its first link is read."""
    while node.end_byte - node.start_byte > _LONGEST_CALLEE and node.child_count:
        node = node.children[0]
    return (node.text or b"").decode("utf-8", "replace")
