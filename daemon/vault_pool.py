"""What all projects share: the open vaults, the parser processes and the vitals."""

import shutil
import tempfile
import threading
from collections.abc import Collection
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from ..layers.indexing.vault import Vault
from ..layers.indexing.workers import Workers
from ..layers.upkeep.vitals import Mode, Vitals, read_machine, require_room
from ..vaults.index.location import borrow_index, index_file, prepare_index, seed_from_sibling
from .freshness.refresher import IndexRefresher


class VaultPool:
    """The open vaults. Projects that attach the same folder share one.

    `resident` is for the daemon, which watches its vaults. G6's trial has the `borrowed` workers of the pool it checks.
    """

    def __init__(self, home: Path, *, resident: bool = False, borrowed: Workers | None = None) -> None:
        self.home = home
        self.resident = resident
        self.is_trial = borrowed is not None
        self.workers = borrowed or Workers()
        self.vitals = Vitals(lambda: read_machine(home))
        self.mode: Mode = "NOMINAL"
        """As the daemon's scheduler last found it. It sets the pace of background work."""
        self._refreshers: dict[Path, IndexRefresher] = {}
        self._scratch: Path | None = None
        self._closing: set[Path] = set()
        self._lock = threading.Condition()
        """Guards the tables. No refresher is closed while it is held, since closing waits for a sweep."""

    def vault(self, root: Path) -> Vault:
        """A folder's vault, opened if need be."""
        return self.refresher(root).vault

    def refresher(self, root: Path) -> IndexRefresher:
        """What keeps a folder's index fresh. One whose index file is no longer the right one is replaced."""
        while True:
            with self._lock:
                self._lock.wait_for(lambda: root not in self._closing)
                refresher = self._refreshers.get(root)
                if refresher is None:
                    refresher = self._refreshers[root] = self._open(root)
                    return refresher
                if refresher.vault.is_intact() and not self._can_leave_scratch(refresher.vault):
                    return refresher
                outdated = self._take_out([root])
            outdated.close()

    def is_indexed(self, root: Path) -> bool:
        """Whether the folder has a complete index. Asking creates none."""
        if not index_file(self.home, root).exists():
            return False
        vault = self.vault(root)
        if not vault.needs_sweep:
            return True
        with closing(vault.reader()) as reader:
            return bool(reader.meta()["complete"])

    def at_work(self) -> set[Path]:
        """The folders that are being indexed or have been. Asking opens nothing, and waits for nothing."""
        with self._lock:
            return {root for root, refresher in self._refreshers.items() if refresher.is_at_work}

    def take_out_all_but(self, roots: Collection[Path]) -> ExitStack:
        """Removes every other vault from the pool. The caller must close the result, while it holds no lock."""
        with self._lock:
            return self._take_out(self._refreshers.keys() - roots)

    def drop(self, root: Path) -> None:
        """Closes one vault, if it is open."""
        with self._lock:
            self._lock.wait_for(lambda: root not in self._closing)
            dropped = self._take_out(self._refreshers.keys() & {root})
        dropped.close()

    def close(self) -> None:
        """Closes every vault, ends the parser processes and deletes any temporary index."""
        self.take_out_all_but(()).close()
        if not self.is_trial:
            self.workers.rest()
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _open(self, root: Path) -> IndexRefresher:
        vault = Vault(root, self._index_for(root), self.workers, self._before_first_index)
        vault.temporary = not vault.file.is_relative_to(self.home)
        return IndexRefresher(vault, (lambda: self.mode) if self.resident else None)

    def _take_out(self, roots: Collection[Path]) -> ExitStack:
        """Marks vaults as closing. Call it under the lock, and close the result after releasing the lock."""
        closers = ExitStack()
        for root in roots:
            self._closing.add(root)
            closers.callback(self._close_refresher, self._refreshers.pop(root))
        return closers

    def _close_refresher(self, refresher: IndexRefresher) -> None:
        try:
            refresher.close()
        finally:
            with self._lock:
                self._closing.remove(refresher.vault.root)
                self._lock.notify_all()

    def _before_first_index(self, vault: Vault, source_bytes: int) -> None:
        require_room(read_machine(vault.file.parent), source_bytes)
        seed_from_sibling(self.home, vault.root, vault.file)

    def _can_leave_scratch(self, vault: Vault) -> bool:
        """Whether a temporary index can give way to a lasting one, which hooks need: a daemon outlives a full disk."""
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
