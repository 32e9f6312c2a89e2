"""Runs parsers in other processes: on every core, and where a crash or a hang in native code costs only one file.

What they parsed lately is kept by the digest of its bytes and rules, so it is never stale.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from cachetools import LRUCache

from ...vaults.errors import RefusedError
from ...vaults.limits import WORKER_SECONDS
from ..perimeter.admitted import Skipped
from ..perimeter.release import Released
from .extract import Blob, open_blob

Item = TypeVar("Item")
Result = TypeVar("Result")
Task = Callable[[Item, bool], Generator[None, None, Result] | Result]
"""It may work in stages, with a `yield` after each."""

_MOST_WORKERS = 8
_BATCHES_AHEAD = 8
"""Enough to keep every worker busy while the index merges its segments."""
_LOOP = f"from {__package__}.extract import serve; serve()"

_WORTH_A_PROCESS_BYTES = 200_000
Opened = Released | Skipped | None
"""None where the parser crashed."""


class _Worker:
    """One parser process."""

    def __init__(self) -> None:
        # -P and the explicit path keep the project's own modules, in the current folder, from being imported.
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        pipe = subprocess.PIPE
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", _LOOP], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment
            )
        except OSError as error:
            raise RefusedError(f"cannot start a parser process ({error.strerror}); free some memory") from error
        if self.exchange(None, WORKER_SECONDS) is None:
            self.stop()
            raise RefusedError("the parser process did not start; reinstall Ridgeline")

    def exchange(self, request: Any, seconds: float) -> list[Any] | None:
        """The worker's answer, or None if it died or had to be killed."""
        assert self.process.stdin and self.process.stdout
        watchdog = threading.Timer(seconds, self.process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            self.process.stdin.write(pickle.dumps(request))
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            return None
        finally:
            watchdog.cancel()

    def stop(self) -> None:
        """Kills the process and waits for it."""
        self.process.kill()
        with suppress(OSError, ValueError):
            self.process.communicate()


class Workers:
    """The pool of parser processes. They start when needed, are used again, and do not outlive this process."""

    def __init__(self, seconds: float = WORKER_SECONDS) -> None:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        self.lean = False
        """The machine is short of memory or disk, so one process does all the work."""
        self.failures = 0
        """How many in a row crashed, hung or did not start."""
        self._cores = min(cores, _MOST_WORKERS)
        self._last_used = time.monotonic()
        self._timeout_seconds = seconds
        self._idle: list[_Worker] = []
        self._lock = threading.Lock()

    @property
    def count(self) -> int:
        """How many processes may work at once."""
        return 1 if self.lean else self._cores

    def idle_seconds(self) -> float:
        """How long ago a process last finished a task."""
        return time.monotonic() - self._last_used

    def run(self, task: Task[Item, Result], items: list[Item]) -> list[Result | None]:
        """Runs a task on each item in a parser process.

        A result is `task(item, True)`; `task(item, False)` where that crashed or hung; None where both did.
        """
        if (results := self._attempt(task, items, True)) is not None:
            return results
        if len(items) > 1:
            return [self.run(task, [item])[0] for item in items]
        return self._attempt(task, items, False) or [None]

    def run_batches(self, task: Task[Item, Result], batches: list[list[Item]]) -> Iterator[list[Result | None]]:
        """As `run`, in order, with a few batches under way at once."""
        if len(batches) < 2:
            yield from (self.run(task, batch) for batch in batches)
            return
        pool = ThreadPoolExecutor(self.count, "parse")
        pending: deque[Future[list[Result | None]]] = deque()
        try:
            for batch in batches:
                pending.append(pool.submit(self.run, task, batch))
                if len(pending) > _BATCHES_AHEAD * self.count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def rest(self, keep: int = 0) -> None:
        """Ends the idle processes, all but `keep`."""
        with self._lock:
            leaving, self._idle = self._idle[keep:], self._idle[:keep]
        for worker in leaving:
            worker.stop()

    def _attempt(self, task: Callable[[Item, bool], Any], items: list[Item], structure: bool) -> list[Any] | None:
        with self._lock:
            self._idle = [worker for worker in self._idle if worker.process.poll() is None]
            worker = self._idle.pop() if self._idle else None
        try:
            worker = worker or _Worker()
        except RefusedError:
            self.failures += 1
            raise
        results = worker.exchange((task, items, structure), self._timeout_seconds)
        self._last_used = time.monotonic()
        if results is None:
            self.failures += 1
            worker.stop()
        else:
            with self._lock:
                self.failures = 0
                self._idle.append(worker)
        return results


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
