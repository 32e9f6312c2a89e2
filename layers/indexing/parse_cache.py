"""Files that were parsed lately, by content: from one handoff to the next, most of them stay as they are."""

import hashlib
import threading

from cachetools import LRUCache

from ..perimeter.admitted import Skipped
from ..perimeter.release import Released
from .extract import Blob, open_blob
from .workers import Workers

MAX_CACHED_CHARS = 5_000_000
_WORTH_A_PROCESS_BYTES = 200_000

Opened = Released | Skipped | None
"""None where the parser crashed."""


class ParseCache:
    """Parses file contents, and caches the results. Threads may share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cache: LRUCache[bytes, Released] = LRUCache(MAX_CACHED_CHARS, getsizeof=_characters)

    def open(self, workers: Workers, blobs: list[Blob]) -> list[Opened]:
        """The parsed form of each blob, in order. Those that are not cached go to the parser processes."""
        keys = list(map(_key, blobs))
        with self._lock:
            found: dict[bytes, Opened] = {key: self._cache[key] for key in keys if key in self._cache}
        new = {key: blob for key, blob in zip(keys, blobs, strict=True) if key not in found}
        new_bytes = sum(len(blob.data) for blob in new.values())
        processes = min(len(new), workers.count, 1 + new_bytes // _WORTH_A_PROCESS_BYTES)
        by_size = sorted(new, key=lambda key: len(new[key].data))
        batches = [by_size[first::processes] for first in range(processes)]
        results = workers.run_batches(open_blob, [[new[key] for key in batch] for batch in batches])
        for batch, opened in zip(batches, results, strict=True):
            found.update(zip(batch, opened, strict=True))
        self._store(found)
        return [found[key] for key in keys]

    def close(self) -> None:
        """Empties the cache."""
        with self._lock:
            self._cache.clear()

    def _store(self, found: dict[bytes, Opened]) -> None:
        with self._lock:
            for key, opened in found.items():
                if not isinstance(opened, Released) or opened.document.outline.problem:
                    continue
                if _characters(opened) <= self._cache.maxsize:
                    self._cache[key] = opened


def _characters(released: Released) -> int:
    return len(released.document.text)


def _key(blob: Blob) -> bytes:
    rules = ascii((blob.admitted.path, blob.admitted.rules, blob.default_tier))
    return hashlib.sha256(rules.encode() + blob.data).digest()
