"""What ties a project's code together: which files import which, who uses a name, and which classes extend which.

This is all that `impact` knows of the index. Each piece of code has a number, in the order of paths and lines, and all
uses are one table of numbers. It is kept between requests, and after an edit only that file is read again.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from ...vaults.index.schema import Role
from ..indexing.uses import FileUses, Form, Names, Trait, spans
from ..reply import located
from ..retrieval.corpus import Corpus, File, Source
from ..retrieval.imports import IMPORTS_BY_FILE, Binding, Bindings, Imports, folders_upwards
from ..text.terms import terms
from .file_kinds import is_runnable

Numbers = NDArray[np.intp]
Mask = NDArray[np.bool_]

_LONGEST_LINE = 1000
_PLAIN_BASES = frozenset({"object", "ABC", "Generic", "Protocol", "Serializable", "Cloneable"})
"""These call no method of their heirs."""


class Code(NamedTuple):
    """A symbol of a file, or without one the file's top level."""

    file: File
    symbol: str = ""

    @property
    def path(self) -> str:
        """In its vault."""
        return self.file.path

    @property
    def source(self) -> Source:
        """Its vault."""
        return self.file.source


class Other(NamedTuple):
    """What is not among the indexed code: data, settings, or a symbol of a file that is gone."""

    source: Source
    path: str
    symbol: str = ""
    is_deleted: bool = False


Node = Code | Other


class Uses(NamedTuple):
    """The uses of some names, as columns. `asked` is the place of each one's name among those."""

    asked: Numbers
    receiver: Numbers
    form: Numbers
    user: Numbers


class Links:
    """The ties among the files of a corpus that hold code. Call `catch_up` before each request."""

    def __init__(self, corpus: Corpus, imports: Imports) -> None:
        self.corpus = corpus
        self.uses: dict[File, FileUses] = {}
        self.names = Names()
        self._bindings = Bindings(corpus, imports)
        self._known: set[File] = set()
        self._tables: dict[tuple[File, bool], tuple[list[Code], NDArray[np.int32]]] = {}
        self._imported: list[set[int]] | None = None
        self._extended: set[tuple[str, str]] | None = None
        self._version = -1

    def catch_up(self) -> None:
        """Takes in what has changed in the corpus."""
        corpus = self.corpus
        if self._version == corpus.version:
            return
        files = {file for file in corpus.files if file.alive and not file.source.dream}
        new = files - self._known
        uses = {file: each for file, each in self.uses.items() if file in files}
        if not uses:
            self.names, self._tables = Names(), {}
        for source in corpus.sources:
            by_id = {file.stored.id: file for file in new if file.source is source}
            uses.update((by_id[each], FileUses(record)) for each, record in source.reader.uses(by_id).items())
        self.uses = {file: uses[file] for file in sorted(uses, key=lambda file: (file.source.name, file.path))}
        self._bindings.catch_up(self.uses, new)
        self._link_files()
        self._number_code()
        self._link_classes()
        self._known, self._version = files, corpus.version

    def find(self, names: Iterable[str], within: Sequence[File] = ()) -> Uses:
        """The uses of each name: all of them, or those in the file at the same place of `within`."""
        keys = np.array([self.names.get(name, -1) for name in names], np.intp) * len(self.code)
        places = [self._place[file] for file in within]
        first, last = (self._starts[:-1][places], self._starts[1:][places]) if within else (0, len(self.code))
        asked, rows = spans(self._keys.searchsorted(keys + first), self._keys.searchsorted(keys + last))
        return Uses(asked, *self._table.take(rows, axis=1).astype(np.intp))

    def holding(self, name: str, receiver: str | None = None, form: Form | None = None) -> list[int]:
        """The code that uses a name, whatever it means there. A receiver of `""` asks for the bare name."""
        number, wanted = self.names.get(name, -1), self.names.get(receiver or "\n", -1)
        start, end = self._keys.searchsorted([number * len(self.code), (number + 1) * len(self.code)])
        receivers, forms, users = self._table[:, start:end]
        fits = (receiver is None or receivers == wanted) & (form is None or forms == form.value)
        return users[fits].ravel().tolist()

    def column(self, fact: Callable[[File], int]) -> Numbers:
        """For each piece of code, a fact about its file."""
        return np.array(list(map(fact, self.uses)), np.intp).repeat(np.diff(self._starts))

    def bindings(self, file: File) -> list[Binding]:
        """What a file takes by its imports."""
        return self._bindings.resolved[file][1]

    def importers(self, file: File) -> list[File]:
        """The files that import this one directly."""
        return self._importers.get(file, [])

    def loaded_before(self, file: File) -> list[int]:
        """The top levels that cannot be loaded without a file: its importers', and those of the rest of its package."""
        return self._starts[list(self._loading.successors(self._place[file]))].tolist()

    def loaders(self, files: Iterable[File]) -> list[File]:
        """These files, and all that load one of them by any number of steps."""
        layers = nx.bfs_layers(self._loading, list({self._place[file] for file in files if file in self._place}))
        return [self.code[self._starts[place]].file for layer in layers for place in layer]

    def loads(self, code: Numbers, other: Numbers) -> Mask:
        """For pairs of code: whether the file of the one is the other's, or loads it by any number of steps."""
        loaded = self._group[other]
        return self._loaded_by[self._group[code], loaded >> 3] >> (loaded & 7) & 1 > 0

    def is_entry(self, file: File) -> bool:
        """Whether only tests import it, so that whatever else runs it does so by its name or its place."""
        return all(other.is_test_code for other in self.importers(file))

    def is_test(self, code: Code) -> bool:
        """Whether it is in a file that a runner takes. Where tests share that with code, as in Rust, it must be one."""
        if code.file not in self.tests or not code.symbol or code.file.is_test_code:
            return code.file in self.tests
        piece = self.uses[code.file].by_symbol.get(code.symbol)
        return piece is not None and Trait.TEST in piece.traits

    def heirs(self, names: set[str]) -> set[str]:
        """These classes and all that extend them. Classes of one name are not told apart."""
        return _closure(self._heirs, names)

    def relatives(self, name: str) -> set[str]:
        """The classes whose code may run on an object of this one: its heirs, and their bases."""
        if name not in self._relatives:
            self._relatives[name] = _closure(self._bases, self.heirs({name}))
        return self._relatives[name]

    def lines_with(self, name: str, pattern: re.Pattern[str]) -> Iterator[tuple[File, int]]:
        """The lines of code and data that hold a name in the way that a pattern says."""
        corpus = self.corpus
        holding = [corpus.lexicon.postings(term).positions for term in set(terms(" ".join(re.findall(r"\w+", name))))]
        positions = reduce(np.intersect1d, holding).tolist() if holding else []
        positions = [at for at in positions if corpus.file(at).stored.role not in (Role.PROSE, Role.HISTORY)]
        for position, text in corpus.texts(positions).items():
            for number, line in enumerate(text.split("\n"), corpus.shape(position).start):
                if name in line and len(line) < _LONGEST_LINE and pattern.search(line):
                    yield corpus.file(position), number

    def _link_files(self) -> None:
        self._importers: dict[File, list[File]] = defaultdict(list)
        self.takers: dict[tuple[File, str], list[tuple[File, str]]] = defaultdict(list)
        """For a file and a `Binding.name`, who takes it and under which name."""
        self.renamings: dict[str, list[tuple[File, str]]] = defaultdict(list)
        """The same by the name alone, where imports name no file."""
        self._place = {file: place for place, file in enumerate(self.uses)}
        for file, (paths, bindings) in self._bindings.resolved.items():
            files = file.source.files
            for other in {files[path] for path in paths if path != file.path and path in files}:
                self._importers[other].append(file)
            for origin, name, local in bindings:
                if origin in files:
                    self.takers[files[origin], name].append((file, local))
                elif file.family not in IMPORTS_BY_FILE:
                    self.renamings[name].append((file, local))
        opened = _opened_after(self.uses)
        imported = [{self._place[each] for each in self.importers(file) + opened[file]} for file in self.uses]
        if imported == self._imported:  # most edits change no import
            return
        self._loading: nx.DiGraph[int] = nx.DiGraph(dict(enumerate(imported)))
        # The files of a cycle load the same things, so they form one group. A group has a bit for each that it loads.
        groups = nx.condensation(self._loading)
        self._group_of: dict[int, int] = groups.graph["mapping"]
        self._loaded_by = np.zeros((len(groups), len(groups) // 8 + 1), np.uint8)
        for group in nx.topological_sort(groups):
            self._loaded_by[group] = np.bitwise_or.reduce(self._loaded_by[list(groups.predecessors(group))])
            self._loaded_by[group, group >> 3] |= 1 << (group & 7)
        self._imported = imported

    def _link_classes(self) -> None:
        classes = [piece for uses in self.uses.values() for piece in uses.classes]
        extended = {(base, piece.name) for piece in classes for base in piece.bases}
        if extended != self._extended:
            self._heirs: nx.DiGraph[str] = nx.DiGraph(extended)
            self._extended, self._relatives = extended, dict[str, set[str]]()
            self._bases = self._heirs.reverse()
        counts = Counter(piece.name for piece in classes)
        self.foreign_bases = {base for base, _ in extended if counts[base] <= ((base, base) in extended)} - _PLAIN_BASES
        """Those of libraries. In `class Form(forms.Form)` one has the name of its heir."""

    def _number_code(self) -> None:
        self.tests = {file for file, uses in self.uses.items() if is_runnable(file, uses, self.importers(file))}
        self.leaves = {file for file in self.tests if file.family in IMPORTS_BY_FILE and not self.importers(file)}
        """Nothing else uses the code of these tests, so each counts as one piece."""
        keys = [(file, file in self.leaves) for file in self.uses]
        self._tables = {key: self._tables.get(key) or self._read(*key) for key in keys}
        self.code = [each for pieces, _ in self._tables.values() for each in pieces]
        self.numbers = dict[Node, int](zip(self.code, range(len(self.code)), strict=True))
        self._starts = np.cumsum([0, *(len(pieces) for pieces, _ in self._tables.values())])
        self.tops = dict(zip(self.uses, self._starts.tolist(), strict=False))
        """The number of each file's top level."""
        self._group = self.column(lambda file: self._group_of[self._place[file]])
        tables = [table for _, table in self._tables.values()]
        table = np.concatenate([np.zeros((4, 0), np.int32), *tables], axis=1)
        table[3] += self._starts[:-1].repeat([each.shape[1] for each in tables])
        by_name_and_user = table[0].astype(np.intp) * len(self.code) + table[3]
        order = by_name_and_user.argsort()
        self._keys, self._table = by_name_and_user[order], table[1:].take(order, axis=1)

    def _read(self, file: File, is_leaf: bool) -> tuple[list[Code], NDArray[np.int32]]:
        uses = self.uses[file]
        pieces = [Code(file, symbol) for symbol in ([""] if is_leaf else uses.by_symbol)]
        return pieces, uses.table(self.names, as_one=is_leaf)


def target_of(node: Node) -> str:
    """Where it is or was, as `read` takes it."""
    path, is_deleted = located(node.source.name, node.path), isinstance(node, Other) and node.is_deleted
    return (f"{path}#{node.symbol}" if node.symbol else path) + (" (deleted)" if is_deleted else "")


def _closure(graph: "nx.DiGraph[str]", names: Iterable[str]) -> set[str]:
    return set(names).union(*nx.bfs_layers(graph, [name for name in names if name in graph]))


def _opened_after(files: Iterable[File]) -> dict[File, list[File]]:
    """The files that each is loaded for unasked, as a Python package's, pytest's and every file of a Go package are."""
    below, opened = defaultdict(list), defaultdict(list)
    for file in files:
        for folder in folders_upwards(file.path) if file.family == "python" else [file.folder]:
            below[file.source, file.family, folder].append(file)
    for file in files:
        name = file.path.rpartition("/")[2]
        if name in ("__init__.py", "conftest.py") or file.family == "go":
            is_for_all = name == "__init__.py" or not file.is_test_code
            others = below[file.source, file.family, file.folder]
            opened[file] = [other for other in others if other is not file and (is_for_all or other.is_test_code)]
    return opened
