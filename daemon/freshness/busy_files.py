"""Tells which files keep changing, as a log does, so that questions need not wait for them to be indexed."""

import os
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ...layers.perimeter.admitted import is_source

_CHANGES_IN_A_ROW = 3
_SMALL_CHANGES_IN_A_ROW = 20
"""A small file costs little, and a few quick saves of a settings file must not make it count as a log."""
_LEAST_QUIET_SECONDS = 1.0
_BYTES_PER_QUIET_SECOND = 200_000
_PAUSE_IN_QUIETS = 10
_OVERDUE_AFTER = 2
"""Pauses. Where nothing is watched, no thread takes the files that are due, so in the end a question must."""
_FORGOTTEN_AFTER = 4
_SMALL_BYTES = 100_000
"""Source code and notes up to this size are quick to index and matter most, so they are never held back."""
_MOST_AT_ONCE = 100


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
    def pauses_passed(self) -> float:
        """The time since it was indexed, where 1 is the pause between two indexings of a held file."""
        return (time.monotonic() - self.indexed_at) / (_PAUSE_IN_QUIETS * self.quiet_seconds)


class BusyFiles:
    """The files of one vault that keep changing. Each is held back, and indexed only now and then, until it rests."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._streaks: dict[str, _Streak] = {}
        self._lock = threading.Lock()

    def note_indexed(self, sizes: Mapping[str, int], began_ns: int) -> None:
        """Counts one indexing of some files, which began at that time of the wall clock."""
        if len(sizes) > _MOST_AT_ONCE:  # a first index, or a checkout
            return
        now = time.monotonic()
        seconds_taken = (time.time_ns() - began_ns) / 1e9
        with self._lock:
            self._streaks = {
                path: each for path, each in self._streaks.items() if each.pauses_passed < _FORGOTTEN_AFTER
            }
            for path, size in sizes.items():
                if size <= _SMALL_BYTES and (is_source(path) or path.lower().endswith((".md", ".rst"))):
                    continue
                before = self._streaks.get(path)
                count = 1
                if before:
                    came_soon = now - seconds_taken - before.indexed_at < before.quiet_seconds
                    if before.is_busy or came_soon or self._seconds_at_rest(path) < seconds_taken:
                        count += before.changes
                self._streaks[path] = _Streak(count, size, now)

    def held(self) -> set[str]:
        """The files that no question should wait for. One that has come to rest is let go."""
        with self._lock:
            busy = {path: each for path, each in self._streaks.items() if each.is_busy}
            for path, each in busy.items():
                if self._seconds_at_rest(path) > each.quiet_seconds:
                    del self._streaks[path]
            return {
                path for path, each in busy.items() if path in self._streaks and each.pauses_passed < _OVERDUE_AFTER
            }

    def due(self) -> set[str]:
        """The held files whose turn to be indexed has come."""
        with self._lock:
            return {path for path, each in self._streaks.items() if each.is_busy and each.pauses_passed >= 1}

    def _seconds_at_rest(self, path: str) -> float:
        """A file that is gone is at rest. So is any file once the clock has jumped, which only costs an indexing."""
        try:
            status = os.lstat(self._root / path)
        except OSError:
            return float("inf")
        return abs(time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns)) / 1e9
