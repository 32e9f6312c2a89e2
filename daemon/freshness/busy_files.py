"""Tells which files keep changing, as a log does, so that questions need not wait for them to be indexed.

A file that is indexed several times without coming to rest is *held*. It is then indexed only now and then, until it
rests. Its lines are shown only while they are still on the disk, and `refs` and `read` see it as it is now.
"""

import os
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ...layers.perimeter.admitted import is_source

_SMALL_BYTES = 100_000
"""Source code and notes up to this size are quick to index and matter most, so they are never held."""
_CHANGES_IN_A_ROW, _SMALL_CHANGES_IN_A_ROW = 3, 20
"""A small file costs little, and a few quick saves of a settings file must not make it count as a log."""
_LEAST_QUIET_SECONDS, _BYTES_PER_QUIET_SECOND = 1.0, 200_000
_QUIET_TIMES_IN_A_TURN = 10
"""The watch thread indexes a held file after one turn. Where there is no such thread, a question does after two."""
_MOST_AT_ONCE = 100
"""More are a first index or a checkout."""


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
