"""The open vaults. Projects that attach the same folder share one."""

import shutil
import tempfile
import threading
from pathlib import Path

from ..layers.indexing.vault import Vault
from ..layers.indexing.workers import Workers
from ..vaults.locations import borrow_index, prepare_index


class Shelf:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.workers = Workers()
        self._vaults: dict[Path, Vault] = {}
        self._scratch: Path | None = None
        self._lock = threading.Lock()

    def vault(self, root: Path) -> Vault:
        with self._lock:
            vault = self._vaults.get(root)
            if vault is None or not vault.is_intact():
                if vault:
                    vault.writer.close()
                vault = self._vaults[root] = Vault(root, self._index_for(root), self.workers)
                vault.temporary = not vault.file.is_relative_to(self.home)
            return vault

    def close(self) -> None:
        self.workers.rest()
        with self._lock:
            for vault in self._vaults.values():
                vault.writer.close()
            self._vaults.clear()
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _index_for(self, root: Path) -> Path:
        try:
            return prepare_index(self.home, root)
        except OSError:  # a sandboxed agent must still be able to ask
            self._scratch = self._scratch or Path(tempfile.mkdtemp(prefix="ridgeline-"))
            return borrow_index(self.home, root, self._scratch)
