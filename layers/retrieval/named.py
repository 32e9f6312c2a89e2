"""Finds the definitions and files that a query names."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from ...vaults.index.schema import FIELD_MARK, Mark, Role
from .corpus import Corpus, File
from .question import CodeReference, Question

_MOST_DEFINERS, _MOST_DEFINITIONS = 40, 100
_MOST_MODULES = 50
_IN_BODY = 0.5
_OTHER_CASE = 0.6
_BESIDE_A_CLASS = 0.3
_SOURCE, _CLASS = int(Role.SOURCE), int(Mark.CLASS)


@dataclass(slots=True)
class NamedTargets:
    """The chunks and files that a query names, each with a strength.

    Each strength is at most 1, and less where the name could mean several things.
    """

    symbols: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    """Chunks that define a name which the query spells as code."""
    outside_source: set[int] = field(default_factory=set)
    """Those among them that the first line names and no source file defines, such as a test."""
    files: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    """The numbers of the files that the query names."""


def find_named(corpus: Corpus, question: Question) -> NamedTargets:
    """Looks up each name and path that the question spells as code."""
    named = NamedTargets()
    for reference in question.references:
        strength = 1.0 if reference.in_title else _IN_BODY
        if len(reference.parts) > 1 or question.kind == "symbol":
            _add_files(corpus, reference, strength, named)
        for at in range(max(len(reference.parts) - 2, 0), len(reference.parts)):
            share = 1.0 if at == len(reference.parts) - 1 else 0.5
            _add_symbols(corpus, reference, at, strength * share, named)
    return named


def _add_symbols(corpus: Corpus, reference: CodeReference, at: int, strength: float, named: NamedTargets) -> None:
    """Adds the definitions of one part of a reference."""
    written = reference.parts[at]
    qualifier = reference.parts[at - 1].lower() if at else ""
    for name in corpus.spellings(written) if reference.in_title else [written]:  # a report's body pastes its names
        weight = strength * (1.0 if name == written else _OTHER_CASE)
        definitions = _few_definitions(corpus, name)
        if definitions is None:
            continue
        places = _qualified_definitions(corpus, name, qualifier, definitions) if qualifier else []
        if not places and len(definitions) <= _MOST_DEFINERS:
            places = [position for positions in definitions.values() for position in positions]
        classes = [position for position in places if _is_class(corpus, position, name)]
        shares = {position: 1.0 if not classes or position in classes else _BESIDE_A_CLASS for position in places}
        rivals = sum(share**2 for position, share in shares.items() if corpus.file(position).stored.role == _SOURCE)
        if weight == 1 and not rivals:
            named.outside_source.update(places)
        for position, share in shares.items():
            named.symbols[position] = max(named.symbols[position], weight * share / math.sqrt(max(rivals, 1)))


def _is_class(corpus: Corpus, position: int, name: str) -> bool:
    """A name that is both a class's and its constructors' means the class."""
    return bool(corpus.marks.item(position) & _CLASS) and corpus.name(position) == name


def _few_definitions(corpus: Corpus, name: str) -> dict[File, list[int]] | None:
    """The definitions of a name, or else of such a field. Empty if they are too many to read; None if there is none."""
    for stored in (name, FIELD_MARK + name):
        if count := corpus.count_definitions(stored):
            return corpus.definitions(stored) if count <= _MOST_DEFINITIONS else {}
    return None


def _qualified_definitions(corpus: Corpus, name: str, qualifier: str, definitions: dict[File, list[int]]) -> list[int]:
    """The definitions of `name` in a class or a module called `qualifier`. A common name is sought by its class."""
    modules = corpus.modules(qualifier) if len(corpus.modules(qualifier)) <= _MOST_DEFINERS else []
    if not definitions:
        owners = [file for spelling in corpus.spellings(qualifier) for file in _few_definitions(corpus, spelling) or ()]
        definitions = {file: file.defines.get(name, []) for file in owners + modules}
    suffix = f".{qualifier}.{name}".lower()
    places = [position for positions in definitions.values() for position in positions]
    members = [position for position in places if f".{corpus.symbol(position)}".lower().endswith(suffix)]
    return members or [position for file in modules for position in definitions.get(file, ())]


def _add_files(corpus: Corpus, reference: CodeReference, strength: float, named: NamedTargets) -> None:
    """Adds the files that a reference names.

    `a/b/c.py`, `a.b.c` and `a.b.c.Symbol` all name the module `c`: the longer the match, the surer.
    """
    parts = [part.lower() for part in reference.parts]
    best: list[File] = []
    longest = 0
    for end in range(len(parts), max(len(parts) - 3, 0), -1):
        files = corpus.modules(*parts[max(end - 2, 0) : end]) or corpus.modules(parts[end - 1])
        if len(files) > _MOST_MODULES:
            continue
        for file in files:
            length = shared_ending(file.module, parts[:end])
            if end < len(parts) and file.path.lower().endswith(f".{parts[end]}"):  # the extension matches too
                length += 1
            if length > longest:
                best, longest = [], length
            if length == longest:
                best.append(file)
    if longest > 1 or len(parts) == 1:
        for file in best:
            named.files[file.number] = max(named.files[file.number], strength / len(best))


def shared_ending(first: list[str], second: list[str]) -> int:
    """How many items two lists have in common at their ends."""
    count = 0
    for one, other in zip(reversed(first), reversed(second), strict=False):
        if one != other:
            break
        count += 1
    return count
