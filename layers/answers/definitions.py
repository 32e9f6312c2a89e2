"""Understands a qualified name, however a language writes it, and finds the file that defines it.

In a file without an outline nobody can say that a name is not defined, so there the likeliest line is taken.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ..reply import located
from ..retrieval.corpus import Corpus, File
from ..retrieval.scope import Scope
from .misses import AmbiguousSymbolError, UndefinedSymbolError

COMMENT_MARKS = ("#", "//", "/*", "*", "--")
_NAMESPACE = re.compile(r"\A\\?(?:\w+\\)+")
_RECEIVER = re.compile(r"(?<![^.])\(\*?(\w+)\)\.")
"""As in Go's `(*Cart).Total`."""
_SEPARATOR = re.compile(r"::|->|(?<=\w)#")
_DOTTED = re.compile(r"(?:[\w$]+\.)*+[\w$]+[?!]?")


def dotted(written: str) -> str:
    """Rewrites a name such as `Shop::Cart#total` or `cart->total()` with dots, and without a PHP namespace."""
    written = _RECEIVER.sub(r"\1.", written.strip().removesuffix("()"))
    return _SEPARATOR.sub(".", _NAMESPACE.sub("", written))


def is_name(written: str) -> bool:
    """Whether the text could be a symbol's name, qualified or not."""
    return bool(_DOTTED.fullmatch(dotted(written)))


def find_definition(corpus: Corpus, scope: Scope, symbol: str) -> tuple[File, str]:
    """The one file that defines a symbol, and the symbol's name within it. Raises if none or several do."""
    visible = scope.files(corpus)
    names = dotted(symbol).split(".")
    candidates = [file for file in corpus.defining(names[-1]) if visible[file.number]]
    files, name_in_file = _narrow_by_qualifiers(corpus, candidates, names)
    if not files:
        raise UndefinedSymbolError(symbol)
    if len(files) > 1:
        files.sort(key=lambda file: (file.stored.role, not file.callables(names[-1]), file.path))
        targets = [f"{located(file.source.name, file.path)}#{name_in_file}" for file in files]
        raise AmbiguousSymbolError(symbol, targets)
    return files[0], name_in_file


def is_only_definer(corpus: Corpus, file: File, symbol: str) -> bool:
    """Whether `find_definition` comes to this symbol of this file, however much is searched."""
    names = dotted(symbol).split(".")
    return corpus.defining(names[-1]) == [file] and _narrow_by_qualifiers(corpus, [file], names) == ([file], symbol)


def count_shared_names(names: list[str], file: File) -> int:
    """How many of `names` are folders on the file's path, or its module."""
    return len({name.lower() for name in names}.intersection(file.module))


def _narrow_by_qualifiers(corpus: Corpus, files: list[File], names: list[str]) -> tuple[list[File], str]:
    """Which of `files` a qualified name means, and what is left of it once its modules or packages are taken off."""
    last_name = names[-1]
    for split in range(len(names)):
        modules, name_in_file = names[:split], ".".join(names[split:])
        shared_counts = {}
        for file in files:
            if modules and modules[-1].lower() not in file.module:
                continue
            symbols = [f".{corpus.symbol(position)}" for position in file.defines[last_name]]
            if not file.callables(last_name):  # a field lies in the chunk of its class
                symbols += [f"{symbol}.{last_name}" for symbol in symbols]
            if name_in_file == last_name or any(symbol.endswith(f".{name_in_file}") for symbol in symbols):
                shared_counts[file] = count_shared_names(modules, file)
        if shared_counts:
            most = max(shared_counts.values())
            return [file for file, count in shared_counts.items() if count == most], name_in_file
    return [], ""


class Sighting(NamedTuple):
    """A line that holds a name. Sorted, the likeliest definition comes first."""

    is_comment: bool
    is_statement: bool
    """It ends in a semicolon, as a call or a prototype does."""
    indent: int
    line: int


def last_name(symbol: str) -> str:
    """A symbol's name without its owners."""
    return dotted(symbol).rpartition(".")[2] or symbol


def sightings(numbered_lines: Iterable[tuple[int, str]], name: str) -> list[Sighting]:
    """The lines that hold `name` as a whole word, the likeliest definition first."""
    word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
    found = []
    for number, line in numbered_lines:
        if name in line and word.search(line):
            code = line.lstrip()
            is_comment = code.startswith(COMMENT_MARKS) and not code.startswith("#define")
            found.append(Sighting(is_comment, code.rstrip().endswith(";"), len(line) - len(code), number))
    return sorted(found)


def likeliest_file(corpus: Corpus, files: Iterable[File], name: str) -> File | None:
    """Which of some files seems most to define `name`. None if none holds it."""
    best: dict[File, Sighting] = {}
    for file in files:
        chunks = corpus.fetch(file.positions, "text").values()
        lines = (line for (text,) in chunks if name in text for line in text.split("\n"))
        if found := sightings(enumerate(lines), name):
            best[file] = found[0]
    return min(best, key=lambda file: (best[file][:-1], file.path), default=None)
