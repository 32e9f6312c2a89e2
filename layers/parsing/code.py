"""Outlines source code. One walker serves every language; what differs is in `queries/`.

`captures.py` lists what a query can say.
"""

import re
import time
from bisect import bisect_left, bisect_right
from typing import NamedTuple

from tree_sitter import Node, Range, Tree

from .approximate import fill_gaps, outline_approximately
from .captures import DEEPEST_NESTING, Captured, Definition
from .grammars import as_grammar_reads, find_matches, is_installed, parse, parse_with_recovery, query_of
from .languages import GRAMMARS, LANGUAGES
from .outline import Outline, Symbol, shortened

_NOT_OWNER_NAMES = frozenset({"this", "prototype", "module", "exports"})
_TYPE_ARGUMENTS = re.compile(r" ?<.*>|\[.*\]")
_NAME_PARTS = re.compile(r"::|[.:]")
_QUOTED = re.compile(r"""(["'`])(.+)\1|\[(\w[\w ]*)\]|:(\w+[?!=]?)|(\w+):""")
_EXPORT_MARKS = ("export ", "exports.", "module.exports.", "pub ")
_MOST_HEADER_BYTES = 480
_DATA_KINDS = frozenset({"value", "field", "key"})
_SPACE = re.compile(rb"\s*")
# Only what a line break forced goes: `f(a, )` written on one line stays as it is.
_BREAK_AFTER_OPENING = re.compile(r"(?<=[(\[<])[ \t]*\n\s*|\n(?=\.[a-z])")
_BREAK_BEFORE_CLOSING = re.compile(r",?\n(?=[)\]>])")
_BEFORE_BODY = re.compile(r"(?: ?[{;]| =| do|(?<!:):|(?<=[\w)\]])=)$")
_LONGEST_INDENT = 200


def outline_code(language: str, text: str, seconds: float = 5.0) -> Outline:
    """The definitions, mentions and imports of `text`. Never raises: what went wrong is in `Outline.problem`."""
    if language not in GRAMMARS:
        return Outline(problem=f"there is no grammar for {language}")
    if language not in LANGUAGES and not is_installed(language):
        return outline_approximately(text)
    try:
        query_of(language)  # loading is not this file's fault, so it comes before the clock starts
        outline = _outline(language, text.encode("utf-8", "replace"), time.monotonic() + seconds)
    except TimeoutError:
        return Outline(problem=f"parsing took more than {seconds:g} s")
    except Exception as error:  # a missing or mismatched grammar must cost one file's structure, not the index
        return Outline(problem=f"the {language} parser failed: {error}")
    if outline.error_line is not None and language not in LANGUAGES:
        fill_gaps(outline, text)
    return outline


def _outline(language: str, source: bytes, deadline: float) -> Outline:
    language, readable = as_grammar_reads(language, source, deadline)
    trees = parse_with_recovery(language, readable, deadline)
    found = Captured(source, query_of(language))
    for tree in trees:
        found.add(find_matches(language, tree, deadline))
    while found.macro_bodies:
        inside = parse(language, readable, deadline, [_between_braces(found.macro_bodies.pop())])
        found.add(find_matches(language, inside, deadline))
    mentions = [found.mentions[byte] for byte in sorted(found.mentions.keys() - found.definitions.keys())]
    imports, aliases = found.imports()
    symbols = _nest_symbols(found, deadline)
    return Outline(symbols, mentions, imports, _error_line(trees[0]), aliases=aliases, code=found.code())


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


class _Open(NamedTuple):
    """A symbol whose bytes have not ended yet."""

    start: int
    end: int
    symbol: Symbol


def _nest_symbols(found: Captured, deadline: float) -> list[Symbol]:
    """Names the definitions, and nests them by their byte ranges, which needs no walk over the tree."""
    if not found.definitions:
        return []
    layout = _Layout(found.source, found.comments, found.decorators)
    _extend_sections(found)
    symbols: list[Symbol] = []
    attributes: list[Symbol] = []
    enclosing: list[_Open] = []
    last_body = None
    for start, definition in _in_source_order(found, layout):
        if time.monotonic() > deadline:
            raise TimeoutError
        kind, body = definition.kind, definition.body
        # One body, two names: `f = function f() {}` and `typedef struct a {} b` each define one thing.
        if body is not None and body == last_body:
            continue
        while enclosing and not _encloses(enclosing[-1], start, definition):
            enclosing.pop()
        if kind is None or len(enclosing) > DEEPEST_NESTING or _is_local(definition, enclosing):
            continue
        last_body = None if definition.is_title else body
        end = layout.code_end(definition.start, definition.end)
        name, scope = _name_and_scope(definition, enclosing, found)
        first, line = layout.line_of(start), layout.line_of(definition.name.start_byte)
        last = max(line, layout.line_of(end - 1))
        signature = _signature(definition, start, end, layout)
        exported = kind == "value" and not enclosing and (name in found.exported or signature.startswith(_EXPORT_MARKS))
        if kind == "value" and last > line:  # a ridge may show it, and a ridge shows no bodies
            header_end = min(start + _MOST_HEADER_BYTES, layout.line_end(line))
            signature = f"{shortened(layout.header(start, header_end))} …"
        lead = layout.lead_line(start)
        symbol = Symbol(name, scope, kind, lead, first, line, last, len(enclosing), signature, exported)
        if definition.capture == "clause" and symbols and symbols[-1].qualified == symbol.qualified:
            symbol = symbols.pop()._replace(end=last)
        symbols.append(symbol)
        if definition.capture == "attribute":
            attributes.append(symbols[-1])
        enclosing.append(_Open(start, end, symbols[-1]))
    return _without_repeated(attributes, symbols) if attributes else symbols


def _extend_sections(found: Captured) -> None:
    end = len(found.source)
    for name_byte in sorted(found.sections, reverse=True):
        section = found.definitions[name_byte]
        found.definitions[name_byte] = section._replace(end=end, capture="section")
        end = section.start


def _in_source_order(found: Captured, layout: "_Layout") -> list[tuple[int, Definition]]:
    """Each definition with its first byte. An outer definition comes before those inside it."""
    sort_keys = []
    for name_byte, definition in found.definitions.items():
        start = definition.start
        while (outer := found.wrappers.get(start, start)) < start:
            start = outer
        sort_keys.append((layout.with_decorators(start), -definition.end, definition.pattern, name_byte))
    return [(start, found.definitions[name_byte]) for start, _, _, name_byte in sorted(sort_keys)]


def _encloses(outer: _Open, start: int, definition: Definition) -> bool:
    """Whether the definition lies in `outer`. The two names of `a, b = 1, 2` share their bytes and are siblings."""
    if outer.start == start and outer.end <= definition.end and outer.symbol.kind == definition.kind:
        return False
    return definition.name.start_byte < outer.end


def _is_local(definition: Definition, enclosing: list[_Open]) -> bool:
    """Whether it is a variable of a function, or a member of a literal there: nothing outside can name those."""
    if definition.kind not in _DATA_KINDS or definition.capture == "attribute" or not enclosing:
        return False
    return enclosing[-1].symbol.kind in ("function", "block")


def _without_repeated(attributes: list[Symbol], symbols: list[Symbol]) -> list[Symbol]:
    """Drops the attributes that their class declares, or has set before."""
    candidates = set(attributes)
    known = {symbol.qualified for symbol in symbols if symbol not in candidates}
    kept = []
    for symbol in symbols:
        if symbol not in candidates or symbol.qualified not in known:
            kept.append(symbol)
            known.add(symbol.qualified)
    return kept


def _name_and_scope(definition: Definition, enclosing: list[_Open], found: Captured) -> tuple[str, str]:
    if definition.is_title:
        owners, name = [], shortened(_unquoted(definition.prefix + found.text(definition.name)))
    else:
        *owners, name = _name_parts(found.text(definition.name))
    if definition.scope:
        owners = _owner_names(definition.scope) + owners
    if definition.prefix:  # a class of CSS is the same wherever it is nested
        return name, ""
    for _, _, outer in reversed(enclosing):
        if _is_named_after(definition, outer):
            return name, ".".join([outer.qualified, *owners])
    return name, ".".join(owners)


def _is_named_after(definition: Definition, outer: Symbol) -> bool:
    """Whether `outer` is part of the definition's name. A helper is not named after the test around it."""
    if definition.capture == "attribute":
        return outer.kind == "class"
    return definition.kind not in ("class", "function") or outer.kind not in ("block", "field")


def _signature(definition: Definition, start: int, end: int, layout: "_Layout") -> str:
    body = definition.body
    if definition.kind in ("field", "key") or definition.capture in ("section", "clause", "unit", "route"):
        end = min(end, layout.line_end(layout.line_of(definition.name.start_byte)))
    if definition.kind in _DATA_KINDS or definition.kind == "block":
        end = end if body is None else min(end, body.start_byte)
        return shortened(layout.header(start, min(end, start + _MOST_HEADER_BYTES)))
    if body is None:
        return layout.header(start, end)
    if body.end_byte <= definition.name.start_byte:  # `typedef struct {...} name`
        return f"{layout.header(start, body.start_byte)} {{…}} {layout.header(body.end_byte, end)}"
    return layout.header(start, body.start_byte)


def _unquoted(written: str) -> str:
    """A title without its quotes, SQL's brackets or the colon of a Ruby symbol."""
    quoted = _QUOTED.fullmatch(written)
    return quoted[quoted.lastindex or 0] if quoted else written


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


class _Layout:
    """Where a file's comments and decorators lie. Grammars disagree on whose children they are, so we go by bytes."""

    def __init__(self, source: bytes, comments: dict[int, int], decorators: dict[int, int]) -> None:
        """`comments` and `decorators` map a first byte to the byte after the last."""
        self._source = source
        self._comments = comments
        self._comment_starts = sorted(comments)
        self._line_starts = [0, *map(re.Match.end, re.finditer(b"\n", source))]
        self._decorator_before = {self._next_code(end): start for start, end in decorators.items()}

    def line_of(self, byte: int) -> int:
        """The number of the line that holds this byte."""
        return bisect_right(self._line_starts, byte)

    def line_end(self, line: int) -> int:
        """The byte after the last of a line."""
        return self._line_starts[line] if line < len(self._line_starts) else len(self._source)

    def code_end(self, start: int, end: int) -> int:
        """Where the code between two bytes ends. Some grammars let a definition run on over blanks and comments."""
        while True:
            while end > start and self._source[end - 1] in b" \t\r\n":
                end -= 1
            index = bisect_left(self._comment_starts, end) - 1
            comment = self._comment_starts[index] if index >= 0 else start
            if comment <= start or self._comments[comment] < end or self._indent(comment) > self._indent(start):
                return end
            end = comment

    def with_decorators(self, start: int) -> int:
        """The first byte of the decorators that lead up to `start`."""
        while (earlier := self._decorator_before.get(start, start)) < start:
            start = earlier
        return start

    def lead_line(self, start: int) -> int:
        """The first line of the comments that stand alone on the lines directly above `start`."""
        line = self.line_of(start)
        for index in range(bisect_left(self._comment_starts, start) - 1, -1, -1):
            first = self._comment_starts[index]
            last = self._comments[first]
            if self.line_of(last - 1) < line - 1 or self._next_code(last) < start or not self._opens_line(first):
                break
            line = self.line_of(first)
        return line

    def header(self, start: int, end: int) -> str:
        """The bytes from `start` to `end` on one line, without comments or the mark that opens a body."""
        pieces = []
        starts = self._comment_starts
        for first in starts[bisect_left(starts, start) : bisect_left(starts, end)]:
            pieces.append(self._source[start:first])
            start = self._comments[first]
        pieces.append(self._source[start:end])
        text = b"".join(pieces).decode("utf-8", "replace").strip()
        if "\n" in text:
            text = "\n".join(filter(None, map(str.strip, text.split("\n"))))
            text = _BREAK_BEFORE_CLOSING.sub("", _BREAK_AFTER_OPENING.sub("", text))
        text = " ".join(text.split())
        mark = _BEFORE_BODY.search(text, max(len(text) - 3, 0))
        return text[: mark.start()].rstrip() if mark else text

    def _indent(self, byte: int) -> int:
        return byte - self._line_starts[self.line_of(byte) - 1]

    def _opens_line(self, byte: int) -> bool:
        line_start = self._line_starts[self.line_of(byte) - 1]
        return byte - line_start < _LONGEST_INDENT and not self._source[line_start:byte].strip()

    def _next_code(self, byte: int) -> int:
        """The first byte from here on that is neither space nor comment."""
        while True:
            if space := _SPACE.match(self._source, byte):
                byte = space.end()
            if self._comments.get(byte, byte) <= byte:
                return byte
            byte = self._comments[byte]
