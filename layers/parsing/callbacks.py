"""Tells which JavaScript calls define something: a wrapped function, a test, a route or an event's handler.

A query cannot: wrappers nest to any depth, and only the callee's name tells `useCallback(f)` from `items.map(f)`.
"""

import re
from typing import NamedTuple

from tree_sitter import Node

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


class Block(NamedTuple):
    """The bytes of a test, a route or a handler, and its body if that is written in place."""

    start: int
    end: int
    body: Node | None


def wrapped_body(value: Node, depth: int = 0) -> Node | None:
    """The body of the function that `value` is or wraps, as in `memo(forwardRef(() => ...))`."""
    if value.type in _FUNCTIONS:
        return value.child_by_field_name("body")
    if depth == _MOST_WRAPPERS:
        return None
    if value.type in _TRANSPARENT and value.named_child_count:
        return wrapped_body(value.named_children[0], depth + 1)
    if value.type != "call_expression" or _RETURNS_DATA.fullmatch(_callee_name(value)):
        return None
    return _first_body(_arguments(value), depth + 1)


def routers_in(source: bytes) -> set[str]:
    """The variables that are given a new router, whatever they are called."""
    return {name.decode() for name in _NEW_ROUTER.findall(source)}


def route_entry(path: Node) -> Block | None:
    """The object around a member called `path` or `url`, if it is a route: `{ path: "/cart", component: Cart }`."""
    entry = path.parent
    if entry is None or entry.named_child_count > _MOST_ROUTE_KEYS:
        return None
    for member in entry.named_children:
        key = member.named_children[0] if member.named_child_count else member
        if _text(key) in _ROUTE_KEYS:
            return Block(entry.start_byte, entry.end_byte, None)
    return None


def registered_block(call: Node, title: Node, routers: set[str]) -> Block | None:
    """What a call registers under its first argument, if it is a test, a route or a handler."""
    name = _callee_name(call)
    callee = call.child_by_field_name("function") or call
    receiver = callee.child_by_field_name("object")
    rest = _arguments(call)[1:]
    body = _first_body(rest[::-1], 0)
    is_string = title.type in _STRINGS
    if receiver is not None and _VERB.fullmatch(name) and _is_route(receiver, title, body, routers):
        if name == "route" and not rest:  # `router.route("/carts").get(list).post(create)`
            return Block(call.start_byte, _chain_end(call), call.parent and call.parent.children[1])
        return Block(_own_start(call, receiver), call.end_byte, body) if rest else None
    if body is None:
        return None
    if _TEST.match(_text(callee)):
        return Block(call.start_byte, call.end_byte, body)
    if _LISTENER.fullmatch(name) or (is_string and _REGISTRAR.fullmatch(name)):
        return Block(_own_start(call, receiver), call.end_byte, body)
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
    return next(filter(None, (wrapped_body(argument, depth) for argument in arguments)), None)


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
