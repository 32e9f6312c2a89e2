"""Decides when a vault is swept, and in the daemon spares it most sweeps by following the watcher."""

import logging
import os
import shutil
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakSet

from ..layers.indexing.vault import Progress, Vault
from ..layers.perimeter.admission import Scan
from ..layers.perimeter.file_list import IGNORED
from ..layers.vitals import Mode
from ..vaults.limits import SWEEP_WAIT_SECONDS
from .background import describe_fault

if TYPE_CHECKING:
    from .prefetch import Prefetcher
    from .watcher import Watcher

_LOOK_SECONDS = {"NOMINAL": 0.25, "DEGRADED": 3.0, "FAIL_CLOSED_HALT": 1.0}
_MOST_PATHS = 100
_RULE_FILES = (".gitignore", ".git", ".gitmodules", "pyvenv.cfg")
_TRUST_SECONDS = 60.0
_LEAST_REST_SECONDS = 2.0
_REST_PER_SWEEP_SECOND = 30
_LULL_SECONDS = 1.0
_log = logging.getLogger("ridgeline")


class IndexRefresher:
    """Without `mode` nothing is watched, and each request sweeps.

    A watcher can lose events, in a burst above all. So a background sweep follows any change, and any question that
    comes a minute after the last sweep.
    """

    def __init__(self, vault: Vault, mode: Callable[[], Mode] | None) -> None:
        self.vault = vault
        self.polling = ""
        """Why this vault cannot be watched."""
        self._followers: WeakSet[Prefetcher] = WeakSet()
        self._following = threading.Lock()
        self._mode = mode
        self._watcher: Watcher | None = None
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._sweeps = ThreadPoolExecutor(1, "sweep")
        self._progress = (0, 0)
        self._doubts, self._settled = 1, 0
        """The watcher is followed only while every doubt has been settled by a sweep."""
        self._rearm = False
        self._ignored: set[str] = set()
        self._heard: set[str] = set()
        self._swept_from = self._rest = self._asked = float("-inf")
        self._sweep_due = False
        self._looking: threading.Thread | None = None

    @property
    def is_watching(self) -> bool:
        return self._watcher is not None

    def add_follower(self, prefetcher: "Prefetcher") -> None:
        """In the daemon, it is woken when the index has changed."""
        with self._following:
            self._followers.add(prefetcher)

    def catch_up(self, *, sweep: bool, thorough: bool, patience: float | None, progress: Progress | None) -> bool:
        """Whether the index now matches the disk. Without `sweep`, an earlier sweep under the same rules will do."""
        asked = self._asked = time.monotonic()
        if not thorough and self._follow(up_to_now=True):
            self._sweep_due |= asked - self._swept_from > _TRUST_SECONDS
            return True
        if not (sweep or self._watcher or self.vault.needs_sweep):
            return True
        if self._mode is None and patience is None:
            return self.vault.sweep(wait=SWEEP_WAIT_SECONDS, progress=progress) is not None
        job = self._sweeps.submit(self._sweep_unless_done, asked, thorough)
        end = float("inf") if patience is None else asked + patience
        while not wait([job], max(0, min(0.1, end - time.monotonic()))).done:
            if time.monotonic() >= end or job.cancelled():
                return False
            if progress and self._progress[1]:
                progress(*self._progress)
        return job.result()

    def close(self) -> None:
        self._closed.set()
        self._sweeps.shutdown(cancel_futures=True)
        with self._lock:
            self._disarm()
        self.vault.writer.close()

    def _follow(self, *, up_to_now: bool) -> bool:
        """Indexes the files that the watcher names. False if only a sweep will do."""
        with self._lock:
            if self._doubts != self._settled or self.vault.needs_sweep or not self._listen(up_to_now):
                return False
            if (heard := self._heard - self._ignored) and self.vault.notice(sorted(heard)):
                self._sweep_due = True
                self._announce()
            self._heard = set()
            return True

    def _listen(self, up_to_now: bool) -> bool:
        if self._watcher is None:
            return False
        from .watcher import LostTrackError

        try:
            heard = self._watcher.changes(up_to_now=up_to_now)
        except LostTrackError:
            heard = {""}
        self._heard |= heard
        self._rearm |= not self._watcher.folders.isdisjoint(heard)  # a folder that was replaced has lost its watch
        if self._rearm or len(self._heard) > _MOST_PATHS or any(map(self._changes_the_rules, heard)):
            self._doubts += 1
        return self._doubts == self._settled

    def _changes_the_rules(self, path: str) -> bool:
        return path.rpartition("/")[2] in _RULE_FILES or os.path.isdir(self.vault.root / path)

    def _sweep_unless_done(self, asked: float, thorough: bool) -> bool:
        if self._swept_from > asked and not self.vault.needs_sweep:
            return True
        return (not thorough and self._follow(up_to_now=True)) or self._sweep()

    def _sweep(self) -> bool:
        with self._lock:
            if not self._listen(up_to_now=False) or self.vault.needs_sweep:
                self._doubts += 1
                self._heard = set()
            doubts, self._sweep_due = self._doubts, False
        began, scans = time.monotonic(), []
        try:
            changes = self.vault.sweep(wait=SWEEP_WAIT_SECONDS, progress=self._note_progress, scanned=scans.append)
        finally:
            self._progress = (0, 0)
        if changes is None:
            return False
        if self._mode:
            self._arm(scans[0])
            self._announce()
        with self._lock:
            self._settled, self._swept_from = doubts, began
            if not changes:
                self._rest = max(_LEAST_REST_SECONDS, _REST_PER_SWEEP_SECOND * (time.monotonic() - began))
        return True

    def _announce(self) -> None:
        with self._following:
            for follower in self._followers:
                follower.wake()

    def _note_progress(self, done: int, total: int) -> None:
        if self._closed.is_set():
            raise CancelledError
        self._progress = done, total

    def _arm(self, scan: Scan) -> None:
        """Watches the folders that the sweep saw. Changes may have slipped in meanwhile, which is a new doubt."""
        from .watcher import Watcher, folders_to_watch, why_unwatchable

        if self.polling and time.monotonic() - self._swept_from < _TRUST_SECONDS:
            return
        folders = folders_to_watch(self.vault.perimeter, scan)
        with self._lock:
            self._ignored = {path for path, reason in scan.skipped if reason == IGNORED}
            if self._closed.is_set() or (self._watcher and self._watcher.folders == folders and not self._rearm):
                return
            self._disarm()
            self._doubts += 1
            self.polling = why_unwatchable(self.vault.root)
            try:
                self._watcher = None if self.polling else Watcher(self.vault.root, folders, self._scratch())
            except FileNotFoundError:  # a folder has just gone; the next sweep tries again
                return
            except OSError as error:
                self.polling = f"the system cannot watch it ({str(error).partition(' about ')[0].rstrip('.')})"
            if self._watcher and not self._looking:
                self._looking = threading.Thread(target=self._look_now_and_then, daemon=True)
                self._looking.start()

    def _scratch(self) -> Path:
        for left in self.vault.file.parent.glob("marks-*"):  # by a daemon that was killed
            shutil.rmtree(left, ignore_errors=True)
        return self.vault.file.parent

    def _disarm(self) -> None:
        if self._watcher:
            self._watcher.close()
        self._watcher, self._rearm = None, False

    def _has_rested(self) -> bool:
        """A sweep slows the questions that it overlaps, so it awaits a lull, though not for ever."""
        now = time.monotonic()
        overdue = now - self._swept_from - self._rest
        return overdue > (0 if now - self._asked > _LULL_SECONDS else _TRUST_SECONDS)

    def _look_now_and_then(self) -> None:
        assert self._mode
        pause, rehearsed = 0.0, False
        while not self._closed.wait(max(pause, _LOOK_SECONDS[self._mode()])):
            if self._mode() == "FAIL_CLOSED_HALT" or self._watcher is None:
                continue
            try:
                followed = self._follow(up_to_now=False)
                if not followed or (self._sweep_due and self._mode() == "NOMINAL" and self._has_rested()):
                    self._sweeps.submit(self._sweep_unless_done, time.monotonic(), followed).result()
                elif not rehearsed and self._mode() == "NOMINAL":
                    rehearsed = True
                    self._sweeps.submit(self.vault.ready_a_parser)  # there, closing waits for it
                pause = 0.0
            except Exception as error:  # the next question meets it too, and reports or repairs it
                if not pause and not self._closed.is_set():
                    _log.info("watching met %s", describe_fault(error))
                pause = _TRUST_SECONDS
