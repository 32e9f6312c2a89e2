"""Resolves the names that a chunk mentions to the chunks that define them.

The index stores only names, so an edit touches one file's rows. Edges are worked out for the few chunks that a query
reaches, and kept until the next change.
"""

import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from ...vaults.schema import Mark, Role
from .corpus import Corpus, File
from .named import shared_ending

_MODULE_PARTS = re.compile(r"[\w-]+")
_FILE_ENDING = re.compile(r"\.(?:[cm]?[jt]sx?|h|hh|hpp|hxx|rb|sh|lua|php|md|markdown|rst|txt|html)$")
_FAMILIES = {"typescript": "javascript", "tsx": "javascript", "cpp": "c", "kotlin": "java", "notebook": "python"}
_SHARE_A_FOLDER = frozenset({"go", "java", "csharp", "scala", "swift", "php"})
_IMPLICIT_SELF = frozenset({"java", "csharp", "scala", "swift", "c", "ruby"})
_MOST_RIVALS = 3
_MOST_DEFINERS = 30
_MOST_MODULES = 400
_MOST_CALLERS = 5000


class Edge(NamedTuple):
    target: int
    name: str
    kind: str
    """The first letter of the mention's kind."""
    certainty: float
    """1 where scope or an import decides it; a share where only the name does."""


class Graph:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._version = 0
        self._edges: dict[int, list[Edge]] = {}
        self._imports: dict[File, list[File]] = {}
        self._mentioning: dict[str, list[int]] = {}

    def edges(self, positions: Iterable[int]) -> dict[int, list[Edge]]:
        """What each chunk uses, in the order of its mentions."""
        self._catch_up()
        positions = list(positions)
        missing = [position for position in positions if position not in self._edges]
        for position, (names, receivers) in self._corpus.fetch(missing, "mentions", "receivers").items():
            mentions = zip(names.split(), receivers.split(), strict=False)
            found = [edge for name, how in mentions for edge in self._resolve(position, name, how)]
            self._edges[position] = [edge for edge in found if edge.target != position]
        return {position: self._edges[position] for position in positions}

    def mentioning(self, name: str) -> list[int]:
        """The chunks that mention `name`, whatever they mean by it."""
        self._catch_up()
        if name not in self._mentioning:
            corpus = self._corpus
            found = []
            for source in corpus.sources:
                if ids := source.reader.mentioning(name, _MOST_CALLERS):
                    positions = source.positions_of(np.array(ids, np.intp))
                    found += positions[corpus.alive[positions]].tolist()
            self._mentioning[name] = found
        return self._mentioning[name]

    def callers(self, target: int, name: str, among: list[int]) -> list[int]:
        """Those of `among` whose mention of `name` can only mean `target`."""
        self._catch_up()
        rows = self._corpus.fetch(among, "mentions", "receivers")
        return [
            position
            for position in among
            if position != target
            and any(
                edge.target == target and edge.certainty == 1
                for mention, how in zip(*map(str.split, rows[position]), strict=False)
                if mention == name
                for edge in self._resolve(position, name, how)
            )
        ]

    def imports(self, file: File) -> list[File]:
        self._catch_up()
        if file not in self._imports:
            found: dict[File | None, None] = {}
            for line in filter(None, file.stored.imports.split("\n")):
                module, *names = line.split("\t")
                parts = _module_parts(file, module)
                found[self._module(file, parts) or self._module(file, parts[:-1])] = None
                for name in names:
                    if self._corpus.modules(name.lower()):
                        found[self._module(file, [*parts, name.lower()])] = None
            self._imports[file] = [each for each in found if each and each is not file]
        return self._imports[file]

    def _catch_up(self) -> None:
        if self._version != self._corpus.version:
            self._version, self._edges, self._imports, self._mentioning = self._corpus.version, {}, {}, {}

    def _resolve(self, position: int, name: str, how: str) -> list[Edge]:
        corpus = self._corpus
        kind, receiver = how[0], how[1:]
        if kind == "l":
            linked = self._linked(corpus.file(position), name)
            return [Edge(linked.first, name, kind, 1.0)] if linked else []
        if not corpus.defining(name):
            return []
        targets, sure = self._definitions(position, name, receiver)
        symbols = {(corpus.file_of[target], corpus.symbol(target)) for target in targets}
        if not 0 < len(symbols) <= _MOST_RIVALS:
            return []
        certainty = (1.0 if sure else 0.5) / len(symbols)
        return [Edge(target, name, kind, certainty) for target in sorted(targets, key=corpus.place)[-_MOST_RIVALS:]]

    def _definitions(self, position: int, name: str, receiver: str) -> tuple[list[int], bool]:
        """The likeliest definitions, nearest scope first, and whether more than the name speaks for them."""
        corpus = self._corpus
        file = corpus.file(position)
        family = _family(file)
        local = file.defines.get(name, [])
        if receiver == "self" or (not receiver and family in _IMPLICIT_SELF):
            symbol = corpus.symbol(position)
            owner = symbol if corpus.marks[position] & Mark.CLASS else symbol.rpartition(".")[0]
            if members := [target for target in local if corpus.symbol(target) == f"{owner}.{name}"]:
                return members, True
        definers = corpus.defining(name)
        imported = [each for each in self.imports(file) if name in each.defines]
        if len(imported) > 1 and not receiver:
            lines = (line.split("\t") for line in file.stored.imports.split("\n"))
            origins = [self._module(file, _module_parts(file, module)) for module, *names in lines if name in names]
            imported = [each for each in imported if each in origins] or imported
        near = local + [target for each in imported for target in each.defines[name]]
        others = [each for each in definers if _may_use(file, each)] if len(definers) <= _MOST_DEFINERS else []
        far = [target for each in others for target in each.defines[name]]
        if not receiver:
            free = [target for target in near if self._is_free(target, name)]
            if free:
                return [target for target in free if target in local] or free, True
            far = [target for target in far if family in _IMPLICIT_SELF or self._is_free(target, name)]
            folder = posixpath.dirname(file.path)
            beside = [target for target in far if posixpath.dirname(corpus.file(target).path) == folder]
            if beside and family in _SHARE_A_FOLDER:
                return beside, True
            return far, name in file.stored.imports.split() or _is_distinctive(name)
        if receiver not in ("self", "?"):
            owned = [target for target in dict.fromkeys(near + far) if self.belongs(target, name, receiver.lower())]
            if owned:
                return [target for target in owned if target in near] or owned, True
        if near or _is_distinctive(name) or receiver == "self":
            return near or far, _is_distinctive(name) or (receiver == "self" and bool(near))
        return [], False

    def _is_free(self, target: int, name: str) -> bool:
        """Whether a bare name can reach it: a method needs a receiver, a function inside a function does not."""
        owner, _, last = self._corpus.symbol(target).rpartition(".")
        return not (last == name and owner and self._corpus.marks[target] & Mark.FUNCTION and not owner.islower())

    def belongs(self, target: int, name: str, receiver: str) -> bool:
        """Whether `receiver` is the class, the module or the package of the definition."""
        owner, _, last = self._corpus.symbol(target).rpartition(".")
        if last == name and owner:
            return owner.rpartition(".")[2].lower() == receiver.replace("_", "")
        return receiver in self._corpus.file(target).module[-2:]

    def _module(self, importer: File, parts: list[str]) -> File | None:
        """The file whose path ends most like `parts`; among equals, the nearest."""
        files = self._corpus.modules(parts[-1]) if parts else []
        if not files or len(files) > _MOST_MODULES:
            return None
        lengths = [(shared_ending(file.module, parts), file) for file in files if _may_use(importer, file)]
        longest = max((length for length, _ in lengths), default=0)
        best = [
            file for length, file in lengths if length == longest and length >= min(len(parts), len(file.module), 2)
        ]
        return min(
            best, key=lambda file: (-len(posixpath.commonprefix([file.path, importer.path])), file.path), default=None
        )

    def _linked(self, file: File, target: str) -> File | None:
        path = _FILE_ENDING.sub("", unquote(target).partition("#")[0].lower())
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(file.path.lower()), path)).split("/")
        return (self._module(file, beside) or self._module(file, path.strip("/").split("/"))) if path else None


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


def _family(file: File) -> str:
    return _FAMILIES.get(file.stored.kind, file.stored.kind)


def _may_use(user: File, used: File) -> bool:
    """Prose may speak of anything. Code uses its own language and vault, and only a test uses tests."""
    if used.stored.role == Role.TEST and user.stored.role != Role.TEST:
        return False
    return user.stored.kind in ("markdown", "rst") or (user.source is used.source and _family(user) == _family(used))


def _is_distinctive(name: str) -> bool:
    """`get` or `update` may well be a library's; `rotate_token` is not."""
    return "_" in name.strip("_") or not name[1:].islower()
