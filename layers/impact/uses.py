"""Finds where a name is used, and how.

The index records calls, base classes and types. A function that is passed on, a property that is read and a fixture
that a test takes are only in the text, so that is searched as well.
"""

import re
from collections.abc import Iterator
from enum import Flag, auto
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..retrieval.corpus import File
from ..retrieval.graph import Edge
from ..retrieval.ranking import Searcher
from ..text.terms import terms
from .code import Code
from .code_text import without_remarks

_LONGEST_LEAD = 200
_WORD_CHARACTER = re.compile(r"[\w$]")
_DEFINING = re.compile(r"(?:\b(?:def|defp|function|func|fn|fun|class|type|struct|interface)|^func \([^()]*\)) +$")
_RECEIVER = re.compile(r"(?<![\w$])([\w$]*+|super\([^()]*\))\??(?:\.|->|::)$")
_MEMBER_BY_STRING = re.compile(r"""\b(?:getattr|hasattr)\([\w.]+, ["']$""")
_TESTS_TYPE = re.compile(r"(?:\b(?:isinstance|issubclass|TypeVar)\([^=]*|\b(?:except|instanceof) [\w.(, ]*)$")
_ANNOTATION = re.compile(r"(?:\w\??: |-> )[^=(){}]*$")
_POINTER = re.compile(r"\*(?:\w+\.)?$")
_BINDING = re.compile(r" ?(?::=|=(?![=>]))|: | in ")
_ASSIGNED = re.compile(r"(?:export )?(?:const |let |var )?([\w$]+)(?::[^=]+)? = ")
_TYPE_MENTION = "u"


class Form(Flag):
    """The ways in which a piece of code writes a name."""

    BARE = auto()
    MEMBER = auto()
    """After something that is neither `self` nor an import."""
    OWN_MEMBER = auto()
    IN_MODULE = auto()
    """After a name that the file imports."""
    TYPE = auto()
    """In an annotation, a pointer's type or a test of type, none of which makes an object."""
    BOUND = auto()
    """As a variable, a parameter or a keyword argument."""


class Use(NamedTuple):
    """A piece of code that holds a name."""

    user: Code
    forms: Form
    edges: list[Edge] | None
    """What the name resolves to. None where the index records no mention."""


class Uses:
    """Looks names up in the files that hold code."""

    def __init__(self, searcher: Searcher, is_code: NDArray[np.bool_]) -> None:
        self._searcher, self._corpus, self._is_code = searcher, searcher.corpus, is_code
        self._texts_in = cache(self._read)
        self._imported_in = cache(lambda file: set(re.findall(r"[\w$]+", file.stored.imports)))
        self.of = cache(self._find)

    def text(self, position: int) -> str:
        """A chunk's code, without its remarks."""
        file = self._corpus.file(position)
        return self._texts_in(file)[position - file.first]

    def is_imported(self, file: File, name: str) -> bool:
        """Whether a file's imports hold the name."""
        return name in self._imported_in(file)

    def _find(self, name: str) -> list[Use]:
        corpus, graph = self._corpus, self._searcher.graph
        holding = [at for term in terms(name)[:1] for at in self._searcher.lexicon.postings(term).positions.tolist()]
        mentioning = set(graph.mentioning(name))
        positions = sorted(at for at in {*holding, *mentioning} if self._is_code[corpus.file_of.item(at)])
        positions = [at for at in positions if at in mentioning or name in self.text(at)]
        meanings = graph.meanings(name, positions)
        forms_of: dict[Code, Form] = {}
        edges_of: dict[Code, list[Edge]] = {}
        for position in positions:
            found = list(self._occurrences(position, name, meanings.get(position, [])))
            if position in meanings and not found:  # it is written under an alias
                found = [(Code(corpus.file(position), corpus.symbol(position)), Form.BARE)]
            for user, form in found:
                forms_of[user] = forms_of.get(user, form) | form
            if position in meanings:
                for user in {user for user, _ in found}:
                    edges_of.setdefault(user, []).extend(meanings[position])
        return [Use(user, forms, edges_of.get(user)) for user, forms in forms_of.items()]

    def _occurrences(self, position: int, name: str, edges: list[Edge]) -> Iterator[tuple[Code, Form]]:
        file, symbol, text = self._corpus.file(position), self._corpus.symbol(position), self.text(position)
        is_typed = any(edge.kind == _TYPE_MENTION for edge in edges)
        for start in _whole_words(text, name):
            lead = text[max(text.rfind("\n", 0, start) + 1, start - _LONGEST_LEAD) : start]
            end = start + len(name)
            if _DEFINING.search(lead):
                continue
            if _TESTS_TYPE.search(lead) or (is_typed and _is_annotation(file, lead)):
                form = Form.TYPE
            elif _MEMBER_BY_STRING.search(lead):
                form = Form.MEMBER
            elif receiver := _RECEIVER.search(lead.removesuffix("...")):
                form = self._member_form(file, receiver[1])
            else:
                form = Form.BOUND if _is_bound(name, lead, text[end : end + _LONGEST_LEAD]) else Form.BARE
            constant = None if symbol else _ASSIGNED.match(lead)
            if constant and constant[1] in file.defines:  # a short constant has no chunk of its own
                yield Code(file, constant[1]), form
                if not text.startswith("(", end):
                    continue
            yield Code(file, symbol), form

    def _member_form(self, file: File, receiver: str) -> Form:
        if receiver in ("self", "this", "$this", "cls", "super") or receiver.startswith("super("):
            return Form.OWN_MEMBER
        return Form.IN_MODULE if self.is_imported(file, receiver) else Form.MEMBER

    def _read(self, file: File) -> list[str]:
        """The chunks are read as one text, because a docstring can span several."""
        rows = self._corpus.fetch(file.positions, "text")
        chunks = [rows[position][0] for position in file.positions]
        lines = iter(without_remarks("\n".join(chunks), file.family).split("\n"))
        return ["\n".join(next(lines) for _ in range(chunk.count("\n") + 1)) for chunk in chunks]


def _is_bound(name: str, lead: str, rest: str) -> bool:
    """Whether a name is given a value here. `key=key` passes one on, and a string binds nothing."""
    is_passed_on = rest.startswith((f"={name}", f": {name}"))
    return bool(_BINDING.match(rest)) and not is_passed_on and not lead.endswith(("case ", '"', "'"))


def _is_annotation(file: File, lead: str) -> bool:
    return bool((_POINTER if file.family in ("go", "c") else _ANNOTATION).search(lead))


def _whole_words(text: str, name: str) -> Iterator[int]:
    """Where a name stands alone. Compiling a pattern for each of thousands of names would take longer."""
    start = text.find(name)
    while start >= 0:
        end = start + len(name)
        if not (start and _WORD_CHARACTER.match(text, start - 1)) and not _WORD_CHARACTER.match(text, end):
            yield start
        start = text.find(name, end)
