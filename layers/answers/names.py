"""Understands a name, however a language writes it: finds its definition, or the nearest name after a miss."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...vaults.errors import BadInputError
from ...vaults.index.schema import FIELD_MARK
from ..reply import Reply
from ..retrieval.corpus import Corpus, File, Scope
from ..text.display import counted, one_line

# The ways in which a target of `read` can miss. Each error keeps what is needed to find the nearest one.

MOST_CHOICES = 5
"""How many files an error message offers to choose from."""


class MissError(BadInputError):
    """A target is well formed, but names nothing, or several things."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause}; {remedy}" if remedy else cause)
        self.cause, self.remedy = cause, remedy

    def qualify(self, notes: list[str]) -> None:
        """Adds what the asker should know before believing the miss."""
        self.cause = "; ".join([self.cause, *notes])
        self.args = (f"{self.cause}; {self.remedy}" if self.remedy else self.cause,)


class NoSuchFileError(MissError):
    """Nothing has this path."""

    def __init__(self, vault: str, path: str, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.vault, self.path = vault, path


class NoSuchLinesError(MissError):
    """A range lies past the end of its file, starts at 0, or runs backwards."""

    def __init__(self, where: str, start: int, end: int | None, line_count: int) -> None:
        if start < 1 or (end is not None and end < start):
            super().__init__(f"{where}: lines count from 1, and a range runs from its first line to its last")
        else:
            super().__init__(f"{where} has only {counted(line_count, 'line')}")
        self.where, self.line_count = where, line_count
        self.first, self.last = sorted((start, start if end is None else end))


class NotInFileError(MissError):
    """A file does not define the symbol. `similar` are those that it may be a slip for, nearest first."""

    def __init__(self, where: str, symbol: str, similar: list[str], remedy: str) -> None:
        super().__init__(f"{where} does not define {symbol[:200]}", remedy)
        self.where, self.symbol, self.similar = where, symbol, similar


class UndefinedSymbolError(MissError):
    """No visible file defines the symbol."""

    def __init__(self, symbol: str) -> None:
        super().__init__(f"nothing defines {symbol}", "query finds what is only similar")
        self.symbol = symbol
        self.similar: list[str] = []
        """Where only one folder was searched, the targets in it that may have been meant."""


class AmbiguousSymbolError(MissError):
    """Several files define the symbol. `targets` name it in each, likeliest first."""

    def __init__(self, symbol: str, targets: list[str]) -> None:
        choices = ", ".join(targets[:MOST_CHOICES])
        super().__init__(f"{len(targets)} files define {symbol}", f"name one, such as {choices}")
        self.targets = targets


# Understands a qualified name, however a language writes it, and finds the file that defines it.
#
# In a file without an outline nobody can say that a name is not defined, so there the likeliest line is taken.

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
        targets = [f"{file.location}#{name_in_file}" for file in files]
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
        chunks = corpus.texts(file.positions).values()
        lines = (line for text in chunks if name in text for line in text.split("\n"))
        if found := sightings(enumerate(lines), name):
            best[file] = found[0]
    return min(best, key=lambda file: (best[file][:-1], file.path), default=None)


# Finds the names and paths that are nearest to one that was misspelt.

_LEAST_LIKENESS = 0.75
"""One wrong letter in four. `create_user` and `delete_user` are further apart."""
_PUNCTUATION = re.compile(r"[\W_]+")
_MOST_NAMES = 3
_LONGEST_NAME = 200
_LONGEST_SUGGESTION = 100
"""A reply repeats the name and its near spellings, and must leave room for the rest."""


class NearestReply(Reply):
    """An answer in text, which may be for the target that is nearest to one that missed."""

    label: str
    text: str

    def as_text(self) -> str:
        """The label, if there was a miss, then the answer."""
        return "\n".join(filter(None, [self.label, self.text]))


def nearest_label(miss: str, target: str, others: Sequence[str] = ()) -> str:
    """The line that says what missed, what is shown instead, and what else may have been meant."""
    choices = f"; or read {', '.join(others)}" if others else ""
    return one_line(f"nearest match: {miss}; showing {target}{choices}")


def letters(text: str) -> str:
    """A name without its letter case and punctuation, so that `getUser` equals `get_user`."""
    return _PUNCTUATION.sub("", text).casefold() or text


def likeness(first: str, second: str) -> float:
    """How alike two spellings are, from 0 to 1."""
    return difflib.SequenceMatcher(None, first[:_LONGEST_NAME], second[:_LONGEST_NAME]).ratio()


def nearest_names(written: str, names: Iterable[str]) -> list[str]:
    """Up to three of `names` that `written` may be a slip for, nearest first."""
    spellings = defaultdict(set)
    for name in names:
        spellings[letters(name)].add(name)
    wanted = letters(written[:_LONGEST_NAME])
    close = difflib.get_close_matches(wanted, spellings, _MOST_NAMES, _LEAST_LIKENESS)
    if not close:  # in a short name, two swapped letters cost too much likeness
        swaps = (wanted[:at] + wanted[at + 1] + wanted[at] + wanted[at + 2 :] for at in range(len(wanted) - 1))
        close = [swapped for swapped in swaps if swapped in spellings]
    found = []
    for each in close:
        found += sorted(spellings[each], key=lambda name: (-likeness(written, name), name))
    return found[:_MOST_NAMES]


def nearest_defined_names(corpus: Corpus, scope: Scope, written: str) -> list[str]:
    """Up to three names, defined by files in scope, that `written` may be a slip for."""
    visible = scope.files(corpus)
    names: set[str] = set()
    for file in corpus.files:
        if visible[file.number]:
            # Not `file.defines`, which would stay in memory for every file.
            names.update(file.stored.defines.replace(FIELD_MARK, "").replace("\n", "\t").split("\t"))
    return nearest_names(written, names - {""})


def near_spellings(corpus: Corpus, scope: Scope, written: str) -> list[str]:
    """Up to three defined names that a name, qualified or not, may be a slip for."""
    anywhere = replace(scope, vaults=(), paths=())
    if len(written) > _LONGEST_SUGGESTION or _is_defined(corpus, anywhere, written):
        return []  # it is spelt right, and only absent from what was searched
    owner, dot, name = dotted(written).rpartition(".")
    if owner and _is_defined(corpus, scope, name):
        owners = nearest_defined_names(corpus, scope, owner.rpartition(".")[2])
        spellings = [f"{each}.{name}" for each in owners] + [name]
    else:
        names = nearest_defined_names(corpus, scope, name)
        spellings = [f"{owner}{dot}{each}" for each in names] + names
    short = (each for each in dict.fromkeys(spellings) if len(each) <= _LONGEST_SUGGESTION)
    return [each for each in short if _is_defined(corpus, scope, each)][:_MOST_NAMES]


def _is_defined(corpus: Corpus, scope: Scope, symbol: str) -> bool:
    try:
        find_definition(corpus, scope, symbol)
    except AmbiguousSymbolError:
        return True
    except UndefinedSymbolError:
        return False
    return True


def nearest_paths(written: str, paths: Iterable[str]) -> list[str]:
    """The paths whose last part is that of `written`, or else a slip away from it, nearest first.

    Extensions are not compared, so `cart.js` finds `cart.ts`, and a shared `.py` makes nothing alike.
    """
    by_stem = defaultdict(list)
    for path in paths:
        by_stem[_stem(path)].append(path)
    stems = [_stem(written)] if _stem(written) in by_stem else nearest_names(_stem(written), by_stem)[:1]
    found = [path for stem in stems for path in by_stem[stem]]
    return sorted(found, key=lambda path: (_file_name(path) != _file_name(written), -likeness(written, path), path))


def _file_name(path: str) -> str:
    return path.rpartition("/")[2]


def _stem(path: str) -> str:
    name = _file_name(path)
    return name.rpartition(".")[0] or name
