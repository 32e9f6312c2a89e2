"""Records which of a file's symbols use which names, for `impact`.

Every word counts as a use unless the parser captured it as something else: a comment, an import or a definition. So a
function that is passed on, a fixture that a test takes and a dotted path in a string all count, in any language.

A record is text: a line for each symbol, an empty line, and a line for each dotted name, with the numbers of the
symbols that hold it. Packing runs for every file that is indexed, so it leaves all that it can to the reader.
"""

import builtins
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum, StrEnum, auto
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from ...vaults.index.schema import Role
from ..parsing.outline import DEFAULT_EXPORT, WHOLE_MODULE, Document, Outline, Symbol
from .roles import is_code

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_MARKS = ("\n", "", "$", "$type", "self", "this", "$this", "cls", "super", "Self", "static")
BARE, _UNKNOWN, _CALL, _TYPE, SELF = range(5)
"""The numbers of the first marks. A bare name has the start of its line for a receiver."""
PATH = "$path"
"""Stands among the names for a string that begins as the path of a request does."""

BY_NAME = "$by_name"
"""Stands among them for a method of the object itself whose name is worked out."""

_TYPE_MARK = "$type."
_ONLY_NAMES = bytes(byte if byte > 127 or chr(byte).isalnum() or byte in b"_$.\n" else 32 for byte in range(256))
_MEMBER_BY_STRING = re.compile(r"""getattr\([\w.]+, ["'](?=\w+["'] ?[,)])""")
_POINTER_TYPE = re.compile(r"\*(?=(?:\w+\.)?[A-Z])")
_PATH_START = re.compile(r"/(?:(?<=[\"'`]/)|/localhost|/127\.)")
_BRACKETED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_PARAMETER = re.compile(r", ?\**(\w+)(?= ?[:,=)])")
_DECORATOR = re.compile(r"(?:^|\s)@([\w.]+)")
_TEST_MARK = re.compile(r"(?:@|\[)[\w:.]*(?:[Tt]est|Fact|Theory|TestCase|TestMethod)\b")
_TEST_BLOCK = re.compile(r"(?:\w+\.)?(?:it|test|describe|context|suite)\b")
_RUN_BY_GO = frozenset({"init", "main", "TestMain"})


class Form(IntEnum):
    """How a name is written."""

    CALLED = auto()
    WHOLE = auto()
    """It is read or passed on, as `total` is in `cart.total`."""
    OPENED = auto()
    """A member is taken from it, as from `cart` there."""
    TYPE = auto()
    """In an annotation or a pointer's type, neither of which makes an object."""


_CALLED, _WHOLE, _OPENED, _TYPED = map(int, Form)


class Names(dict[str, int]):
    """Gives each name a number when it is first asked for. The lowest are those of `_MARKS`."""

    def __init__(self) -> None:
        super().__init__({name: number for number, name in enumerate(_MARKS)})

    def __missing__(self, name: str) -> int:
        self[name] = len(self)
        return self[name]


class Trait(StrEnum):
    """What a symbol is, beside its kind."""

    REGISTERED = "r"
    """Something may run it without naming it: a decorator, a base class or the language."""
    FIXTURE = "x"
    TEST = "t"


class Piece(NamedTuple):
    """A symbol that can be used from outside, with all that is local to it. The first is the file's top level."""

    symbol: str
    kind: str
    traits: str
    start: int
    end: int
    bases: list[str]

    @property
    def name(self) -> str:
        """The last part of the symbol."""
        return self.symbol.rpartition(".")[2]


class FileUses:
    """Reads a record, and each part of it only when that is asked for."""

    def __init__(self, record: str) -> None:
        self._symbols, _, self._uses = f"{record}\n".partition("\n\n")

    @cached_property
    def pieces(self) -> list[Piece]:
        """In the order of the file."""
        return [_piece(row.split("\t")) for row in self._symbols.split("\n")]

    @cached_property
    def by_symbol(self) -> dict[str, Piece]:
        """The pieces by their qualified names."""
        return {piece.symbol: piece for piece in self.pieces}

    @cached_property
    def classes(self) -> list[Piece]:
        """Those of the pieces that are classes."""
        rows = (row.split("\t") for row in re.findall(r"\n(.*\tclass\t.*)", self._symbols))
        return list(map(_piece, rows))

    @cached_property
    def defined_names(self) -> set[str]:
        """The last part of each symbol."""
        return {piece.name for piece in self.pieces}

    @cached_property
    def has_tests(self) -> bool:
        """Whether any piece is a test."""
        return any(f"\t{kind}\t{traits}" in self._symbols for kind, traits in (("function", "t"), ("block", "rt")))

    def holds(self, name: str, *, bare: bool = False) -> bool:
        """Whether the file uses a name: anywhere or, with `bare`, without a receiver."""
        return f"\n.{name}." in f"\n{self._uses}" if bare else f".{name}." in self._uses

    def table(self, names: Names, *, as_one: bool) -> "NDArray[np.int32]":
        """All uses, as four rows: the name, its receiver, its form, and the user's place in `by_symbol`.

        With `as_one`, the top level stands for every user.
        """
        import numpy as np  # the parser processes pack records, and need not load it

        fields = self._uses.replace("\t", "\n").split("\n")
        parts = "\n".join(["", *fields[:-1:2], "."]).split(".")
        numbers = np.fromiter(map(names.__getitem__, parts), np.int32, len(parts))
        at = np.flatnonzero(numbers > _TYPE)
        before, after = numbers[at - 1], numbers[at + 1]
        line = np.cumsum(numbers == BARE)[at] - 1
        is_type = numbers[np.flatnonzero(numbers == BARE)[line] + 1] == _TYPE
        is_called = (after == _CALL) & (numbers[at + 2] == BARE)
        form = np.where(after == BARE, np.where(is_type, _TYPED, _WHOLE), np.where(is_called, _CALLED, _OPENED))
        receiver = np.where(before == _TYPE, BARE, np.where(before < len(_MARKS), np.minimum(before, SELF), before))
        table = np.array([numbers[at], receiver, form, np.zeros_like(at)], np.int32)
        if as_one or not len(at):
            return table
        holders = np.array(" -1".join(["", *fields[1::2], ""]).split(), np.int32)
        bounds = np.flatnonzero(holders < 0)
        use, holder = spans(bounds[line] + 1, bounds[line + 1])
        places = {symbol: place for place, symbol in enumerate(self.by_symbol)}
        table = table[:, use]
        table[3] = np.array([places[piece.symbol] for piece in self.pieces])[holders[holder]]
        return table

    def members_of(self, receiver: str) -> set[str]:
        """The names that it takes from a module or an object."""
        return set(re.findall(rf"\.{re.escape(receiver)}\.(\w+)", self._uses))

    def symbol_at(self, line: int) -> str:
        """The innermost piece around a line."""
        return next((piece.symbol for piece in reversed(self.pieces) if piece.start <= line <= piece.end), "")


def spans(starts: "NDArray[np.intp]", ends: "NDArray[np.intp]") -> "tuple[NDArray[np.intp], NDArray[np.intp]]":
    """Lays ranges end to end. For each number in them: which range it is from, and the number."""
    import numpy as np

    lengths = ends - starts
    which = np.arange(len(starts)).repeat(lengths)
    return which, np.arange(len(which)) + (ends - lengths.cumsum())[which]


def _piece(row: list[str]) -> Piece:
    return Piece(row[0], row[1], row[2], int(row[3]), int(row[4]), row[5:])


def pack_uses(path: str, document: Document, role: Role) -> str:
    """A file's record. It is empty for prose, data and derived files without an outline."""
    outline = document.outline
    if not is_code(path.lower(), document.kind, document.text) or (role is Role.DERIVED and not outline.code):
        return ""
    lines = _dotted_names(document, role).split("\n")
    symbols = list(_usable_symbols(outline))
    number_of_line = [0] * (len(lines) + 1)
    for number, symbol in enumerate(symbols, 1):
        number_of_line[symbol.start : symbol.end + 1] = [number] * (symbol.end - symbol.start + 1)
    words: dict[int, list[str]] = defaultdict(list)
    first = 0
    for number, run in groupby(number_of_line[1:]):
        last = first + len(list(run))
        words[number] += " ".join(lines[first:last]).split()
        first = last
    plain_names, real_names = _standard_names(outline), {alias.local: alias.name for alias in outline.aliases}
    traits = ["", *(_traits(symbol, document.kind, plain_names) for symbol in symbols)]
    bases: dict[int, str] = defaultdict(str)
    is_value = [False, *(symbol.kind == "value" for symbol in symbols)]
    for line, name, kind, receiver in outline.mentions:
        number = number_of_line[line]
        if kind == "call":
            if is_value[number]:  # this runs when the file is loaded
                words[0].append(f"{receiver.strip('?')}.{name}.$" if receiver else f"{name}.$")
        elif kind == "base":
            real_name = real_names.get(name) or "".join(name.split())
            bases[number] += f"\t{name if real_name in (WHOLE_MODULE, DEFAULT_EXPORT) else real_name}"
        elif number and _only_annotates(symbols[number - 1], traits[number], document.kind, line):
            word = f"{receiver}.{name}" if receiver else name
            if word in words[number]:
                words[number][words[number].index(word)] = _TYPE_MARK + word
    holders: dict[str, str] = {}
    for number, held in words.items():
        label = f" {number}"
        distinct = dict.fromkeys(held)
        if number and document.kind == "python" and role is not Role.TEST:  # a test's parameters name its fixtures
            for parameter in _parameters(symbols[number - 1], traits[number]):
                distinct.pop(parameter, None)
                distinct.pop(f"{parameter}.$", None)
        for word in distinct:
            holders[word] = holders.get(word, "") + label
    rows = [
        f"{' '.join(each.qualified.split())}\t{each.kind}\t{traits[number]}\t{each.start}\t{each.end}{bases[number]}"
        for number, each in enumerate(symbols, 1)
    ]
    return "\n".join(["\t\t\t0\t0", *rows, "", *map(".%s.\t%s".__mod__, holders.items())])


def _dotted_names(document: Document, role: Role) -> str:
    """The code's names on their lines, with every way of taking a member written as a dot, and a call as `.$`."""
    code = (document.outline.code or document.text).replace("...", " ")
    if role is Role.TEST:
        code = _PATH_START.sub(f" {PATH} ", code)
    if document.kind == "python":
        code = _MEMBER_BY_STRING.sub(" .", code).replace("super().", "self.").replace("getattr(self,", f"{BY_NAME} ")
    else:
        code = (
            code.replace("->", ".").replace("::", ".").replace("this[", f"{BY_NAME} ").replace("this.$", f"{BY_NAME} ")
        )
    if document.kind == "go":
        code = _POINTER_TYPE.sub(f" {_TYPE_MARK}", code)
    return code.replace("(", ".$ ").encode("utf-8", "replace").translate(_ONLY_NAMES).decode()


def _usable_symbols(outline: Outline) -> Iterator[Symbol]:
    """The symbols at the top of a file or in a class. What is local to a function counts as that function."""
    closed_depth = None
    for symbol in outline.symbols:
        if closed_depth is None or symbol.depth <= closed_depth:
            closed_depth = None if symbol.kind in ("class", "field", "key") else symbol.depth
            if symbol.kind not in ("field", "key"):
                yield symbol


def _standard_names(outline: Outline) -> set[str]:
    """The names that a Python file has from the standard library."""
    standard = [each for each in outline.imports if each.module.partition(".")[0] in sys.stdlib_module_names]
    modules = {each.module for each in standard}
    aliases = [alias.local for alias in outline.aliases if alias.module in modules]
    return {*aliases, *(name for each in standard for name in each.names or (each.module,))}


def _traits(symbol: Symbol, language: str, plain_names: set[str]) -> str:
    name, head = symbol.name, symbol.signature.rpartition(symbol.name)[0]
    if symbol.kind == "block":
        return Trait.REGISTERED + (Trait.TEST if _TEST_BLOCK.match(symbol.signature) else "")
    is_test = symbol.kind == "function" and name.startswith("test") and language != "rust"
    is_registered = name in _RUN_BY_GO if language == "go" else name.startswith(("pytest_", "__")) and name != "__all__"
    is_registered |= "override " in head
    if "@" in head or "[" in head:
        decorators = _DECORATOR.findall(head)
        if any(each.endswith("fixture") for each in decorators):
            return Trait.FIXTURE + (Trait.REGISTERED if "autouse" in head or "name=" in head else "")
        is_test |= symbol.kind == "function" and bool(_TEST_MARK.search(head))
        is_registered |= head[0] == "[" or any(
            language != "python" or not _only_wraps(each, plain_names) for each in decorators
        )
    return (Trait.TEST if is_test else "") + (Trait.REGISTERED if is_registered else "")


def _parameters(symbol: Symbol, traits: str) -> list[str]:
    """The names that a Python function's parameters hide. One with a default of its own name hides nothing."""
    if symbol.kind != "function" or Trait.FIXTURE in traits:
        return []
    listed = _BRACKETED.sub("", symbol.signature.partition(f"def {symbol.name}(")[2])
    return [name for name in _PARAMETER.findall(f",{listed}") if f"={name}" not in listed.replace("= ", "=")]


def _only_wraps(decorator: str, plain_names: set[str]) -> bool:
    """Whether a Python decorator is known to hand the function to nobody, as `property` and `functools.cache` do."""
    first, last = decorator.partition(".")[0], decorator.rpartition(".")[2]
    return last in ("setter", "deleter") or (last != "register" and (first in plain_names or hasattr(builtins, first)))


def _only_annotates(symbol: Symbol, traits: str, language: str, line: int) -> bool:
    """Whether a type there merely annotates. Frameworks make objects for fields, routes and constructors."""
    is_plain_function = symbol.kind == "function" and not traits and symbol.name != "constructor"
    return is_plain_function and line >= symbol.line and language in ("python", "typescript", "tsx")
