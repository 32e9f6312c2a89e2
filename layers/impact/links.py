"""What ties a project's files together: which import which, which use a name, and which classes extend which.

This is all that `impact` knows of the index. It is kept between requests, and an edit renews only its own file's part.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import NamedTuple

import networkx as nx
import numpy as np

from ...vaults.index.schema import Role
from ..indexing.uses import FileUses
from ..parsing.outline import WHOLE_MODULE
from ..retrieval.corpus import Corpus, File, Source
from ..retrieval.imports import Imports
from ..text.terms import terms

IMPORTS_BY_FILE = ("python", "javascript")
"""In the other languages, code can use a file that it does not import."""

_PACKAGE_NAME = re.compile(r'^\s*\{?\s*"name"\s*:\s*"([^"]+)"|^module\s+(\S+)', re.MULTILINE)
_PACKAGE_ENTRY = re.compile(r'"(?:source|main|module|import|default|\.)"\s*:\s*"([^"]+)"')
_PACKAGE_FILES = ("package.json", "go.mod")
_MOST_REMOVED = 100
_LONGEST_LINE = 1000


class Binding(NamedTuple):
    """One thing that a file takes by an import."""

    origin: str
    """The path of the file that it comes from. Empty for a library, or where the import cannot be followed."""
    name: str
    """Its name there, `WHOLE_MODULE`, or nothing where the import may bring every name."""
    local: str


class Links:
    """The ties among the files of a corpus that hold code. Call `catch_up` before each request."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.uses: dict[File, FileUses] = {}
        self.holders: dict[str, list[File]] = defaultdict(list)
        """The files that use each name."""
        self._imports = Imports(corpus)
        self._known: set[File] = set()
        self._resolved: dict[File, tuple[list[str], list[Binding]]] = {}
        self._known_origins: dict[tuple[object, ...], list[str]] = {}
        self._version = self._layout = -1

    def catch_up(self) -> None:
        """Takes in what has changed in the corpus."""
        corpus = self.corpus
        if self._version == corpus.version:
            return
        files = {file for file in corpus.files if file.alive and not file.source.dream}
        new, gone = files - self._known, self._known - files
        if len(gone) > _MOST_REMOVED:
            self.uses, self.holders, new, gone = {}, defaultdict(list), files, set()
        self._renew_names(new, gone)
        if self._layout != corpus.layout or any(file.path.endswith((".json", "go.mod")) for file in new):
            self._resolved, self._known_origins = {}, {}
            self._packages = dict(self._find_packages(files))
        self._imports.catch_up()
        self._resolved = {file: self._resolved.get(file) or self._resolve(file) for file in self.uses}
        self._link_files()
        self._link_classes()
        self._known, self._version, self._layout = files, corpus.version, corpus.layout

    def bindings(self, file: File) -> list[Binding]:
        """What a file takes by its imports."""
        return self._resolved[file][1]

    def importers(self, file: File) -> list[File]:
        """The files that import this one directly."""
        return self._importers.get(file, [])

    def loaded_before(self, file: File) -> Iterable[File]:
        """The files that cannot be loaded without it: its importers, and the rest of its package."""
        return self._loading.successors(file) if file in self._loading else ()

    def loaders(self, files: Iterable[File]) -> set[File]:
        """These files, and all that load one of them by any number of steps."""
        layers = nx.bfs_layers(self._loading, [file for file in files if file in self._loading])
        return {file for layer in layers for file in layer}

    def loads(self, file: File, other: File) -> bool:
        """Whether a file is the other, or loads it by any number of steps."""
        return bool(self._loaded_by[self._group_of[file]] >> self._group_of[other] & 1)

    def is_entry(self, file: File) -> bool:
        """Whether only tests import it, so that whatever else runs it does so by its name or its place."""
        return all(other.stored.role == Role.TEST for other in self.importers(file))

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """These classes and all their bases. Classes of one name are not told apart."""
        return _closure(self._heirs.reverse(copy=False), names)

    def relatives(self, name: str) -> set[str]:
        """The classes whose code may run on an object of this one: its heirs, and their bases."""
        return self.ancestors(_closure(self._heirs, [name]))

    def is_foreign(self, name: str) -> bool:
        """Whether a base class is a library's. In `class Form(forms.Form)` it has the name of its heir."""
        return name in self._heirs and self._classes[name] <= self._heirs.has_edge(name, name)

    def lines_with(self, name: str, pattern: re.Pattern[str]) -> Iterator[tuple[File, int]]:
        """The lines of code and data that hold a name in the way that a pattern says."""
        corpus = self.corpus
        holding = [corpus.lexicon.postings(term).positions for term in set(terms(" ".join(re.findall(r"\w+", name))))]
        positions = reduce(np.intersect1d, holding).tolist() if holding else []
        positions = [at for at in positions if corpus.file(at).stored.role not in (Role.PROSE, Role.HISTORY)]
        for position, (text,) in corpus.fetch(positions, "text").items():
            for number, line in enumerate(text.split("\n"), corpus.shape(position).start):
                if name in line and len(line) < _LONGEST_LINE and pattern.search(line):
                    yield corpus.file(position), number

    def text(self, file: File) -> str:
        """A small file's text, less some blank lines."""
        rows = self.corpus.fetch(file.positions, "text")
        return "\n".join(rows[position][0] for position in file.positions)

    def _renew_names(self, new: set[File], gone: set[File]) -> None:
        for file in gone & self.uses.keys():
            for name in self.uses.pop(file).names():
                self.holders[name].remove(file)
        for source in self.corpus.sources:
            by_id = {file.stored.id: file for file in new if file.source is source}
            for file_id, record in source.reader.uses(by_id).items():
                file = by_id[file_id]
                self.uses[file] = FileUses(record)
                for name in self.uses[file].names():
                    self.holders[name].append(file)

    def _find_packages(self, files: set[File]) -> Iterator[tuple[tuple[Source, str], tuple[str, list[str]]]]:
        """The names by which the packages of a workspace import each other, each with its folder and main files."""
        for file in sorted((file for file in files if file.path.endswith(_PACKAGE_FILES)), key=lambda file: file.path):
            if named := _PACKAGE_NAME.search(text := self.text(file)):
                yield (file.source, named[1] or named[2]), (folder_of(file), _PACKAGE_ENTRY.findall(text))

    def _resolve(self, file: File) -> tuple[list[str], list[Binding]]:
        """The paths that a file imports, and what it takes from them. Paths outlast an edit of those files."""
        if file.family in IMPORTS_BY_FILE:
            bindings = list(self._bindings_of(file))
            return [each.origin for each in bindings if each.origin], bindings
        paths = [other.path for other in self._imports.files_of(file)]
        folders = [self._packages.get((file.source, module), (None,))[0] for module, *_ in file.imports]
        if file.family == "go" and "" in folders:  # the top folder of a module has no name in our paths
            paths += [other.path for other in self.uses if other.family == "go" and not folder_of(other)]
        return paths, [Binding("", alias.name, alias.local) for alias in file.aliases]

    def _bindings_of(self, file: File) -> Iterator[Binding]:
        yield from (Binding(file.path, alias.name, alias.local) for alias in file.aliases if not alias.module)
        for module, *names in file.imports:
            renamed = [(alias.name, alias.local) for alias in file.aliases if alias.module == module]
            taken = renamed + [(name, name) for name in names if all(name not in pair for pair in renamed)]
            if not taken:  # `import a.b`, `from a import *`, `export * from`, or an import as an expression
                ways = (
                    self.uses[file].of(module.partition(".")[0]) if file.family == "python" and module[0] != "." else ()
                )
                is_named = any(not receiver for _, receiver, _ in ways)
                taken = [(WHOLE_MODULE, last_word(module)), *([] if is_named else [("", "")])]
            origins = self._origins(file, module)
            for name, local in taken:
                yield from (Binding(origin, name, local) for origin in origins or [""])
                if file.family == "python" and names and self.corpus.modules(name.lower()):  # it may be a module
                    inner = self._origins(file, module + ("" if module.endswith(".") else ".") + name)
                    yield from (Binding(origin, WHOLE_MODULE, local) for origin in inner if origin not in origins)

    def _origins(self, file: File, module: str) -> list[str]:
        key = file.source, folder_of(file), file.family, is_test_code(file), module
        if key not in self._known_origins:
            self._known_origins[key] = self._find_origins(file, module)
        return self._known_origins[key]

    def _find_origins(self, file: File, module: str) -> list[str]:
        """The file that a module's name means. For a workspace's package whose main file is unknown, all its files."""
        parts = module.split("/")
        length = 2 if module.startswith("@") else 1
        package = self._packages.get((file.source, "/".join(parts[:length]))) if file.family == "javascript" else None
        ways = [module, f"{module}.json"] if module.startswith(("./", "../")) else [module]
        if package:
            folder, entries = package
            inner = "/".join(parts[length:])
            inside = [f"src/{inner}", inner] if inner else ["src", *entries, ""]
            ways = ["./" + posixpath.relpath(f"/{folder}/{each}", f"/{folder_of(file)}") for each in inside] + ways
        for way in ways:
            found = self._imports.module_file(file, way)
            if found and found.source is file.source and (not package or found in self.uses):
                return [found.path]
        members = (other for other in self.uses if is_below(other, package[0])) if package else ()
        return [other.path for other in members if other.source is file.source and not is_test_code(other)]

    def _link_files(self) -> None:
        self._importers: dict[File, list[File]] = defaultdict(list)
        self.takers: dict[tuple[File, str], list[tuple[File, str]]] = defaultdict(list)
        """For a file and a `Binding.name`, who takes it and under which name."""
        self.renamings: dict[str, list[tuple[File, str]]] = defaultdict(list)
        """The same by the name alone, where imports name no file."""
        self._loading: nx.DiGraph[File] = nx.DiGraph()
        self._loading.add_nodes_from(self.uses)
        openers = _openers_by_folder(self.uses)
        for file, (paths, bindings) in self._resolved.items():
            files = file.source.files
            imported = {files[path] for path in paths if path != file.path and path in files}
            for other in imported:
                self._importers[other].append(file)
            imported.update(_opened_before(file, openers))
            self._loading.add_edges_from((other, file) for other in imported)
            for origin, name, local in bindings:
                if origin in files:
                    self.takers[files[origin], name].append((file, local))
                elif file.family not in IMPORTS_BY_FILE:
                    self.renamings[name].append((file, local))
        # The files of a cycle load the same things, so they form one group. A group has a bit for each that it loads.
        groups = nx.condensation(self._loading)
        self._group_of: dict[File, int] = groups.graph["mapping"]
        self._loaded_by: dict[int, int] = {}
        for group in nx.topological_sort(groups):
            self._loaded_by[group] = 1 << group
            for imported_group in groups.predecessors(group):
                self._loaded_by[group] |= self._loaded_by[imported_group]

    def _link_classes(self) -> None:
        classes = [piece for uses in self.uses.values() for piece in uses.classes]
        self._classes = Counter(piece.name for piece in classes)
        self._heirs: nx.DiGraph[str] = nx.DiGraph()
        self._heirs.add_edges_from({(base, piece.name) for piece in classes for base in piece.bases})


def folder_of(file: File) -> str:
    """Empty at the top of a vault."""
    return file.path.rpartition("/")[0]


def is_below(file: File, folder: str) -> bool:
    """Whether a file is in a folder, at any depth."""
    return not folder or file.path.startswith(f"{folder}/")


def is_test_code(file: File) -> bool:
    """Whether it is a test, or a helper of tests."""
    return file.stored.role == Role.TEST


def folders_above(path: str) -> Iterator[str]:
    """From a file's own folder up to the top."""
    while path:
        path = path.rpartition("/")[0]
        yield path


def last_word(text: str) -> str:
    """What code that names a symbol or a module is sure to hold: `valid` for `Cart.valid?`."""
    return text if text.isidentifier() else "".join(re.findall(r"[\w$]+", text)[-1:])


def _closure(graph: "nx.DiGraph[str]", names: Iterable[str]) -> set[str]:
    return set(names).union(*nx.bfs_layers(graph, [name for name in names if name in graph]))


def _openers_by_folder(files: Iterable[File]) -> dict[tuple[Source, str], list[File]]:
    """The files that are loaded for a whole folder: a Python package's, pytest's, and every file of a Go package."""
    openers = defaultdict(list)
    for file in files:
        folder, _, name = file.path.rpartition("/")
        if name in ("__init__.py", "conftest.py") or file.family == "go":
            openers[file.source, folder].append(file)
    return openers


def _opened_before(file: File, openers: dict[tuple[Source, str], list[File]]) -> Iterator[File]:
    folders = {"python": folders_above(file.path), "go": [folder_of(file)]}.get(file.family, ())
    for folder in folders:
        for other in openers.get((file.source, folder), ()):
            is_for_tests = is_test_code(other) and not other.path.endswith("__init__.py")
            if other is not file and other.family == file.family and (is_test_code(file) or not is_for_tests):
                yield other
