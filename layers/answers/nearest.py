"""Finds the names and paths that are nearest to one that was misspelt."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...vaults.index.schema import FIELD_MARK
from ..reply import Reply
from ..retrieval.corpus import Corpus
from ..retrieval.scope import Scope
from ..text.escapes import one_line
from .definitions import dotted, find_definition
from .misses import AmbiguousSymbolError, UndefinedSymbolError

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
