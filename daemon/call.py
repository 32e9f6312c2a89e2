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
    patience: float | None = None

    def catch_up(self, *, sweep: bool = True, thorough: bool = False) -> list[str]:
        """Brings the project's vaults up to date, and returns what the asker should know of their state."""
        return self.project.bring_up_to_date(
            sweep=sweep, progress=self.progress, patience=self.patience, thorough=thorough
        )
