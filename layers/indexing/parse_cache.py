"""Files that were parsed lately, by content: from one handoff to the next, most of them stay as they are."""

import hashlib
import threading

from ..perimeter.admitted import Skipped
from ..perimeter.release import Released
from .blob_task import Blob, open_blob
from .workers import Workers

MAX_HELD_CHARS = 5_000_000
_WORTH_A_PROCESS_BYTES = 200_000

Opened = Released | Skipped | None
"""None where the parser crashed."""


class ParseCache:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: dict[bytes, Released] = {}

    def open(self, workers: Workers, blobs: list[Blob]) -> list[Opened]:
        keys = list(map(_key, blobs))
        with self._lock:
            found: dict[bytes, Opened] = {key: self._held[key] for key in keys if key in self._held}
        new = {key: blob for key, blob in zip(keys, blobs, strict=True) if key not in found}
        shares = min(
            len(new), workers.count, 1 + sum(len(blob.data) for blob in new.values()) // _WORTH_A_PROCESS_BYTES
        )
        by_size = sorted(new, key=lambda key: len(new[key].data))
        batches = [by_size[share::shares] for share in range(shares)]
        results = workers.run_batches(open_blob, [[new[key] for key in batch] for batch in batches])
        for batch, opened in zip(batches, results, strict=True):
            found.update(zip(batch, opened, strict=True))
        self._hold(found)
        return [found[key] for key in keys]

    def close(self) -> None:
        with self._lock:
            self._held.clear()

    def _hold(self, found: dict[bytes, Opened]) -> None:
        with self._lock:
            for key, opened in found.items():
                if isinstance(opened, Released) and not opened.document.outline.problem:
                    self._held.pop(key, None)
                    self._held[key] = opened
            size = sum(len(each.document.text) for each in self._held.values())
            while size > MAX_HELD_CHARS:
                size -= len(self._held.pop(next(iter(self._held))).document.text)


def _key(blob: Blob) -> bytes:
    rules = ascii((blob.admitted.path, blob.admitted.rule_tier, blob.default_tier))
    return hashlib.sha256(rules.encode() + blob.data).digest()
