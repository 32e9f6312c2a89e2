"""The life of the daemon's process: one lock, one socket, a scheduler, and one ordered shutdown."""

import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

import psutil

from ...vaults.errors import RefusedError
from ...vaults.roots import file_stamp
from ...vaults.state import locked, state_home, write_atomically
from ...vaults.version import VERSION, build
from ..mode import machine_condition, set_pace
from ..service import Service
from .launch import LOCK_NAME, LOG_NAME, RECORD_NAME, prepare_folders
from .listener import MOST_CALLERS, Server
from .protocol import HEARTBEAT_SECONDS, socket_path
from .scheduler import Scheduler

_PREDECESSOR_SECONDS = 4.0
_FINISH_SECONDS = 2.0
_LOG_BYTES = 500_000
_log = logging.getLogger("ridgeline")


def run_daemon(ready: Callable[[], None]) -> None:
    """Serves until it is asked to stop, or its state folder, socket or install goes."""
    home = state_home()
    folder = prepare_folders(home)
    with locked(folder / LOCK_NAME, _PREDECESSOR_SECONDS) as acquired:
        if not acquired:
            raise RefusedError(f"a daemon already runs for {home}; `ridgeline daemon stop` ends it")
        os.chdir("/")
        _start_log(folder / LOG_NAME)
        write_atomically(folder / RECORD_NAME, b"%d\n" % os.getpid())
        with closing(Service(resident=True)) as service:
            _serve(service, folder / LOCK_NAME, ready)


def _serve(service: Service, lock: Path, ready: Callable[[], None]) -> None:
    stopping, began = threading.Event(), time.monotonic()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        # The handler may interrupt a wait on the same event, so another thread sets it.
        signal.signal(number, lambda *_: threading.Thread(target=stopping.set).start())
    server = Server(service, lambda: {**_describe(service, began), "build": server.build}, stopping)
    scheduler = Scheduler(service)
    set_pace(service.pool)  # G4, before any work is taken
    address = Path(socket_path(str(service.pool.home)))
    with _listening(address) as listener:
        first_inodes = _inodes(lock, address)
        threading.Thread(target=server.accept_from, args=(listener,), daemon=True).start()
        threading.Thread(target=scheduler.run, args=(stopping,), daemon=True).start()
        _log.info("started %s as process %d", VERSION, os.getpid())
        ready()
        while not stopping.wait(HEARTBEAT_SECONDS):
            server.beat()
            was_replaced = _inodes(lock, address) != first_inodes or build() != server.build
            # Without a state folder that can be written, commands do better by themselves: they borrow the index.
            if was_replaced or not os.access(lock.parent, os.W_OK):
                stopping.set()
    server.finish(_FINISH_SECONDS)
    _log.info("stopped")


@contextmanager
def _listening(address: Path) -> Iterator[socket.socket]:
    """Listens on the socket. We hold the lock, so any that is there already was left by a former daemon."""
    address.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
        address.chmod(0o600)
        listener.listen(MOST_CALLERS)
        ours = file_stamp(address)
        try:
            yield listener
        finally:
            if file_stamp(address) == ours:
                address.unlink(missing_ok=True)
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)


def _inodes(*files: Path) -> list[int | None]:
    return [stamp[-1] if stamp else None for stamp in map(file_stamp, files)]


def _describe(service: Service, began: float) -> dict[str, Any]:
    return {
        "pid": os.getpid(),
        "version": VERSION,
        "uptime_seconds": round(time.monotonic() - began),
        "memory_bytes": psutil.Process().memory_info().rss,
        "projects": [str(root) for root in service.loaded()],
        **machine_condition(service.pool).model_dump(),
    }


def _start_log(file: Path) -> None:
    """Opens the log. It tells of starts, stops and faults, and never holds what a user asked or stored."""
    handler = RotatingFileHandler(file, maxBytes=_LOG_BYTES, backupCount=1, encoding="utf-8")
    for each in (handler, logging.StreamHandler(sys.stderr)):
        each.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        _log.addHandler(each)
    _log.setLevel(logging.INFO)
