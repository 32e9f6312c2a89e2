"""What every parser returns. Lines count from 1 and ranges include both ends."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

SymbolKind = Literal["class", "function", "value", "field", "block", "key", "heading", "cell", "page"]
MentionKind = Literal["call", "base", "use", "link"]

WHOLE_MODULE, DEFAULT_EXPORT = "*", "default"
"""What an alias stands for when that is no name."""
_LONGEST_LABEL = 120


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


def shortened(text: str) -> str:
    """A title or a value, cut to what a line of a ridge can show."""
    return text if len(text) <= _LONGEST_LABEL else f"{text[:_LONGEST_LABEL]}…"
