"""Builds the graph of what uses some symbols, outwards from them, as far as the index can tell.

An edge is *sure* where the resolved graph says that a mention can mean nothing else. Code also runs by ways that no
mention shows: through a variable, an override, a callback, a fixture or an import. Those give unsure edges.
"""

import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from ...vaults.index.schema import Mark, Role
from ...vaults.limits import MAX_IMPACT_SYMBOLS
from ..retrieval.corpus import File
from ..retrieval.graph import Edge
from ..retrieval.imports import may_use
from ..retrieval.ranking import Searcher
from ..text.terms import terms
from .changes import FileChange

_NOT_CODE = (Role.PROSE, Role.DATA, Role.HISTORY)
_IMPORTS_BY_FILE = ("python", "javascript")
"""In the other languages, code can use a file that it does not import."""
_CONSTRUCTORS = frozenset({"constructor", "initialize", "__construct", "init", "new"})
_IMPORT_OR_COMMENT = re.compile(r"\s*(?:import\b|from \S+ import\b|use |#|//|/?\*|export (?:\{|\*))|.*\brequire\(")
_LEAD = r"(?:(?P<lead>\b(?:def|function|func|fn|class) |\.|->|::)|(?<![\w$]))"
"""What stands before a name: a word that defines it, a mark of membership, or neither."""


class Code(NamedTuple):
    """A symbol of a file, or without one the file's top level."""

    file: File
    symbol: str = ""

    @property
    def name(self) -> str:
        """The last part of the symbol."""
        return self.symbol.rpartition(".")[2]

    @property
    def owner(self) -> str:
        """The symbol around this one, if any."""
        return self.symbol.rpartition(".")[0]


class Users(NamedTuple):
    """A graph with an edge from each piece of code to each that uses it. An edge's `sure` says whether it is."""

    graph: "nx.DiGraph[Code]"
    is_complete: bool


class UserFinder:
    """Finds the users of code among the files that a request may see."""

    def __init__(self, searcher: Searcher, shown_files: NDArray[np.bool_]) -> None:
        self._searcher, self._corpus = searcher, searcher.corpus
        code_files = [file for file in self._corpus.files if shown_files[file.number]]
        code_files = [file for file in code_files if file.stored.role not in _NOT_CODE]
        self._is_code = np.zeros(len(shown_files), bool)
        self._is_code[[file.number for file in code_files]] = True
        self._imports: nx.DiGraph[File] = nx.DiGraph()
        """An edge leads from a file to each that imports it."""
        self._imports.add_nodes_from(code_files)
        for file in code_files:
            self._imports.add_edges_from((imported, file) for imported in searcher.graph.imports(file))
        self._importers = cache(lambda file: nx.descendants(self._imports, file) if file in self._imports else set())
        self._imported = cache(lambda file: nx.ancestors(self._imports, file) if file in self._imports else set())
        self._uses_of = cache(self._find_uses)
        self._chunks_in = cache(self._chunks_by_symbol)

    def locate(self, changes: list[tuple[str, FileChange]]) -> tuple[list[Code], list[str]]:
        """The code that changed in some files, each given with its vault, and the paths of those that are not code."""
        sources = {source.name: source for source in self._corpus.sources}
        changed, not_code = [], []
        for vault, change in changes:
            file = sources[vault].files.get(change.path)
            if file is None and change.removed:
                changed += self._left_behind(change)
            elif file is None or not self._is_code[file.number]:
                not_code.append(change.path)
            else:
                changed += [Code(file, symbol) for symbol in change.symbols + change.removed]
                if change.top_level:
                    changed.append(Code(file))
        return list(dict.fromkeys(changed)), not_code

    def _left_behind(self, deleted: FileChange) -> Iterator[Code]:
        """A deleted file is in no graph, so what still uses its names, and finds them nowhere, stands for it."""
        for name in deleted.removed:
            for position, edges, _ in self._uses_of(name):
                if not edges:
                    yield Code(self._corpus.file(position), self._corpus.symbol(position))

    def users_of(self, changed: Iterable[Code]) -> Users:
        """Follows the users of the changed code, and theirs in turn, nearest first."""
        graph: nx.DiGraph[Code] = nx.DiGraph()
        graph.add_nodes_from(changed)
        waiting = deque(graph.nodes)
        while waiting and len(graph) < MAX_IMPACT_SYMBOLS:
            code = waiting.popleft()
            found = sorted(self._direct_users(code), key=lambda pair: (pair[0].file.path, pair[0].symbol, pair[1]))
            for user, sure in found:
                if user not in graph:
                    waiting.append(user)
                if user != code:
                    graph.add_edge(code, user, sure=sure)
        return Users(graph, is_complete=not waiting)

    def _direct_users(self, code: Code) -> Iterator[tuple[Code, bool]]:
        if not code.symbol:
            yield from ((Code(file), False) for file in self._runners_of_top_level(code.file))
            return
        if not code.name.replace("$", "_").isidentifier():  # a route or a test block: what is around it sets it up
            yield self._around(code), False
            return
        is_method = self._is_class(code.file, code.owner)
        if not (is_method and _runs_unnamed(code)):
            yield from self._users_by_name(code, is_method)
        if code.owner and not _is_test(code):
            yield Code(code.file, code.owner), False

    def _users_by_name(self, code: Code, is_method: bool) -> Iterator[tuple[Code, bool]]:
        own_chunks = self._chunks_in(code.file).get(code.symbol, [])
        for position, edges, is_member in self._uses_of(code.name):
            user = Code(self._corpus.file(position), self._corpus.symbol(position))
            to_this = [edge for edge in edges if edge.target in own_chunks]
            if to_this:
                yield user, any(edge.is_certain for edge in to_this)
            elif is_method:
                if is_member and self._may_reach_method(user.file, code.file):
                    yield user, False
            elif not any(edge.is_certain for edge in edges) and self._may_see(user.file, code.file):
                yield user, False

    def _find_uses(self, name: str) -> list[tuple[int, list[Edge], bool]]:
        """Each chunk that uses a name: its position, what the name resolves to, and whether it stands after a dot."""
        corpus, graph = self._corpus, self._searcher.graph
        holding = [at for term in terms(name)[:1] for at in self._searcher.lexicon.postings(term).positions.tolist()]
        positions = [at for at in {*holding, *graph.mentioning(name)} if self._is_code[corpus.file_of.item(at)]]
        meanings = graph.meanings(name, positions)
        word = re.compile(rf"{_LEAD}{re.escape(name)}(?![\w$])")
        uses = []
        for position, (text,) in corpus.fetch(positions, "text").items():
            lines = [line for line in text.split("\n") if name in line and not _IMPORT_OR_COMMENT.match(line)]
            leads = [found["lead"] or "" for line in lines for found in word.finditer(line)]
            leads = [lead for lead in leads if not lead.endswith(" ")]
            if position in meanings or leads:
                needs_no_dot = position in meanings and corpus.file(position).family not in _IMPORTS_BY_FILE
                uses.append((position, meanings.get(position, []), any(leads) or needs_no_dot))
        return uses

    def _may_see(self, user: File, definer: File) -> bool:
        """Whether a name in one file may mean a definition in another, though nothing resolved it."""
        if not may_use(user, definer):
            return False
        if user is definer or user in self._importers(definer) or _is_below_conftest(user, definer):
            return True
        if user.family == "go":
            return posixpath.dirname(user.path) == posixpath.dirname(definer.path)
        return user.family not in _IMPORTS_BY_FILE

    def _may_reach_method(self, user: File, definer: File) -> bool:
        """A method is also called by the code that its own file builds on, as an override is."""
        return self._may_see(user, definer) or (may_use(user, definer) and user in self._imported(definer))

    def _runners_of_top_level(self, file: File) -> list[File]:
        importers = list(self._imports.successors(file)) if file in self._imports else []
        if posixpath.basename(file.path) == "conftest.py":
            importers += [other for other in self._imports if _is_below_conftest(other, file)]
        return importers

    def _around(self, code: Code) -> Code:
        outer = [symbol for symbol in self._chunks_in(code.file) if code.symbol.startswith(f"{symbol}.")]
        return Code(code.file, max(outer, key=len, default=""))

    def _is_class(self, file: File, symbol: str) -> bool:
        """Whether a symbol holds methods. A type that another file declares has no chunk here."""
        chunks = self._chunks_in(file).get(symbol, [])
        return bool(symbol) and not any(self._corpus.marks.item(position) & Mark.FUNCTION for position in chunks)

    def _chunks_by_symbol(self, file: File) -> dict[str, list[int]]:
        chunks = defaultdict(list)
        for position, symbol in zip(file.positions, file.symbols, strict=False):
            chunks[symbol].append(position)
        return chunks


def _runs_unnamed(method: Code) -> bool:
    """Whether the language calls a method by itself, so that its name says nothing of who uses it."""
    return (method.name.startswith("__") and method.name.endswith("__")) or method.name in _CONSTRUCTORS


def _is_test(code: Code) -> bool:
    return code.file.stored.role == Role.TEST and code.name.lower().startswith("test")


def _is_below_conftest(user: File, definer: File) -> bool:
    """pytest gives a conftest's fixtures to the tests below it, without an import."""
    folder, name = posixpath.split(definer.path)
    return name == "conftest.py" and user.family == "python" and (not folder or user.path.startswith(f"{folder}/"))
