"""Parses files' bytes unless that was done lately. It goes by the digest of bytes and rules, so it is never stale."""

import threading
from collections.abc import Callable

from cachetools import LRUCache

from ..perimeter.admitted import Skipped
from ..perimeter.release import Released
from .extract import Blob, open_blob
from .workers import Workers

_WORTH_A_PROCESS_BYTES = 200_000

Opened = Released | Skipped | None
"""None where the parser crashed."""


class ParseCache:
    """The files that were parsed lately, up to so many characters of them. Threads may share it."""

    def __init__(self, characters: int = 5_000_000, stored: Callable[[Blob], Released | None] = lambda _: None) -> None:
        """`stored` is asked for what the cache lacks, before a parser is."""
        self._stored = stored
        self._lock = threading.Lock()
        self._cache: LRUCache[tuple[str, bytes], Released] = LRUCache(characters, getsizeof=_characters)

    def open(self, workers: Workers, blobs: list[Blob]) -> list[Opened]:
        """The parsed form of each blob, in order."""
        keys = [(blob.admitted.path, blob.digest) for blob in blobs]
        by_key = dict(zip(keys, blobs, strict=True))
        with self._lock:
            cached = {key: self._cache.get(key) for key in by_key}
        found: dict[tuple[str, bytes], Opened] = {key: cached[key] or self._stored(by_key[key]) for key in by_key}
        sizes = {key: len(by_key[key].data) for key in by_key if not found[key]}
        processes = min(len(sizes), workers.count, 1 + sum(sizes.values()) // _WORTH_A_PROCESS_BYTES)
        by_size = sorted(sizes, key=sizes.__getitem__)
        batches = [by_size[first::processes] for first in range(processes)]
        results = workers.run_batches(open_blob, [[by_key[key] for key in batch] for batch in batches])
        for batch, opened in zip(batches, results, strict=True):
            found.update(zip(batch, opened, strict=True))
        for key, each in found.items():
            if isinstance(each, Released):
                self._keep(key, each)
        return [found[key] for key in keys]

    def close(self) -> None:
        """Empties the cache."""
        with self._lock:
            self._cache.clear()

    def _keep(self, key: tuple[str, bytes], released: Released) -> None:
        """A file with a problem is not kept: a parser that missed its deadline may meet it next time."""
        if not released.document.outline.problem and _characters(released) <= self._cache.maxsize:
            with self._lock:
                self._cache[key] = released


def _characters(released: Released) -> int:
    return len(released.document.text)
