"""Finds the files that define a name.

A dictionary would hold a string and a list for each name. That is most of a large corpus's memory, and of the time that
it takes to load. So this table holds only the names' 64-bit hashes, in sorted arrays.
"""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

_MOST_REMEMBERED = 50_000


class Definer(Protocol):
    """What the table needs of a file."""

    number: int
    alive: bool

    def stored_names(self) -> set[str]:
        """Every name that it defines."""
        ...


_File = TypeVar("_File", bound=Definer)


class DefinedNames(Generic[_File]):
    """The names that some files define. Each file's `number` is its place in `files`, which may grow."""

    def __init__(self, files: Sequence[_File]) -> None:
        self._files = files
        # One entry for each name of each file. They are in the order of `_caseless`, and then of `_owners`.
        self._caseless = np.zeros(0, np.int64)
        """The hash of the name in lower case."""
        self._exact = np.zeros(0, np.int64)
        self._owners = np.zeros(0, np.int32)
        self._definers: dict[str, list[_File]] = {}
        self._spellings: dict[str, list[str]] = {}

    def add(self, files: Iterable[_File]) -> None:
        """Takes in the names of some new files."""
        caseless, exact, owners = array("q"), array("q"), array("i")
        for file in files:
            if names := file.stored_names():
                caseless.extend(map(hash, map(str.lower, names)))
                exact.extend(map(hash, names))
                owners.extend([file.number] * len(names))
                self._forget(names)
        order = np.argsort(caseless, kind="stable")
        places = self._caseless.searchsorted(np.take(caseless, order), side="right")
        self._caseless = np.insert(self._caseless, places, np.take(caseless, order))
        self._exact = np.insert(self._exact, places, np.take(exact, order))
        self._owners = np.insert(self._owners, places, np.take(owners, order))

    def remove(self, file: _File) -> None:
        """Notes that a file is no longer alive. Its entries stay, and are passed over."""
        self._forget(file.stored_names())

    def definers(self, name: str) -> list[_File]:
        """The live files that define `name`, oldest first."""
        found = self._definers.get(name)
        if found is None:
            wanted = hash(name)
            found = [file for exact, file in self._entries(name.lower()) if exact == wanted]
            _remember(self._definers, name, found)
        return found

    def spellings(self, name: str) -> list[str]:
        """The defined names that equal `name` but for letter case, in order."""
        lowered = name.lower()
        found = self._spellings.get(lowered)
        if found is None:
            examples = dict(self._entries(lowered))
            found = sorted(_name_with_hash(exact, (name, lowered), file) for exact, file in examples.items())
            _remember(self._spellings, lowered, found)
        return found

    def _entries(self, lowered: str) -> list[tuple[int, _File]]:
        """The exact hash and the file of each live definition that is `lowered` in lower case."""
        key, keys = hash(lowered), self._caseless.data  # a view is quicker than numpy for one value at a time
        at, found = bisect_left(keys, key), []
        while at < len(keys) and keys[at] == key:
            file = self._files[self._owners.item(at)]
            if file.alive:
                found.append((self._exact.item(at), file))
            at += 1
        return found

    def _forget(self, names: set[str]) -> None:
        if self._definers or self._spellings:
            for name in names:
                self._definers.pop(name, None)
                self._spellings.pop(name.lower(), None)


def _name_with_hash(wanted: int, guesses: Iterable[str], file: Definer) -> str:
    for name in guesses:
        if hash(name) == wanted:
            return name
    return next(name for name in file.stored_names() if hash(name) == wanted)


def _remember(answers: dict[str, list[Any]], name: str, answer: list[Any]) -> None:
    if len(answers) >= _MOST_REMEMBERED:
        answers.clear()
    answers[name] = answer
