"""Resolves the names that a chunk mentions to the chunks that define them.

The index stores only names, so an edit touches one file's rows. Edges are worked out for the few chunks that a query
reaches, and kept until the next change.
"""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from ...vaults.index.schema import Mark, Role
from .corpus import Corpus, File, Source
from .named import shared_ending

_MODULE_PARTS = re.compile(r"[\w-]+")
_WORD_ALONE = re.compile(r"\w+")
_BOUND_NAME = re.compile(r"[/\t]")
_FILE_ENDING = re.compile(r"\.(?:[cm]?[jt]sx?|h|hh|hpp|hxx|rb|sh|lua|php|md|markdown|rst|txt|html)$")
_SHARE_A_FOLDER = frozenset({"go", "java", "csharp", "scala", "swift", "php"})
_IMPLICIT_SELF = frozenset({"java", "csharp", "scala", "swift", "c", "ruby"})
_MOST_RIVALS = 3
_MOST_DEFINERS = 30
_MOST_MODULES = 400
_MOST_CALLERS = 300
_TEST, _CLASS, _FUNCTION = int(Role.TEST), int(Mark.CLASS), int(Mark.FUNCTION)

CALL, BASE_CLASS, LINK = "c", "b", "l"
"""Kinds of mention, as the index stores them."""


class Edge(NamedTuple):
    """A mention of a name, and a chunk that it may mean."""

    target: int
    name: str
    kind: str
    """The first letter of the mention's kind, such as `CALL`."""
    certainty: float
    """1 where scope or an import decides it; a share where only the name does."""

    @property
    def is_certain(self) -> bool:
        """Whether the mention can mean nothing else."""
        return self.certainty == 1


class Graph:
    """Which chunks call, extend or link to which, and which files import which."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._version = self._layout = 0
        self._edges: dict[int, list[Edge]] = {}
        self._imports: dict[File, dict[File, None]] = {}
        self._imported_paths: dict[tuple[Source, str], tuple[str, list[str]]] = {}
        """A file's import lines, and where they lead. Editing another file does not change that."""
        self._mentioning: dict[str, list[int] | None] = {}

    def edges(self, positions: Iterable[int]) -> dict[int, list[Edge]]:
        """What each chunk uses, in the order of its mentions."""
        self._catch_up()
        positions = list(positions)
        missing = [position for position in positions if position not in self._edges]
        defining = self._corpus.defining
        for position, (names, receivers) in self._corpus.fetch(missing, "mentions", "receivers").items():
            self._edges[position] = [
                edge
                for name, how in zip(names.split(), receivers.split(), strict=False)
                if defining(name) or how[0] == LINK
                for edge in self._resolve(position, name, how)
                if edge.target != position
            ]
        return {position: self._edges[position] for position in positions}

    def mentioning(self, name: str) -> list[int]:
        """The chunks that mention `name`, whatever they mean by it. Empty if there are too many to tell."""
        return self._mentions(name) or []

    def popularity(self, name: str) -> int:
        """How many chunks mention `name`, counted up to a limit."""
        found = self._mentions(name)
        return _MOST_CALLERS if found is None else len(found)

    def callers(self, target: int, name: str, among: list[int]) -> Iterator[int]:
        """Those of `among` whose mention of `name` can only mean `target`."""
        self._catch_up()
        rows = self._corpus.fetch(among, "mentions", "receivers")
        for position in among:
            names, receivers = rows[position]
            ways = [how for mention, how in zip(names.split(), receivers.split(), strict=False) if mention == name]
            edges = (edge for how in ways for edge in self._resolve(position, name, how))
            if position != target and any(edge.target == target and edge.is_certain for edge in edges):
                yield position

    def meanings(self, name: str, among: list[int]) -> dict[int, list[Edge]]:
        """What `name` may mean in each of some chunks. It is cheaper than `edges`, which resolves every name."""
        self._catch_up()
        found = {}
        for position, (names, receivers) in self._corpus.fetch(among, "mentions", "receivers").items():
            ways = [how for mention, how in zip(names.split(), receivers.split(), strict=False) if mention == name]
            if ways:
                found[position] = [edge for how in ways for edge in self._resolve(position, name, how)]
        return found

    def imports(self, file: File) -> Collection[File]:
        """The files of its own vault that a file imports."""
        self._catch_up()
        if file not in self._imports:
            source = file.source
            import_lines, paths = self._imported_paths.get((source, file.path), (None, []))
            if import_lines != file.stored.imports:
                found = (
                    used for line in file.stored.imports.splitlines() for used in self._files_imported_by(file, line)
                )
                paths = [used.path for used in found if used.source is source]
                self._imported_paths[source, file.path] = file.stored.imports, paths
            self._imports[file] = {source.files[path]: None for path in paths if path != file.path}
        return self._imports[file]

    def _files_imported_by(self, file: File, line: str) -> list[File]:
        """The files that one import leads to. There are none for a library."""
        module, *names = line.split("\t")
        if file.family == "go":
            return self._go_package(module.lower())
        parts = _module_parts(file, module)
        found = [self._find_module(file, parts) or self._find_module(file, parts[:-1])]
        if found[0] and _WORD_ALONE.fullmatch(module) and not _is_top_level(found[0]):
            return []
        found += [
            self._find_module(file, [*parts, name]) for name in map(str.lower, names) if self._corpus.modules(name)
        ]
        return list(filter(None, found))

    def _is_library(self, file: File, receiver: str) -> bool:
        """Whether `receiver` is a module that the file imports from outside, as `errors` is beside an `errors.go`."""
        if receiver not in file.stored.imports:
            return False
        lines = [line for line in file.stored.imports.split("\n") if _BOUND_NAME.split(line)[-1] == receiver]
        return bool(lines) and not any(self._files_imported_by(file, line) for line in lines)

    def _go_package(self, module: str) -> list[File]:
        """A Go import names a folder. `errors` and `net/http` are the standard library's, whatever folders we have."""
        parts = module.split("/")
        needed = 1 if "." in parts[0] else 2
        files = [other for other in self._corpus.modules(parts[-1], "") if other.stored.role != _TEST]
        lengths = [(shared_ending(other.path.lower().split("/")[:-1], parts), other) for other in files]
        longest = max([needed, *(length for length, _ in lengths)])
        return sorted((other for length, other in lengths if length == longest), key=lambda other: other.path)

    def _mentions(self, name: str) -> list[int] | None:
        self._catch_up()
        if name not in self._mentioning:
            corpus = self._corpus
            listed = [(source, source.reader.mentioning(name, _MOST_CALLERS)) for source in corpus.sources]
            self._mentioning[name] = None
            if sum(len(ids) for _, ids in listed) < _MOST_CALLERS:
                positions = np.concatenate([source.positions_of(np.array(ids, np.intp)) for source, ids in listed])
                self._mentioning[name] = positions[corpus.alive[positions]].tolist()
        return self._mentioning[name]

    def _catch_up(self) -> None:
        """Forgets what a change of the corpus has outdated."""
        if self._version != self._corpus.version:
            self._version, self._edges, self._imports, self._mentioning = self._corpus.version, {}, {}, {}
            if self._layout != self._corpus.layout:
                self._layout, self._imported_paths = self._corpus.layout, {}

    def _resolve(self, position: int, name: str, how: str) -> list[Edge]:
        corpus = self._corpus
        """The edges of one mention. `how` is the letter of its kind, followed by its receiver."""
        kind, receiver = how[0], how[1:]
        if kind == LINK:
            linked = self._linked_file(corpus.file(position), name)
            return [Edge(linked.first, name, kind, 1.0)] if linked else []
        if not corpus.defining(name):
            return []
        targets, sure = self._definitions(position, name, receiver)
        if len(targets) == 1:
            return [Edge(targets[0], name, kind, 1.0 if sure else 0.5)]
        symbols = {(corpus.file(target), corpus.symbol(target)) for target in targets}
        if not 0 < len(symbols) <= _MOST_RIVALS:
            return []
        certainty = (1.0 if sure else 0.5) / len(symbols)
        return [Edge(target, name, kind, certainty) for target in sorted(targets, key=corpus.place)[-_MOST_RIVALS:]]

    def _definitions(self, position: int, name: str, receiver: str) -> tuple[list[int], bool]:
        """The likeliest definitions, nearest scope first, and whether more than the name speaks for them."""
        corpus = self._corpus
        file = corpus.file(position)
        family = file.family
        local = file.defines.get(name, [])
        if receiver == "self" or (not receiver and family in _IMPLICIT_SELF):
            symbol = corpus.symbol(position)
            owner = symbol if corpus.marks.item(position) & _CLASS else symbol.rpartition(".")[0]
            if members := [target for target in local if corpus.symbol(target) == f"{owner}.{name}"]:
                return members, True
        near = local + self._imported_definitions(file, name, receiver)
        if not receiver:
            free = [target for target in near if self._is_free(target, name)]
            if free:
                return [target for target in free if target in local] or free, True
            return self._definitions_of_bare_name(file, name)
        far = self._usable_definitions(file, name)
        if receiver not in ("self", "?"):
            if self._is_library(file, receiver):
                # A Go module's own top folder has no name in our paths, so its import looks like a library's.
                if family == "go" and _is_distinctive(name) and f"/{receiver}" in file.stored.imports:
                    return [target for target in far if "/" not in corpus.file(target).path], True
                return [], True
            owned = [target for target in dict.fromkeys(near + far) if self.belongs(target, name, receiver.lower())]
            if owned:
                return [target for target in owned if target in near] or owned, True
        if near or _is_distinctive(name) or receiver == "self":
            return near or far, _is_distinctive(name) or (receiver == "self" and bool(near))
        return [], False

    def _imported_definitions(self, file: File, name: str, receiver: str) -> list[int]:
        """The definitions in the files that `file` imports. For a bare name, the import that names it decides."""
        imports = self.imports(file)
        definers = [definer for definer in self._corpus.defining(name) if definer in imports]
        if len(definers) > 1 and not receiver:
            lines = (line.split("\t") for line in file.stored.imports.split("\n"))
            origins = [
                self._find_module(file, _module_parts(file, module)) for module, *names in lines if name in names
            ]
            definers = [definer for definer in definers if definer in origins] or definers
        return [target for definer in definers for target in definer.defines[name]]

    def _usable_definitions(self, file: File, name: str) -> list[int]:
        """The definitions anywhere that `file` could use, unless the name is too common to tell."""
        definers = self._corpus.defining(name)
        if len(definers) > _MOST_DEFINERS:
            return []
        return [target for definer in definers if _may_use(file, definer) for target in definer.defines[name]]

    def _definitions_of_bare_name(self, file: File, name: str) -> tuple[list[int], bool]:
        """The same as `_definitions`, for a name without a receiver that is neither local nor imported."""
        targets = self._usable_definitions(file, name)
        if file.family not in _IMPLICIT_SELF:
            targets = [target for target in targets if self._is_free(target, name)]
        folder = posixpath.dirname(file.path)
        beside = [target for target in targets if posixpath.dirname(self._corpus.file(target).path) == folder]
        if beside and file.family in _SHARE_A_FOLDER:
            return beside, True
        return targets, name in file.stored.imports.split() or _is_distinctive(name)

    def _is_free(self, target: int, name: str) -> bool:
        """Whether a bare name can reach it: a method needs a receiver, a function inside a function does not."""
        owner, _, last = self._corpus.symbol(target).rpartition(".")
        return not (last == name and owner and self._corpus.marks.item(target) & _FUNCTION and not owner.islower())

    def belongs(self, target: int, name: str, receiver: str) -> bool:
        """Whether `receiver` is the class, the module or the package of the definition."""
        owner, _, last = self._corpus.symbol(target).rpartition(".")
        if last == name and owner:
            return owner.rpartition(".")[2].lower() == receiver.replace("_", "")
        return receiver in self._corpus.file(target).module[-2:]

    def _find_module(self, importer: File, parts: list[str]) -> File | None:
        """The file whose path ends most like `parts`; among equals, the nearest."""
        files = self._corpus.modules(*parts[-2:])
        if len(parts) > 1:
            files = [file for file in files if _may_use(importer, file)]
            files = files or [file for file in self._corpus.modules(parts[-1]) if len(file.module) == 1]
        if not files or len(files) > _MOST_MODULES:
            return None
        lengths = [(shared_ending(file.module, parts), file) for file in files if _may_use(importer, file)]
        longest = max((length for length, _ in lengths), default=0)
        best = [file for length, file in lengths if length == longest]
        if len(best) == 1:
            return best[0]
        return min(
            best, key=lambda file: (-len(posixpath.commonprefix([file.path, importer.path])), file.path), default=None
        )

    def _linked_file(self, file: File, target: str) -> File | None:
        """The file that a link in a document leads to."""
        path = _FILE_ENDING.sub("", unquote(target).partition("#")[0].lower())
        if not path:
            return None
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(file.path.lower()), path)).split("/")
        return self._find_module(file, beside) or self._find_module(file, path.strip("/").split("/"))


def _module_parts(importer: File, module: str) -> list[str]:
    """A module as written, as parts of a path. A relative one starts from the importer's folder."""
    module = module.lower()
    if importer.stored.kind not in ("python", "java", "kotlin", "scala", "csharp"):
        module = _FILE_ENDING.sub("", module)
    folder = importer.path.lower().split("/")[:-1]
    if module.startswith(("./", "../")):
        parts = posixpath.normpath("/".join([*folder, module])).split("/")
        return parts[:-1] if parts[-1] == "index" else parts
    parts = [part for part in _MODULE_PARTS.findall(module) if part not in ("crate", "self", "super")]
    dots = len(module) - len(module.lstrip("."))
    return folder[: len(folder) - dots + 1] + parts if dots else parts


def _is_top_level(file: File) -> bool:
    """Whether an import of one bare word can mean this file. `import json` does not mean `shop/export/json.py`."""
    if file.family == "python":
        package = "/".join(file.path.split("/")[: len(file.module) - 1])
        return not package or f"{package}/__init__.py" not in file.source.files
    return file.family != "javascript" or len(file.module) == 1


def _may_use(user: File, used: File) -> bool:
    """Whether one file can refer to another.

    Prose may speak of anything. Code uses its own language and vault, and only a test uses tests.
    """
    if used.stored.role == _TEST and user.stored.role != _TEST:
        return False
    return user.stored.kind in ("markdown", "rst") or (user.source is used.source and user.family == used.family)


def _is_distinctive(name: str) -> bool:
    """Whether a name is unlikely to be a library's too: `rotate_token` is, `get` or `update` is not."""
    return "_" in name.strip("_") or not name[1:].islower()
