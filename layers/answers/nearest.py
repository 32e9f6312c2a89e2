"""Finds the names and paths that are nearest to one that was misspelt."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable

from ...vaults.index.schema import FIELD_MARK
from ..reply import Reply
from ..retrieval.corpus import Corpus
from ..retrieval.scope import Scope
from ..text.escapes import one_line

_LEAST_LIKENESS = 0.75
"""One wrong letter in four. `create_user` and `delete_user` are further apart."""
_PUNCTUATION = re.compile(r"[\W_]+")
_MOST_NAMES = 3
_LONGEST_NAME = 200


class NearestReply(Reply):
    """The answer for the target that is nearest to one that missed."""

    miss: str
    target: str
    others: list[str]
    """Further targets that may have been meant."""
    text: str

    def as_text(self) -> str:
        """A line that says what missed and what is shown instead, then the answer."""
        label = f"nearest match: {self.miss}; showing {self.target}"
        if self.others:
            label += f"; or read {', '.join(self.others)}"
        return f"{one_line(label)}\n{self.text}"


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
