"""Says how a target missed, and finds the nearest names, paths and lines, which may have been meant.

An agent gives up on a tool after an error or two, so a slip should not cost it one. Replies in text show the nearest
target under a label. In JSON and in Python a miss stays an error.
"""

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from posixpath import basename

from ...vaults.errors import BadInputError
from ...vaults.index.schema import FIELD_MARK
from ..parsing.outline import Symbol
from ..perimeter.file_list import folders_above
from ..reply import Reply, located
from ..retrieval.corpus import Corpus, File, Scope
from ..text.display import counted, one_line
from .targets import count_shared_names, definers, dotted, is_name, last_name, letters, possible_targets

MOST_CHOICES = 5
"""How many files an error message offers to choose from."""
ONLY_SIMILAR = "query finds what is only similar"

_LEAST_LIKENESS = 0.75
"""One wrong letter in four. `create_user` and `delete_user` are further apart."""
_MOST_NAMES = 3
_LONGEST_NAME = 200
_LONGEST_SUGGESTION = 100
"""A reply repeats the name and its near spellings, and must leave room for the rest."""
_LEAST_LAST_LINES = 20
_MODULE_ENDING = re.compile(r"(?:/(?:__init__|index|mod))?\.\w+\Z")
_VISIBLE = Scope(dreams=True)
"""A private file is never offered."""


class MissError(BadInputError):
    """A target is well formed, but names nothing, or several things."""

    def __init__(self, cause: str, remedy: str = "", nearest: Sequence[str] = ()) -> None:
        """`nearest` are the targets that may have been meant, likeliest first, as far as that takes no search."""
        super().__init__(cause)
        self.cause, self.remedy, self.nearest = cause, remedy, list(nearest)

    def __str__(self) -> str:
        return f"{self.cause}; {self.remedy}" if self.remedy else self.cause

    def qualify(self, notes: list[str]) -> None:
        """Adds what the asker should know before believing the miss."""
        self.cause = "; ".join([self.cause, *notes])


class AmbiguousSymbolError(MissError):
    """Several files define the symbol."""

    def __init__(self, symbol: str, targets: list[str]) -> None:
        remedy = f"name one, such as {', '.join(targets[:MOST_CHOICES])}"
        super().__init__(f"{len(targets)} files define {symbol}", remedy, targets)


class NoSuchFileError(MissError):
    """Nothing has this path."""

    def __init__(self, vault: str, path: str, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.vault, self.path = vault, path

    def nearest_in(self, corpus: Corpus, written: str, renamed: str) -> list[str]:
        """Targets in the files that the path may mean, or in the one that git `renamed` it to.

        What is written like a name may mean a module or a symbol instead.
        """
        target = possible_targets(written)[0]
        lines_or_symbol = written.removeprefix(target.path)
        files = {file.path for file in Scope([self.vault], dreams=True).listed(corpus)}
        if renamed in files:
            paths = [renamed]
        elif modules := _files_of_module(written, files):
            return [located(self.vault, path) for path in modules]
        elif _is_like_a_symbol(written, target.path, files) and (symbols := _respelt_symbols(corpus, written)):
            return symbols
        else:
            paths = _nearest_paths(self.path, files if lines_or_symbol else files.union(*map(folders_above, files)))
        if target.symbol:
            defining = {file.path for file in corpus.defining(last_name(target.symbol))} & files
            if defining.intersection(paths):
                paths = [path for path in paths if path in defining]
            elif elsewhere := _only_definition(corpus, target.symbol):
                return elsewhere
            elif defining:
                paths = sorted(defining, key=lambda path: (-_likeness(self.path, path), path))
        return [f"{located(self.vault, path)}{lines_or_symbol}" for path in paths]


class NoSuchSymbolError(MissError):
    """The symbol is not defined where it was sought."""

    def __init__(self, symbol: str, cause: str, remedy: str, nearest: Sequence[str] = (), file: str = "") -> None:
        """`file` is the one that was searched, if it was only one."""
        super().__init__(cause, remedy, nearest)
        self.symbol, self.file = symbol, file

    def nearest_in(self, corpus: Corpus) -> list[str]:
        """Its one definition elsewhere, then the near spellings in the place that was named, or else those anywhere."""
        if self.file or self.nearest:
            return _only_definition(corpus, self.symbol) + self.nearest
        return _respelt_symbols(corpus, self.symbol)


def require_lines(where: str, start: int, end: int | None, line_count: int) -> None:
    """Raises for a range that starts at 0, runs backwards, or lies past the end of its text.

    The nearest is the range put in order or, if it lies past the end, as many of the last lines.
    """
    if start < 1 or (end is not None and end < start):
        cause = f"{where}: lines count from 1, and a range runs from its first line to its last"
    elif start > line_count:
        cause = f"{where} has only {counted(line_count, 'line')}"
    else:
        return
    first, last = sorted(max(line, 1) for line in (start, start if end is None else end))
    if first > line_count:
        first = max(line_count - max(last - first + 1, _LEAST_LAST_LINES) + 1, 1)
    raise MissError(cause, nearest=[f"{where}:{first}-{min(last, line_count)}"])


def not_in_file(where: str, written: str, symbols: list[Symbol]) -> NoSuchSymbolError:
    """The miss of a name among one file's symbols. For the nearest, a shared owner makes no two members alike."""
    plain, defined = dotted(written), {symbol.name for symbol in symbols}
    close = difflib.get_close_matches(
        plain[:_LONGEST_NAME], defined.union(each.qualified for each in symbols), _MOST_NAMES
    )
    remedy = f"did you mean {', '.join(close)}?" if close else "fold lists what it defines"
    last, nearest = plain.rpartition(".")[2], []
    for name in [last] if last in defined else _nearest_names(last, defined):
        namesakes = dict.fromkeys(symbol.qualified for symbol in symbols if symbol.name == name)
        nearest += [f"{where}#{each}" for each in sorted(namesakes, key=lambda each: -_likeness(plain, each))]
    return NoSuchSymbolError(written, f"{where} does not define {written[:_LONGEST_NAME]}", remedy, nearest, where)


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


def files_named_like(corpus: Corpus, path: str) -> list[File]:
    """A few files that have a missing one's name, those that share its folders first. Some may be private."""
    ending = f"/{basename(path).lower()}"
    files = [file for file in corpus.files if file.alive and f"/{file.path.lower()}".endswith(ending)]
    files.sort(key=lambda file: (-count_shared_names(path.split("/"), file), file.stored.role, file.path))
    return files[:MOST_CHOICES]


def in_checkout(root: Path, written: str) -> str:
    """The project's own spelling of a target whose path is from a container, CI or another machine, if any."""
    path = possible_targets(written)[0].path
    if not os.path.isabs(path) or os.path.lexists(path):
        return ""
    endings = (path[slash.end() :] for slash in re.finditer("/+", path))
    found = next((each for each in endings if os.path.isfile(root / each)), "")
    return found and found + written.removeprefix(path)


def nearest_defined_names(corpus: Corpus, scope: Scope, written: str) -> list[str]:
    """Up to three names, defined by files in scope, that `written` may be a slip for."""
    names: set[str] = set()
    for file in scope.listed(corpus):  # not from `file.defines`, which would stay in memory for every file
        names.update(file.stored.defines.replace(FIELD_MARK, "").replace("\n", "\t").split("\t"))
    return _nearest_names(written, names - {""})


def near_spellings(corpus: Corpus, scope: Scope, written: str) -> list[str]:
    """Up to three defined names that a name, qualified or not, may be a slip for."""
    anywhere = replace(scope, vaults=(), paths=())
    if len(written) > _LONGEST_SUGGESTION or definers(corpus, anywhere, written)[0]:
        return []  # it is spelt right, and only absent from what was searched
    owner, dot, name = dotted(written).rpartition(".")
    if owner and definers(corpus, scope, name)[0]:
        owners = nearest_defined_names(corpus, scope, owner.rpartition(".")[2])
        spellings = [f"{each}.{name}" for each in owners] + [name]
    else:
        names = nearest_defined_names(corpus, scope, name)
        spellings = [f"{owner}{dot}{each}" for each in names] + names
    short = (each for each in dict.fromkeys(spellings) if len(each) <= _LONGEST_SUGGESTION)
    return [each for each in short if definers(corpus, scope, each)[0]][:_MOST_NAMES]


def _likeness(first: str, second: str) -> float:
    """How alike two spellings are, from 0 to 1."""
    return difflib.SequenceMatcher(None, first[:_LONGEST_NAME], second[:_LONGEST_NAME]).ratio()


def _nearest_names(written: str, names: Iterable[str]) -> list[str]:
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
        found += sorted(spellings[each], key=lambda name: (-_likeness(written, name), name))
    return found[:_MOST_NAMES]


def _nearest_paths(written: str, paths: Iterable[str]) -> list[str]:
    """The paths whose last part is that of `written`, or else a slip away from it, nearest first.

    Extensions are not compared, so `cart.js` finds `cart.ts`, and a shared `.py` makes nothing alike.
    """
    by_stem = defaultdict(list)
    for path in paths:
        by_stem[_stem(path)].append(path)
    stems = [_stem(written)] if _stem(written) in by_stem else _nearest_names(_stem(written), by_stem)[:1]
    found = [path for stem in stems for path in by_stem[stem]]
    return sorted(found, key=lambda path: (basename(path) != basename(written), -_likeness(written, path), path))


def _stem(path: str) -> str:
    name = basename(path)
    return name.rpartition(".")[0] or name


def _only_definition(corpus: Corpus, symbol: str) -> list[str]:
    """The symbol's target, if just one file defines it."""
    files, name = definers(corpus, _VISIBLE, symbol)
    return [f"{files[0].location}#{name}"] if len(files) == 1 else []


def _respelt_symbols(corpus: Corpus, symbol: str) -> list[str]:
    """Defined symbols that are spelt nearly so: with the same owner where it has them, else with any."""
    owner, dot, name = dotted(symbol).rpartition(".")
    similar = nearest_defined_names(corpus, _VISIBLE, name)
    owned = [target for each in similar for target in _only_definition(corpus, f"{owner}{dot}{each}")]
    return owned if owner and owned else [f"#{each}" for each in similar]


def _files_of_module(written: str, files: set[str]) -> list[str]:
    """The files that a name such as `shop.cart` or `shop::cart` is imported from."""
    ending = "/" + dotted(written).removeprefix("crate.").replace(".", "/")
    if not is_name(written) or ending.count("/") < 2:
        return []
    return sorted(path for path in files if _MODULE_ENDING.sub("", f"/{path}").endswith(ending))


def _is_like_a_symbol(written: str, path: str, files: set[str]) -> bool:
    """Whether `written` could be a name, while its `path` has neither an extension nor a stem that a file has."""
    stem, extension = os.path.splitext(path)
    mark = extension or f"/{stem}."
    return is_name(written) and not any(mark in f"/{file}" for file in files)
