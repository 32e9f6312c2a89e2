"""What a handler is given beside its request."""

from dataclasses import dataclass

from ..layers.indexing.vault import Progress
from .project import Project
from .shelf import Shelf


@dataclass(frozen=True, slots=True)
class Call:
    project: Project
    shelf: Shelf
    progress: Progress | None
