"""Work beside a request: what a hook causes but must not wait for, and what a second core can do meanwhile."""

import logging
import os
import pickle
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

_Result = TypeVar("_Result")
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


def in_a_fork(task: Callable[[], _Result], meanwhile: Callable[[], object]) -> _Result:
    """Runs `task` in a copy of this process, which must have one thread and no open database. Raises if it fails."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.close(reading)
            with open(writing, "wb") as pipe:
                pickle.dump(task(), pipe)
        finally:
            os._exit(0)  # all else is the parent's to close
    try:
        os.close(writing)
        with open(reading, "rb") as pipe:
            meanwhile()
            return pickle.load(pipe)
    finally:
        os.waitpid(child, 0)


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
