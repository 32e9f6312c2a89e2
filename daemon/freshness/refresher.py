"""Decides when files are indexed again: one by one as the watcher names them, or by a sweep of the whole vault.

A folder that moves, a changed ignore file, new settings, a branch switch or a change of what git tracks leads to a
sweep. Where nothing can be watched, each question sweeps. The indexing itself is in `layers/indexing/`.

An edit through a memory map sends no event. The check before each reply finds it, or else a confirming sweep.

A file that is indexed several times without coming to rest, as a log is, is *held*. It is then indexed only now and
then. Its lines are shown only while they are still on the disk, and `refs` and `read` see it as it is now.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ...layers.indexing.reindex import IndexChanges, Progress
from ...layers.indexing.vault import Vault
from ...layers.perimeter.admission import Scan
from ...layers.perimeter.admitted import is_source
from ...layers.upkeep.vitals import Mode
from ...vaults.errors import describe_fault
from ...vaults.index.skip_causes import SkipCause
from ...vaults.limits import SWEEP_WAIT_SECONDS

if TYPE_CHECKING:
    from .watcher import Watcher


_CHECK_SECONDS = {"NOMINAL": 0.25, "DEGRADED": 3.0, "FAIL_CLOSED_HALT": 1.0}
"""How often the watch thread looks, in each mode."""
_TRUST_SECONDS = 60.0
"""How long a watcher is trusted without a sweep, and the wait before a watch that failed is tried again."""
_LEAST_REST_SECONDS, _REST_PER_SWEEP_SECOND = 2.0, 30
"""The rest between two confirming sweeps, which keeps them to a thirtieth of a core."""
_LULL_SECONDS = 1.0
_PROGRESS_SECONDS = 0.1
_EARLY_SECONDS = 2.0
_NEVER = float("-inf")

_SMALL_BYTES = 100_000
"""Source code and notes up to this size are quick to index and matter most, so they are never held."""
_CHANGES_IN_A_ROW, _SMALL_CHANGES_IN_A_ROW = 3, 20
"""A small file costs little, and a few quick saves of a settings file must not make it count as a log."""
_LEAST_QUIET_SECONDS, _BYTES_PER_QUIET_SECOND = 1.0, 200_000
_QUIET_TIMES_IN_A_TURN = 10
"""The watch thread indexes a held file after one turn. Where there is no such thread, a question does after two."""
_MOST_AT_ONCE = 100
"""More are a first index or a checkout."""
_log = logging.getLogger("ridgeline")


class _Trust(Enum):
    """How far the watcher can be trusted. Only in FOLLOWING is a request spared a sweep."""

    BEHIND = auto()
    """There is no watcher, or it is new, or it saw more than a few saved files."""
    CATCHING_UP = auto()
    """A sweep has begun that covers whatever the watcher missed."""
    FOLLOWING = auto()
    """That sweep has finished, so the index lacks only the files that the watcher names."""


class IndexRefresher:
    """Keeps one vault's index fresh. Without `mode`, which the daemon gives, nothing is watched.

    A watcher can lose events unnoticed, in a burst above all. So a background sweep confirms any change, and follows
    any request that comes a minute after the last sweep. Sweeps run one at a time. Nothing is indexed under the
    lock, and no request waits for a file that keeps changing.
    """

    def __init__(self, vault: Vault, mode: Callable[[], Mode] | None) -> None:
        self.vault = vault
        self._mode = mode
        self._sweeper = ThreadPoolExecutor(1, "sweep")
        self._stopping = threading.Event()
        self.busy = BusyFiles(vault.root)
        self._progress = (0, 0)
        """The files that the running sweep has read, and all that it must. Only its thread sets this and the next."""
        self._sweeping_since = _NEVER
        self._nearly_done = threading.Event()
        """The running sweep has stored all source, tests and prose."""
        self._saving = threading.RLock()
        """Held while saved files are indexed, which a request must wait for. It is taken before the lock."""
        self._lock = threading.RLock()
        """Every attribute below is changed only under it."""
        self._trust = _Trust.BEHIND
        self.polling = ""
        """Why this vault cannot be watched."""
        self._watcher: Watcher | None = None
        self._watch_thread: threading.Thread | None = None
        self._ignored: set[str] = set()
        self._confirmation_due = False
        self._last_request = _NEVER
        self._last_sweep_start = _NEVER
        self._rest_seconds = 0.0
        self._watch_tried_at = _NEVER

    @property
    def is_watching(self) -> bool:
        """Whether the vault has a watcher."""
        return self._watcher is not None

    @property
    def is_at_work(self) -> bool:
        """Whether the vault is being indexed or has been. One that was only looked at, or refused, is not."""
        return self._last_sweep_start > _NEVER or self.has_been_indexing_for(0)

    def has_been_indexing_for(self, seconds: float) -> bool:
        """Whether a sweep that began that long ago still has files to read."""
        done, total = self._progress
        return done < total and time.monotonic() - self._sweeping_since >= seconds

    def catch_up(
        self, *, sweep: bool, thorough: bool, patience: float | None, progress: Progress | None, early: bool = False
    ) -> bool:
        """Brings the index up to date, and says whether that was done within `patience` seconds.

        Without `sweep`, an earlier sweep under the same rules will do. `thorough` does not trust the watcher. A sweep
        that has already outlasted the patience is not waited for again. With `early`, nor is a long one that
        has only examples, data and derived files left.
        """
        asked_at = time.monotonic()
        with self._lock:
            self._last_request = asked_at
        if not thorough:
            if not self._saving.acquire(timeout=-1 if patience is None else patience):
                return False
            try:
                is_fresh = self._reindex_saved_files(up_to_now=True)
            finally:
                self._saving.release()
            if is_fresh:
                with self._lock:
                    self._confirmation_due |= asked_at - self._last_sweep_start > _TRUST_SECONDS
                return True
        if not (sweep or self.is_watching or self.vault.needs_sweep):
            return True
        if self._mode is None and patience is None:
            return self.vault.sweep(wait=SWEEP_WAIT_SECONDS, progress=progress) is not None
        if patience is not None and self.has_been_indexing_for(patience):
            return False
        job = self._sweeper.submit(self._sweep_if_needed, asked_at, thorough)
        deadline = float("inf") if patience is None else asked_at + patience
        while not wait([job], max(0, min(_PROGRESS_SECONDS, deadline - time.monotonic()))).done:
            if time.monotonic() >= deadline or job.cancelled():
                return False
            if early and self._nearly_done.is_set() and self.has_been_indexing_for(_EARLY_SECONDS):
                return False
            done, total = self._progress
            if progress and total:
                progress(done, total)
        return job.result()

    def reindex(self, paths: list[str]) -> IndexChanges:
        """Indexes some files now, held back or not, and holds no lock that a request needs meanwhile."""
        began_ns = time.time_ns()
        changes = self.vault.reindex(paths)
        if self._mode:  # any other process is asked once, and owes that question everything
            self.busy.note_indexed(changes.sizes, began_ns)
        return changes

    def close(self) -> None:
        """Cancels any sweep and waits for it, then ends the watch and closes the index."""
        self._stopping.set()
        self._sweeper.shutdown(cancel_futures=True)
        self._end_watch()
        if self._watch_thread:
            self._watch_thread.join()
        with self._saving:
            self.vault.writer.close()

    def _reindex_saved_files(self, *, up_to_now: bool) -> bool:
        """Indexes the files that the watcher names, but for those held back. False if only a sweep will do."""
        with self._saving:
            with self._lock:
                if self._watcher is None or self._trust is not _Trust.FOLLOWING:
                    return False
                if self.vault.needs_sweep or not self._watcher.collect(up_to_now=up_to_now):
                    self._trust = _Trust.BEHIND
                    return False
                held, ignored = self.busy.held(), self._ignored
                saved = self._watcher.changed - held - ignored
                self._watcher.changed &= held
            if not saved:
                return True
            try:
                changes = self.reindex(sorted(saved))
            except BaseException:
                with self._lock:
                    self._trust = _Trust.BEHIND
                raise
            with self._lock:
                self._confirmation_due |= bool(changes)
                # If a sweep has replaced the set meanwhile, these older verdicts go with the old one.
                ignored.update(each.path for each in changes.left_out if each.cause is SkipCause.IGNORED)
            return True

    def _sweep_if_needed(self, asked_at: float, thorough: bool) -> bool:
        """Sweeps, unless a sweep that was ahead in the queue has done the work."""
        if self._last_sweep_start > asked_at and not self.vault.needs_sweep:
            return True
        if not thorough and self._reindex_saved_files(up_to_now=True):
            return True
        return self._sweep()

    def _sweep(self) -> bool:
        held = self._begin_sweep()
        self._sweeping_since, began_ns = time.monotonic(), time.time_ns()
        scans: list[Scan] = []
        try:
            changes = self.vault.sweep(
                wait=SWEEP_WAIT_SECONDS,
                progress=self._note_progress,
                scanned=scans.append,
                nearly_done=self._nearly_done.set,
                spare=held,
            )
        finally:
            self._progress = 0, 0
            self._nearly_done.clear()
        if changes is None:
            return False
        if self._mode:
            self.busy.note_indexed(changes.sizes, began_ns)
            self._watch(scans[0])
        with self._lock:
            if self._trust is _Trust.CATCHING_UP:
                self._trust = _Trust.FOLLOWING
            self._last_sweep_start = self._sweeping_since
            if not changes:
                seconds = time.monotonic() - self._sweeping_since
                self._rest_seconds = max(_LEAST_REST_SECONDS, _REST_PER_SWEEP_SECOND * seconds)
        return True

    def _begin_sweep(self) -> set[str]:
        """Returns the files that the sweep is to spare."""
        with self._lock:
            self._confirmation_due = False
            held = self.busy.held()
            if self._watcher is None:
                return held
            is_on_track = self._watcher.collect(up_to_now=True) and not self.vault.needs_sweep
            if not (is_on_track and self._trust is _Trust.FOLLOWING):
                self._trust = _Trust.CATCHING_UP
                self._watcher.changed = set(held)  # requests wait for this sweep, which covers the other files
            return held

    def _note_progress(self, done: int, total: int) -> None:
        if self._stopping.is_set():
            raise CancelledError
        self._progress = done, total

    def _watch(self, scan: Scan) -> None:
        """Watches the folders that a sweep saw. A new watcher starts BEHIND: changes may have slipped in before it."""
        from .watcher import Watcher, plan_watch, why_unwatchable  # only the daemon needs watchfiles

        if self.polling and time.monotonic() - self._watch_tried_at < _TRUST_SECONDS:
            return
        plan = plan_watch(self.vault.perimeter, scan)
        with self._lock:
            self._ignored = {each.path for each in scan.skipped if each.cause is SkipCause.IGNORED}
            if self._stopping.is_set():
                return
            if self._watcher and self._watcher.folders == plan.folders and not self._watcher.is_broken:
                self._watcher.follow(plan)
                return
            self._end_watch()
            self._watch_tried_at = time.monotonic()
            self.polling = why_unwatchable(self.vault.root)
            if self.polling:
                return
            try:
                self._watcher = Watcher(self.vault.root, plan, self.vault.file.parent)
            except FileNotFoundError:  # a folder has just gone; the next sweep tries again
                return
            except OSError as error:
                cause = str(error).partition(" about ")[0].rstrip(".")
                self.polling = f"the system cannot watch it ({cause})"
                return
            if self._watch_thread is None:
                self._watch_thread = threading.Thread(target=self._refresh_between_requests, name="watch", daemon=True)
                self._watch_thread.start()

    def _end_watch(self) -> None:
        with self._lock:
            if self._watcher:
                self._watcher.close()
            self._watcher, self._trust = None, _Trust.BEHIND

    def _should_confirm(self) -> bool:
        """Whether to start a confirming sweep. It slows the requests that it overlaps, so it awaits a lull a while."""
        now = time.monotonic()
        overdue_seconds = now - self._last_sweep_start - self._rest_seconds
        in_a_lull = now - self._last_request > _LULL_SECONDS
        return self._confirmation_due and overdue_seconds > (0 if in_a_lull else _TRUST_SECONDS)

    def _refresh_between_requests(self) -> None:
        """The watch thread: indexes saved files, and starts the sweeps that nobody is waiting for."""
        assert self._mode
        pause, parser_started = 0.0, False
        while not self._stopping.wait(max(pause, _CHECK_SECONDS[self._mode()])):
            mode = self._mode()
            if mode == "FAIL_CLOSED_HALT" or not self.is_watching:
                continue
            try:
                following = self._reindex_saved_files(up_to_now=False)
                if following and (due := self.busy.due()):
                    self.reindex(sorted(due))
                if not following or (mode == "NOMINAL" and self._should_confirm()):
                    self._sweeper.submit(self._sweep_if_needed, time.monotonic(), thorough=following).result()
                elif mode == "NOMINAL" and not parser_started:
                    parser_started = True
                    self._sweeper.submit(self.vault.start_parser)  # there, closing waits for it
                pause = 0.0
            except Exception as error:  # the next request meets it too, and reports or repairs it
                if not pause and not self._stopping.is_set():
                    _log.info("watching met %s", describe_fault(error))
                pause = _TRUST_SECONDS


class _Streak(NamedTuple):
    """How often in a row a file was indexed without having come to rest."""

    changes: int
    size: int
    indexed_at: float

    @property
    def quiet_seconds(self) -> float:
        """How long it must stay as it is to count as being at rest. That grows with the cost of indexing it."""
        return _LEAST_QUIET_SECONDS + self.size / _BYTES_PER_QUIET_SECOND

    @property
    def is_busy(self) -> bool:
        return self.changes >= (_CHANGES_IN_A_ROW if self.size > _SMALL_BYTES else _SMALL_CHANGES_IN_A_ROW)

    @property
    def turns(self) -> int:
        """How many whole turns ago it was indexed."""
        return int((time.monotonic() - self.indexed_at) / self.quiet_seconds / _QUIET_TIMES_IN_A_TURN)


class BusyFiles:
    """The files of one vault that keep changing. Any thread may ask."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._streaks: dict[str, _Streak] = {}
        self._lock = threading.Lock()

    def note_indexed(self, sizes: Mapping[str, int], began_ns: int) -> None:
        """Counts one indexing of some files, which began at that time of the wall clock."""
        if len(sizes) > _MOST_AT_ONCE:
            return
        now = time.monotonic()
        seconds_taken = (time.time_ns() - began_ns) / 1e9
        with self._lock:
            earlier = self._streaks
            self._streaks = {path: each for path, each in earlier.items() if each.turns < 2}
            for path, size in sizes.items():
                if size <= _SMALL_BYTES and (is_source(path) or path.lower().endswith((".md", ".rst"))):
                    continue
                before = earlier.get(path)
                count = 1
                if before:
                    came_soon = now - seconds_taken - before.indexed_at < before.quiet_seconds
                    if before.is_busy or came_soon or self._seconds_at_rest(path) < seconds_taken:
                        count += before.changes
                self._streaks[path] = _Streak(count, size, now)

    def held(self) -> set[str]:
        """The files that no question should wait for. One that has come to rest is let go."""
        with self._lock:
            for path, each in list(self._streaks.items()):
                if each.is_busy and self._seconds_at_rest(path) > each.quiet_seconds:
                    del self._streaks[path]
            return {path for path, each in self._streaks.items() if each.is_busy and each.turns < 2}

    def due(self) -> set[str]:
        """The held files whose turn to be indexed has come."""
        held = self.held()
        with self._lock:
            return {path for path, each in self._streaks.items() if path in held and each.turns}

    def _seconds_at_rest(self, path: str) -> float:
        """A file that is gone is at rest. So is any file once the clock has jumped, which only costs an indexing."""
        try:
            status = os.lstat(self._root / path)
        except OSError:
            return float("inf")
        return abs(time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns)) / 1e9
