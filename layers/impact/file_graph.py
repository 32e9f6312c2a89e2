"""Which files import which, directly or through others."""

from collections.abc import Iterable

import networkx as nx

from ..retrieval.corpus import File
from ..retrieval.graph import Graph


class FileGraph:
    """The imports among some files."""

    def __init__(self, graph: Graph, files: list[File]) -> None:
        self._importers: nx.DiGraph[File] = nx.DiGraph()
        self._importers.add_nodes_from(files)
        for file in files:
            self._importers.add_edges_from((other, file) for other in graph.imports(file) if other in self._importers)
        # The files of a cycle load the same things, so they form one group. A group has a bit for each that it loads.
        groups = nx.condensation(self._importers)
        self._group_of: dict[File, int] = groups.graph["mapping"]
        self._loaded_by: dict[int, int] = {}
        for group in nx.topological_sort(groups):
            self._loaded_by[group] = 1 << group
            for imported in groups.predecessors(group):
                self._loaded_by[group] |= self._loaded_by[imported]

    @property
    def files(self) -> Iterable[File]:
        """All of them."""
        return self._importers.nodes

    def importers(self, file: File) -> list[File]:
        """The files that import this one directly."""
        return list(self._importers.successors(file))

    def loads(self, file: File, other: File) -> bool:
        """Whether a file is the other, or imports it by any number of steps."""
        if file not in self._group_of or other not in self._group_of:
            return False
        return bool(self._loaded_by[self._group_of[file]] >> self._group_of[other] & 1)
