"""Work that a hook causes but must not wait for."""

import logging
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

_log = logging.getLogger("ridgeline")


class BackgroundJobs:
    """Runs one project's background jobs, in order, in one thread."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1, "background")

    def run(self, job: Callable[..., object], *arguments: Any) -> Future[None]:
        """Queues a job. If it fails, that is logged."""
        return self._pool.submit(_logging_faults, job, *arguments)

    def finish(self) -> None:
        """Waits for the jobs that were handed in so far."""
        finishing, self._pool = self._pool, ThreadPoolExecutor(1, "background")
        finishing.shutdown()


def _logging_faults(job: Callable[..., object], *arguments: Any) -> None:
    try:
        job(*arguments)
    except Exception as error:
        _log.info("%s met %s", job.__name__, describe_fault(error))


def describe_fault(error: BaseException) -> str:
    """An exception's type and place, for the log. Its message is left out, since it may quote what a user stored."""
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"{type(error).__name__} at {places}"
