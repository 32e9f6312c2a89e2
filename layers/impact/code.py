"""The pieces of code that `impact` speaks of, and the ways that lead from one to another."""

from enum import IntEnum
from typing import NamedTuple

from ..reply import located
from ..retrieval.corpus import File, Source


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

    @property
    def target(self) -> str:
        """The code as `read` takes it."""
        path = located(self.file.source.name, self.file.path)
        return f"{path}#{self.symbol}" if self.symbol else path


class Other(NamedTuple):
    """What is not among the indexed code: data, settings, or a symbol of a file that is gone."""

    source: Source
    path: str
    symbol: str = ""
    is_deleted: bool = False

    @property
    def target(self) -> str:
        """Where it is, or was."""
        path = located(self.source.name, self.path)
        return (f"{path}#{self.symbol}" if self.symbol else path) + (" (deleted)" if self.is_deleted else "")


Node = Code | Other


class Step(IntEnum):
    """How one piece of code is known to use another. The better known is the greater."""

    IMPLIED = 0
    """It loads the file, or makes the object, and so lets something else run the code."""
    ON_OBJECT = 1
    """It calls a method of that name, on an object that may be of another class."""
    UNSURE = 2
    """It holds the name, which may mean something else."""
    SURE = 3


class Way(NamedTuple):
    """The best way from the changed code to some user."""

    is_implied: bool
    """Whether it is no chain of calls."""
    length: float
    used: Node | None = None
    step: Step = Step.SURE


class Users(NamedTuple):
    """What uses some changed code, directly or through others."""

    ways: dict[Node, Way]
    """The nearest first."""
    steps: dict[Node, dict[Node, Step]]
    """The direct users of each, and of the classes in `class_of`. What was past `MOST_STEPS` has none."""
    class_of: dict[Node, Node]
    """The class of each method that is called on an object."""
