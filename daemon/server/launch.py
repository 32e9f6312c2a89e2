"""Starts and stops the daemon, from the caller's own install."""

import os
import select
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...vaults.errors import RefusedError
from ...vaults.home import build
from ...vaults.state import locked, private_folder
from .protocol import NoDaemonError, exchange, is_private, socket_folder

LOCK_NAME, LOG_NAME, RECORD_NAME = "daemon.lock", "daemon.log", "pid"

LEAN_ENVIRONMENT = {
    # Each thread would otherwise hold memory of its own.
    "MALLOC_ARENA_MAX": "2",
    "OPENBLAS_NUM_THREADS": "1",
    # glibc would give a query's arrays back to the system, and the next query would fault their pages in again.
    "MALLOC_MMAP_THRESHOLD_": str(8 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(16 << 20),
}
_START_SECONDS = 20.0
_STOP_SECONDS = 5.0
_ANSWER_SECONDS = 3.0


def prepare_folders(home: Path) -> Path:
    """Makes the daemon's folder in the state folder, and its socket's folder. Returns the first."""
    if sys.platform == "win32":
        raise RefusedError("there is no daemon on Windows; every command works without one")
    try:
        with suppress(FileExistsError):
            os.mkdir(socket_folder(), 0o700)
        if not is_private(socket_folder()):
            raise RefusedError(f"{socket_folder()} is not a private folder of yours; remove it")
        return private_folder(home, "daemon")
    except OSError as error:
        raise RefusedError(f"the daemon cannot keep its files ({error}); see RIDGELINE_HOME") from error


def describe(home: Path, control: str = "status") -> dict[str, Any] | None:
    """What the daemon says of itself, or None if none answers."""
    try:
        return exchange(str(home), {"control": control}, {}, silence=_ANSWER_SECONDS)
    except NoDaemonError:
        return None


def start(home: Path, *, replacing: bool = False) -> None:
    """Starts a daemon and waits until it listens. Callers that come together take turns; only the first starts one.

    With `replacing`, a daemon that hangs, or that an older install started, is stopped first.
    """
    with locked(prepare_folders(home) / "start.lock", _START_SECONDS):
        running = describe(home)
        if running and not (replacing and running["build"] < build()):
            return
        if replacing:
            stop(home)
        environment = {**LEAN_ENVIRONMENT, **os.environ}
        if environment.get("RIDGELINE_HOME"):
            environment["RIDGELINE_HOME"] = str(home)
        command = [sys.executable, "-P", "-m", str(__package__)]
        null = subprocess.DEVNULL
        try:
            with subprocess.Popen(
                command,
                stdin=null,
                stdout=subprocess.PIPE,
                stderr=null,
                cwd="/",
                env=environment,
                start_new_session=True,
            ) as child:
                assert child.stdout
                has_output = select.select([child.stdout], [], [], _START_SECONDS)[0]
                first_line = "it took too long"
                if has_output:
                    first_line = child.stdout.readline().decode("utf-8", "replace").strip()
        except OSError as error:
            first_line = str(error)
        if first_line != "ready":
            raise RefusedError(f"the daemon did not start: {first_line or '`ridgeline daemon run` shows why'}")


def stop(home: Path) -> bool:
    """Stops the daemon, and says whether there was one. One that does not answer is killed."""
    import psutil

    process = recorded_process(home)
    asked = describe(home, "stop") is not None
    if process:
        with suppress(psutil.NoSuchProcess):
            if not asked:
                process.terminate()
            if not _wait_for_exit(process):
                process.kill()
                _wait_for_exit(process)
    return asked or process is not None


def recorded_process(home: Path) -> Any:
    """The daemon as a `psutil.Process`, or None. A later process with the same id does not have its lock open.

    The start time would not tell them apart: it moves when the clock is set.
    """
    import psutil

    with suppress(OSError, ValueError, OverflowError, psutil.Error):
        process = psutil.Process(int((home / "daemon" / RECORD_NAME).read_bytes()))
        lock = os.path.realpath(home / "daemon" / LOCK_NAME)
        if process.pid != os.getpid() and any(file.path == lock for file in process.open_files()):
            return process
    return None


def _wait_for_exit(process: Any) -> bool:
    end = time.monotonic() + _STOP_SECONDS
    while process.is_running() and process.status() != "zombie":
        if time.monotonic() > end:
            return False
        time.sleep(0.01)
    return True
