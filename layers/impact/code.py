"""The pieces of code that `impact` speaks of, and the graph of which use which."""

from enum import IntEnum
from typing import NamedTuple

import networkx as nx

from ..reply import located
from ..retrieval.corpus import File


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

    @property
    def target(self) -> str:
        """The code as `read` takes it."""
        path = located(self.file.source.name, self.file.path)
        return f"{path}#{self.symbol}" if self.symbol else path


class Deleted(NamedTuple):
    """A symbol of a file that is gone, and so is in no index."""

    path: str
    symbol: str

    @property
    def target(self) -> str:
        """Where it was."""
        return f"{self.path}#{self.symbol} (deleted)"


Node = Code | Deleted


class Step(IntEnum):
    """How one piece of code is known to use another. The better known is the greater."""

    IMPLIED = 0
    """It imports the file, or makes the object, and so lets something else run the code."""
    UNSURE = 1
    """It holds the name, which may mean something else."""
    SURE = 2


class Users(NamedTuple):
    """What uses some changed code, directly or through others."""

    graph: "nx.DiGraph[Node]"
    """An edge leads from a piece of code to each that uses it. Its `step` is a `Step`."""
    class_of: dict[Node, Code]
    """The class of each method that an unsure call leads to. The graph also has the code that makes its objects."""
    is_complete: bool
    """False if the search stopped at its limit of symbols."""
