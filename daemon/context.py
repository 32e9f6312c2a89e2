"""What a handler is given beside its request."""

from dataclasses import dataclass

from ..layers.indexing.parse_cache import ParseCache
from ..layers.indexing.vault import Progress
from ..layers.perimeter.admission import Perimeter
from ..layers.receipts.check import ReceiptChecker
from ..layers.visible_files import VisibleFiles
from ..vaults.journal.store import Journal
from ..vaults.settings import Settings, TierSettings, load_settings
from .project import Project
from .vault_pool import VaultPool


@dataclass(frozen=True, slots=True)
class RequestContext:
    project: Project
    pool: VaultPool
    progress: Progress | None
    patience: float | None = None

    def catch_up(self, *, sweep: bool = True, thorough: bool = False) -> list[str]:
        """Brings the project's vaults up to date, and returns what the asker should know of their state."""
        return self.project.bring_up_to_date(
            sweep=sweep, progress=self.progress, patience=self.patience, thorough=thorough
        )


def receipt_checker_for(context: RequestContext, *, public: bool = False, blind: bool = False) -> ReceiptChecker:
    """For one request. It needs no index, and starts none. A `blind` one reads no settings, and opens no file."""
    root = context.project.root
    settings = Settings(tiers=TierSettings(default="do_not_extract")) if blind else load_settings(root)
    visible = VisibleFiles(
        Perimeter(root, settings), context.pool.workers, public=public, parsed=context.project.kept(ParseCache)
    )
    return ReceiptChecker(visible, context.project.kept(Journal))
