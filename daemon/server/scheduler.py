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

import psutil

from ...layers.memory.records import next_night
from ...layers.night.log import NightLog, log_failure, read_log, update_log
from ...layers.upkeep.vitals import SAMPLE_SECONDS
from ...vaults.errors import RidgelineError, describe_fault
from ...vaults.journal.location import find_folder
from ...vaults.journal.store import Journal
from ...vaults.limits import IDLE_PROJECT_SECONDS, MAX_DAEMON_BYTES
from ..context import RequestContext
from ..health import machine_condition, set_pace
from ..service import Service

_IDLE_WORKER_SECONDS = 10.0
_PARSER_BYTES = 60_000_000
"""Room under the cap for the one parser process that stays."""
_SENTINEL_LEAD_SECONDS = 300
_RETRY_SECONDS = 3600
_log = logging.getLogger("ridgeline")


class Scheduler:
    """Takes the pulse, frees what is idle, and starts the nights that are due."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._nights = NightScheduler(service)
        self._last_fault = ""

    def run(self, stopping: threading.Event) -> None:
        """Does the chores every few seconds, until `stopping` is set."""
        while not stopping.wait(SAMPLE_SECONDS):
            for chore in (lambda: set_pace(self._service.pool), self._free_idle_resources, self._nights.tick):
                self._run_logging_faults(chore)

    def _free_idle_resources(self) -> None:
        if self._service.unload_idle(IDLE_PROJECT_SECONDS):
            gc.collect()
        workers = self._service.pool.workers
        if workers.idle_seconds() > _IDLE_WORKER_SECONDS:
            workers.rest(keep=1 if self._service.loaded() else 0)  # one stays, so that a save is indexed at once
        _give_back_free_memory()
        keep_memory_within(self._service, MAX_DAEMON_BYTES - _PARSER_BYTES)

    def _run_logging_faults(self, chore: Callable[[], None]) -> None:
        try:
            chore()
        except Exception as error:
            if (fault := describe_fault(error)) != self._last_fault:
                _log.info("the scheduler met %s", fault)
            self._last_fault = fault


def keep_memory_within(service: Service, limit: int) -> None:
    """Unloads projects' indexes, the least recently asked first, until this process holds `limit` bytes or fewer.

    The latest is only trimmed: if it is too large by itself, it would else be loaded again for every question.
    """
    projects = service.projects_by_use()
    for project in projects:
        if psutil.Process().memory_info().rss <= limit:
            return
        if project is projects[-1]:
            project.trim()
        elif project.unload():
            gc.collect()
            _give_back_free_memory()


def _give_back_free_memory() -> None:
    """Has glibc return freed memory. Each edit replaces large arrays with larger ones, which leaves holes."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(ctypes.c_size_t(0))


class NightScheduler:
    """Runs each repository's night at 05:00, and the sentinel shortly before."""

    def __init__(self, service: Service, clock: Callable[[], float] = time.time) -> None:
        self._service = service
        self._clock = clock
        self._minute = -1
        self._sentinel_night = 0.0
        """The night that the sentinel last ran ahead of."""
        self._last_attempt: dict[Path, float] = {}
        self._thread: threading.Thread | None = None

    def tick(self) -> None:
        """Once a minute, starts `run_due` in a thread. That may die with the daemon: a night is atomic."""
        minute = int(self._clock() // 60)
        if minute != self._minute and not (self._thread and self._thread.is_alive()):
            self._minute = minute
            self._thread = threading.Thread(target=self.run_due, name="night", daemon=True)
            self._thread.start()

    def run_due(self) -> list[Path]:
        """Runs the nights that are due, and returns their projects. Outside NOMINAL, none runs."""
        if hasattr(time, "tzset"):  # a laptop changes zones
            time.tzset()
        now, ran = self._clock(), []
        coming_night = next_night(now)
        sentinel_due = coming_night - now <= _SENTINEL_LEAD_SECONDS and self._sentinel_night != coming_night
        if sentinel_due:
            self._sentinel_night = coming_night
        for folder, log in self._night_logs():
            due = log.is_due(now) and not self._awaits_retry(folder, now)
            if not (due or sentinel_due) or machine_condition(self._service.pool).mode != "NOMINAL":
                continue
            try:
                root = self._root_of(folder, log)
                if root and self._run(folder, root, now if due else None):
                    ran.append(root)
            except Exception as error:  # one repository must not cost the others their night
                _log.info("the night met %s", describe_fault(error))
        return ran

    def _night_logs(self) -> Iterator[tuple[Path, NightLog]]:
        for root in self._service.loaded():  # one that has only handoffs has not made itself known
            with suppress(RidgelineError, OSError):
                update_log(Journal(self._service.pool.home, root, self._clock))
        for folder in sorted(self._service.pool.home.glob("journals/*")):
            if log := read_log(folder):
                yield folder, log

    def _awaits_retry(self, folder: Path, now: float) -> bool:
        """After a night that did not run, the next try is in an hour, or at 05:00."""
        tried = self._last_attempt.get(folder)
        return tried is not None and tried <= now < min(tried + _RETRY_SECONDS, next_night(tried))

    def _root_of(self, folder: Path, log: NightLog) -> Path | None:
        """A folder that uses this journal. None while all are gone, or are other repositories now."""
        home = self._service.pool.home
        return next((root for root in log.folders if os.path.isdir(root) and find_folder(home, root) == folder), None)

    def _run(self, folder: Path, root: Path, due_at: float | None) -> bool:
        """Runs the night, or without `due_at` only the sentinel. Says whether a night ran."""
        from ..actions.night import check_sentinel  # it loads numpy

        with self._service.using(root) as project:
            if due_at is None:
                check_sentinel(RequestContext(project, self._service.pool, None))
                return False
            self._last_attempt[folder] = due_at
            started = project.journal.clock()
            error = self._service.call("night", {"root": str(root)}).error
            if error:
                log_failure(project.journal, error, started)
            return not error
