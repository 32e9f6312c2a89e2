"""What all projects share: the open vaults, the parser processes and the vitals."""

import shutil
import tempfile
import threading
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path

from ..guards.hardware import require_room
from ..layers.indexing.vault import Vault
from ..layers.indexing.workers import Workers
from ..layers.vitals import Mode, Vitals, read_machine
from ..vaults.index.locations import borrow_index, index_file, prepare_index
from ..vaults.index.siblings import seed_from_sibling
from .freshness import IndexRefresher


class VaultPool:
    """`resident` is for the daemon, which watches its vaults. Projects that attach the same folder share one."""

    def __init__(self, home: Path, *, resident: bool = False) -> None:
        self.home = home
        self.resident = resident
        self.workers = Workers()
        self.vitals = Vitals(lambda: read_machine(home))
        self.mode: Mode = "NOMINAL"
        """As the daemon's clock last found it. It sets the pace of background work."""
        self._refreshers: dict[Path, IndexRefresher] = {}
        self._scratch: Path | None = None
        self._lock = threading.Lock()

    def vault(self, root: Path) -> Vault:
        return self.refresher(root).vault

    def refresher(self, root: Path) -> IndexRefresher:
        with self._lock:
            refresher = self._refreshers.get(root)
            if refresher is None or not refresher.vault.is_intact() or self._can_come_home(refresher.vault):
                if refresher:
                    refresher.close()
                vault = Vault(root, self._index_for(root), self.workers, self._before_first_index)
                vault.temporary = not vault.file.is_relative_to(self.home)
                refresher = self._refreshers[root] = IndexRefresher(
                    vault, (lambda: self.mode) if self.resident else None
                )
            return refresher

    def is_indexed(self, root: Path) -> bool:
        """Whether the folder has a complete index. Asking creates none."""
        if not index_file(self.home, root).exists():
            return False
        vault = self.vault(root)
        if not vault.needs_sweep:
            return True
        with closing(vault.reader()) as reader:
            return bool(reader.meta()["complete"])

    def keep_only(self, roots: Collection[Path]) -> None:
        with self._lock:
            leaving = [self._refreshers.pop(root) for root in list(self._refreshers) if root not in roots]
        for refresher in leaving:
            refresher.close()

    def drop(self, root: Path) -> None:
        self.keep_only(self._refreshers.keys() - {root})

    def close(self) -> None:
        self.keep_only(())
        self.workers.rest()
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _before_first_index(self, vault: Vault, source_bytes: int) -> None:
        require_room(read_machine(vault.file.parent), source_bytes)
        seed_from_sibling(self.home, vault.root, vault.file)

    def _can_come_home(self, vault: Vault) -> bool:
        """A daemon outlives a full disk, and hooks use no temporary index."""
        if self.resident and vault.temporary:
            with suppress(OSError):
                return bool(prepare_index(self.home, vault.root))
        return False

    def _index_for(self, root: Path) -> Path:
        try:
            return prepare_index(self.home, root)
        except OSError:  # a sandboxed agent must still be able to ask
            self._scratch = self._scratch or Path(tempfile.mkdtemp(prefix="ridgeline-"))
            return borrow_index(self.home, root, self._scratch)
