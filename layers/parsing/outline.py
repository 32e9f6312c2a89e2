"""What every parser returns. Lines count from 1 and ranges include both ends."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

SymbolKind = Literal["class", "function", "value", "field", "block", "key", "heading", "cell", "page"]
MentionKind = Literal["call", "base", "use", "link"]

WHOLE_MODULE, DEFAULT_EXPORT = "*", "default"
"""What an alias stands for when that is no name."""


class Symbol(NamedTuple):
    """A definition, a section under a heading, a notebook cell or a PDF page."""

    name: str
    """The bare name (`rotate`), or a heading's words."""
    scope: str
    """What encloses it: `Outer.Session`, a Go receiver's type, or `Install > Linux`. Empty at the top."""
    kind: SymbolKind
    """`class` stands for any type or module with members; `value` for a constant or an alias outside functions;
    `field` for a member that holds data; `block` for a test, a route or a handler; `key` for an entry of a data file.
    """
    lead: int
    """The first line of the comments directly above it, else `start`."""
    start: int
    """The first line, decorators and attributes included."""
    line: int
    """The line that holds the name."""
    end: int
    depth: int
    """How many symbols enclose it in the file."""
    signature: str
    """The decorators and the whole header on one line, without the body."""
    exported: bool = False
    """Whether it is a value that the file offers to others."""

    @property
    def qualified(self) -> str:
        """The name with its scope: `Session.rotate`, or `Install > Linux`."""
        if not self.scope:
            return self.name
        separator = " > " if self.kind == "heading" else "."
        if self.kind in ("key", "field") and self.name.startswith((".", "&")):  # a selector in another
            separator = " "
        return f"{self.scope}{separator}{self.name}"


class Mention(NamedTuple):
    """A name that the file uses. For a link, `name` is its target as written."""

    line: int
    name: str
    kind: MentionKind
    receiver: str = ""
    """The name before the dot: `tokens` in `tokens.new()`, `self` for self or this, `?` for any other expression."""


class Import(NamedTuple):
    """A module that the file imports, as written: `..tokens`, `./a/b`, `crate::a::b`, `sys/io.h`."""

    module: str
    names: tuple[str, ...] = ()
    """The names taken from it, before any renaming."""


class Alias(NamedTuple):
    """A name that the file gives to something else, as in `import { total as sum }`.

    In a `tsconfig.json`, `local` is a pattern of imports and `module` the path that it stands for.
    """

    local: str
    module: str
    """Empty where the file exports a name of its own under another."""
    name: str = WHOLE_MODULE


@dataclass(slots=True)
class Outline:
    """The structure of one file. Symbols are ordered by `start`, an outer one before those inside it."""

    symbols: list[Symbol] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    imports: list[Import] = field(default_factory=list)
    error_line: int | None = None
    """The first line with a syntax error. The symbols that did parse are still listed."""
    problem: str = ""
    """Why the file could only be read as plain lines, if so."""
    aliases: list[Alias] = field(default_factory=list)
    approximate: bool = False
    """Whether the symbols were guessed from indentation and brackets, without a grammar."""
    code: str = field(default="", compare=False)
    """The text on the same lines, less comments, imports and the names being defined. Empty if it was not parsed."""


class Document(NamedTuple):
    """A file as it was read: its text, its outline, its dreams' line ranges and its front matter."""

    kind: str
    """A language's name, `markdown`, `rst`, `notebook`, `pdf` or `text`."""
    text: str
    outline: Outline
    dreams: list[tuple[int, int]]
    front_matter: dict[str, str]


# The text around a definition: its decorators, the comments above it, and its header on one line.

_SPACE = re.compile(rb"\s*")
# Only what a line break forced goes: `f(a, )` written on one line stays as it is.
_BREAK_AFTER_OPENING = re.compile(r"(?<=[(\[<])[ \t]*\n\s*|\n(?=\.[a-z])")
_BREAK_BEFORE_CLOSING = re.compile(r",?\n(?=[)\]>])")
_BEFORE_BODY = re.compile(r"(?: ?[{;]| =| do|(?<!:):|(?<=[\w)\]])=)$")
_LONGEST_INDENT = 200
_LONGEST_LABEL = 120


def shortened(text: str) -> str:
    """A title or a value, cut to what a line of a ridge can show."""
    return text if len(text) <= _LONGEST_LABEL else f"{text[:_LONGEST_LABEL]}…"


class Surroundings:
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
