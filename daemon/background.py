"""Work that a hook causes but must not wait for."""

import logging
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

_log = logging.getLogger("ridgeline")


class BackgroundJobs:
    """One project's, done in order. Closing waits for them."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1, "background")

    def run(self, job: Callable[..., object], *arguments: Any) -> None:
        self._pool.submit(_logging_faults, job, *arguments)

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
    """Its kind and place. The message is left out, since it may quote what a user stored."""
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    return f"{type(error).__name__} at {' > '.join(f'{Path(f.filename).name}:{f.lineno}' for f in frames)}"
