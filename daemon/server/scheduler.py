"""What the daemon does by itself, every few seconds."""

import ctypes
import gc
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from ...layers.memory.days import next_night
from ...layers.night.log import NightLog, log_failure, read_log, update_log
from ...layers.vitals import SAMPLE_SECONDS
from ...vaults.errors import RidgelineError
from ...vaults.journal.location import find_folder
from ...vaults.journal.store import Journal
from ...vaults.limits import IDLE_PROJECT_SECONDS
from ..background import describe_fault
from ..context import RequestContext
from ..mode import machine_condition, set_pace
from ..service import Service

_IDLE_WORKER_SECONDS = 10.0

SENTINEL_LEAD_SECONDS = 300
RETRY_SECONDS = 3600
_log = logging.getLogger("ridgeline")


class Scheduler:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._nights = NightScheduler(service)
        self._last_fault = ""

    def run(self, stopping: threading.Event) -> None:
        while not stopping.wait(SAMPLE_SECONDS):
            for chore in (lambda: set_pace(self._service.pool), self._let_go, self._nights.tick):
                self._safely(chore)

    def _let_go(self) -> None:
        if self._service.unload_idle(IDLE_PROJECT_SECONDS):
            gc.collect()
        workers = self._service.pool.workers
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


class NightScheduler:
    def __init__(self, service: Service, clock: Callable[[], float] = time.time) -> None:
        self._service = service
        self._clock = clock
        self._minute = -1
        self._guarded = 0.0
        """The night that the sentinel last ran ahead of."""
        self._tried: dict[Path, float] = {}
        self._running: threading.Thread | None = None

    def tick(self) -> None:
        """Looks once a minute. The work goes on in a thread, which may die with the daemon: a night is atomic."""
        minute = int(self._clock() // 60)
        if minute != self._minute and not (self._running and self._running.is_alive()):
            self._minute = minute
            self._running = threading.Thread(target=self.run_due, name="night", daemon=True)
            self._running.start()

    def run_due(self) -> list[Path]:
        """The projects whose night ran. A halted or lean daemon does nothing, and `status` then says overdue."""
        if hasattr(time, "tzset"):  # a laptop changes zones
            time.tzset()
        now, ran = self._clock(), []
        coming = next_night(now)
        guarding = coming - now <= SENTINEL_LEAD_SECONDS and self._guarded != coming
        self._guarded = coming if guarding else self._guarded
        for folder, log in self._known():
            due = log.is_due(now) and not self._is_resting(folder, now)
            if not (due or guarding) or machine_condition(self._service.pool).mode != "NOMINAL":
                continue
            try:
                if (root := self._root_of(folder, log)) and self._run(folder, root, now if due else None):
                    ran.append(root)
            except Exception as error:  # one repository must not cost the others their night
                _log.info("the night met %s", describe_fault(error))
        return ran

    def _known(self) -> Iterator[tuple[Path, NightLog]]:
        for root in self._service.loaded():  # one that has only handoffs has not made itself known
            with suppress(RidgelineError, OSError):
                update_log(Journal(self._service.pool.home, root, self._clock), root)
        for folder in sorted(self._service.pool.home.glob("journals/*")):
            if log := read_log(folder):
                yield folder, log

    def _is_resting(self, folder: Path, now: float) -> bool:
        """After a night that did not run, the next try is in an hour, or at 05:00."""
        tried = self._tried.get(folder)
        return tried is not None and tried <= now < min(tried + RETRY_SECONDS, next_night(tried))

    def _root_of(self, folder: Path, log: NightLog) -> Path | None:
        """None while every folder that used this journal is gone, or is another repository now."""
        home = self._service.pool.home
        return next((root for root in log.folders if os.path.isdir(root) and find_folder(home, root) == folder), None)

    def _run(self, folder: Path, root: Path, due_at: float | None) -> bool:
        from ..night import check_sentinel  # it loads numpy

        with self._service.using(root) as project:
            if due_at is None:
                check_sentinel(RequestContext(project, self._service.pool, None))
                return False
            self._tried[folder] = due_at
            started = project.journal.clock()
            error = self._service.call("night", {"root": str(root)}).error
            if error:
                log_failure(project.journal, root, error, started)
            return not error
