"""What the daemon does by itself, every few seconds."""

import ctypes
import gc
import logging
import threading
from collections.abc import Callable

from ...layers.vitals import SAMPLE_SECONDS
from ...vaults.limits import IDLE_PROJECT_SECONDS
from ..condition import set_pace
from ..faults import describe_fault
from ..service import Service
from .nights import Nights

_IDLE_WORKER_SECONDS = 10.0
_log = logging.getLogger("ridgeline")


class Clock:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._nights = Nights(service)
        self._last_fault = ""

    def run(self, stopping: threading.Event) -> None:
        while not stopping.wait(SAMPLE_SECONDS):
            for chore in (lambda: set_pace(self._service.shelf), self._let_go, self._nights.tick):
                self._safely(chore)

    def _let_go(self) -> None:
        if self._service.unload_idle(IDLE_PROJECT_SECONDS):
            gc.collect()
        workers = self._service.shelf.workers
        if workers.idle_seconds() > _IDLE_WORKER_SECONDS:
            workers.rest(keep=1 if self._service.loaded() else 0)  # one stays, so that a save is indexed at once
        _give_back_free_memory()

    def _safely(self, chore: Callable[[], None]) -> None:
        try:
            chore()
        except Exception as error:
            if (fault := describe_fault(error)) != self._last_fault:
                _log.info("the clock met %s", fault)
            self._last_fault = fault


def _give_back_free_memory() -> None:
    """Each edit replaces large arrays with slightly larger ones, and glibc would keep the holes. Others lack this."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(ctypes.c_size_t(0))
