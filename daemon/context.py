"""What a handler is given beside its request."""

from dataclasses import dataclass

from ..layers.indexing.parse_cache import Parsed
from ..layers.indexing.vault import Progress
from ..layers.perimeter.admission import Perimeter
from ..layers.receipts.check import Checker
from ..layers.visible_files import Sight
from ..vaults.journal.store import Journal
from ..vaults.settings import Settings, TierSettings, load_settings
from .project import Project
from .vault_pool import Shelf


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


def checker_for(call: Call, *, public: bool = False, blind: bool = False) -> Checker:
    """For one request. It needs no index, and starts none. A `blind` one reads no settings, and opens no file."""
    root = call.project.root
    settings = Settings(tiers=TierSettings(default="do_not_extract")) if blind else load_settings(root)
    sight = Sight(Perimeter(root, settings), call.shelf.workers, public=public, parsed=call.project.kept(Parsed))
    return Checker(sight, call.project.kept(Journal))
