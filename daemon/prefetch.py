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
_BREATH_SECONDS = 0.0002
_log = logging.getLogger("ridgeline")


class PrefetchSteps:
    """Fills one searcher's caches, and again after each change. Use it only while the searcher may be used."""

    def __init__(self, searcher: "Searcher") -> None:
        self.terms: list[str] = []
        self._searcher = searcher
        self._loads = self._layout = self._begun = self._finished = 0
        self._pages: Iterator[list[str]] = iter(())
        self._steps: Iterator[object] = iter(())

    @property
    def is_due(self) -> bool:
        corpus = self._searcher.corpus
        return self._finished != corpus.version and all(source.complete for source in corpus.sources)

    def advance(self) -> bool:
        """Works for a few milliseconds, and says whether there is more to do."""
        corpus = self._searcher.corpus
        if self._loads != corpus.loads:
            at_least = max(_COMMON_CHUNKS, int(_COMMON_SHARE * corpus.count))
            self._loads, self.terms = corpus.loads, []
            self._pages = (page for source in corpus.sources for page in source.reader.common_terms(at_least))
        if self._begun != corpus.version:
            self._begun, self._steps = corpus.version, self._all_steps()
        end = time.monotonic() + _SLICE_SECONDS
        if self.is_due and not any(time.monotonic() > end for _ in self._steps):
            self._finished = corpus.version
        return self.is_due

    def _all_steps(self) -> Iterator[object]:
        searcher = self._searcher
        for page in self._pages:
            self.terms += [term for term in page if term not in STOP_WORDS]
            yield page
        yield from map(searcher.lexicon.weighed, searcher.lexicon.unready(self.terms))
        if self._layout != searcher.corpus.layout:  # a mere edit leaves the other files' imports as they were
            yield from (searcher.graph.imports(file) for file in searcher.corpus.files if file.alive)
            self._layout = searcher.corpus.layout


class Prefetcher:
    """Repeats `work` in a thread until it returns False, and only while nobody is asking."""

    def __init__(self, work: Callable[[], bool]) -> None:
        self._work = work
        self._lock = threading.Lock()
        self._due: float | None = None
        """When the thread may go on. None while there is no thread."""

    def wake(self) -> None:
        with self._lock:
            if self._due is None:
                threading.Thread(target=self._run, daemon=True).start()
            self._due = time.monotonic() + _QUIET_SECONDS

    def put_off(self) -> None:
        """Python runs one thread at a time, so the work would slow a request even where it holds no lock."""
        with self._lock:
            if self._due is not None:
                self._due = time.monotonic() + _QUIET_SECONDS

    def _run(self) -> None:
        while True:
            with self._lock:
                due = self._due or 0.0
            time.sleep(max(due - time.monotonic(), _BREATH_SECONDS))
            if due == self._due and not self._attempt():
                with self._lock:
                    if due == self._due:
                        self._due = None
                        return

    def _attempt(self) -> bool:
        try:
            return self._work()
        except Exception as error:  # the next question meets it too, and reports or repairs it
            _log.info("warming met %s", describe_fault(error))
            return False
