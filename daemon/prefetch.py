"""Does ahead of time what would slow a first question: fetching common terms, and resolving imports."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from ..layers.retrieval.question import STOP_WORDS
from .background import describe_fault

if TYPE_CHECKING:
    from ..layers.retrieval.ranking import Searcher

_COMMON_CHUNKS = 100
_COMMON_SHARE = 0.001
_SLICE_SECONDS = 0.001
_QUIET_SECONDS = 0.02
_PAUSE_SECONDS = 0.0002
_log = logging.getLogger("ridgeline")


class PrefetchSteps:
    """Fills one searcher's caches in small steps, and again after each change. Use it only while searching."""

    def __init__(self, searcher: "Searcher") -> None:
        self.terms: list[str] = []
        """The common terms that were found so far."""
        self._searcher = searcher
        self._term_pages: Iterator[list[str]] = iter(())
        self._steps: Iterator[object] = iter(())
        # The corpus's counters, as they were when each part of the work was last done.
        self._terms_load = 0
        self._imports_layout = 0
        self._started_version = 0
        self._finished_version = 0

    @property
    def is_due(self) -> bool:
        """Whether there is work to do. A partial index is not worth any."""
        corpus = self._searcher.corpus
        return self._finished_version != corpus.version and all(source.complete for source in corpus.sources)

    def advance(self) -> bool:
        """Works for about a millisecond, and says whether there is more to do."""
        if not self.is_due:
            return False
        version = self._searcher.corpus.version
        if self._started_version != version:
            self._started_version, self._steps = version, self._all_steps()
        deadline = time.monotonic() + _SLICE_SECONDS
        for _ in self._steps:
            if time.monotonic() > deadline:
                return True
        self._finished_version = version
        return False

    def _all_steps(self) -> Iterator[object]:
        """Does the work, and yields wherever it may be interrupted."""
        searcher, corpus = self._searcher, self._searcher.corpus
        if self._terms_load != corpus.loads:
            at_least = max(_COMMON_CHUNKS, int(_COMMON_SHARE * corpus.count))
            self._terms_load, self.terms = corpus.loads, []
            self._term_pages = (page for source in corpus.sources for page in source.reader.common_terms(at_least))
        for page in self._term_pages:
            self.terms += [term for term in page if term not in STOP_WORDS]
            yield page
        for term in searcher.lexicon.unprepared_terms(self.terms):
            yield searcher.lexicon.weighted_postings(term)
        if self._imports_layout != corpus.layout:  # a mere edit leaves the other files' imports as they were
            yield from (searcher.graph.imports(file) for file in corpus.files if file.alive)
            self._imports_layout = corpus.layout


class Prefetcher:
    """Repeats `work` in a thread until it returns False, and only while nobody is asking."""

    def __init__(self, work: Callable[[], bool]) -> None:
        self._work = work
        self._lock = threading.Lock()
        self._resume_at: float | None = None
        """When the thread may go on. None while there is no thread."""

    def wake(self) -> None:
        """Has the work start, or go on, after a quiet moment."""
        with self._lock:
            if self._resume_at is None:
                threading.Thread(target=self._run, name="prefetch", daemon=True).start()
            self._resume_at = time.monotonic() + _QUIET_SECONDS

    def postpone(self) -> None:
        """Pauses the work for a request, which it would slow: Python runs one thread at a time."""
        with self._lock:
            if self._resume_at is not None:
                self._resume_at = time.monotonic() + _QUIET_SECONDS

    def _run(self) -> None:
        while True:
            with self._lock:
                resume_at = self._resume_at or 0.0
            time.sleep(max(resume_at - time.monotonic(), _PAUSE_SECONDS))
            if resume_at == self._resume_at and not self._attempt():
                with self._lock:
                    if resume_at == self._resume_at:
                        self._resume_at = None
                        return

    def _attempt(self) -> bool:
        try:
            return self._work()
        except Exception as error:  # the next question meets it too, and reports or repairs it
            _log.info("warming met %s", describe_fault(error))
            return False
