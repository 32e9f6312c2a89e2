"""Notices changes that the system sends no event for, by looking at the disk."""

import os
import time
from collections.abc import Iterable

_TICK_NS = 30_000_000
"""A second change within one tick of the file system's clock could leave a stamp as it is."""
_UNKNOWN = object()


class Stamps:
    """Some files or folders, each with its stamp as it was at the last look."""

    def __init__(self) -> None:
        self._seen: dict[str, object] = {}

    def follow(self, paths: Iterable[str]) -> None:
        """Sets the absolute paths to look at. A new one counts as changed, since nobody saw it before."""
        self._seen = {path: self._seen.get(path, _UNKNOWN) for path in paths}

    def take_changed(self) -> list[str]:
        """The paths that have changed since the last call."""
        changed, now = [], time.time_ns()
        for path, before in self._seen.items():
            try:
                status = os.lstat(path)
            except OSError:
                stamp, is_settled = None, True
            else:
                stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
                is_settled = abs(now - status.st_ctime_ns) > _TICK_NS
            if stamp != before:
                changed.append(path)
                self._seen[path] = stamp if is_settled else _UNKNOWN
        return changed
