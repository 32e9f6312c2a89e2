"""The daemon's process: one lock, one socket, a scheduler, and one ordered shutdown.

Older code never answers for newer: a caller from a later install is told to replace this daemon.
"""

import io
import json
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
from ...vaults.home import VERSION, build, settings_folder
from ...vaults.roots import file_stamp
from ...vaults.state import locked, state_home, write_atomically
from ..actions.table import CHANNELS
from ..health import machine_condition, set_pace
from ..outcome import Outcome
from ..service import Service
from .launch import LOCK_NAME, LOG_NAME, RECORD_NAME, prepare_folders
from .protocol import HEARTBEAT_SECONDS, encode, socket_path
from .scheduler import Scheduler

MOST_CALLERS = 256
_HEADER_BYTES = 10_000
_JSON_BYTES_PER_CHARACTER = 12
_CALLER_SECONDS = 10.0
"""How long a caller may leave its request unfinished, or the reply unread."""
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
        "projects": list(map(str, sorted(service.pool.at_work().intersection(service.loaded())))),
        **machine_condition(service.pool).model_dump(),
    }


def _start_log(file: Path) -> None:
    """Opens the log. It tells of starts, stops and faults, and never holds what a user asked or stored."""
    handler = RotatingFileHandler(file, maxBytes=_LOG_BYTES, backupCount=1, encoding="utf-8")
    for each in (handler, logging.StreamHandler(sys.stderr)):
        each.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        _log.addHandler(each)
    _log.setLevel(logging.INFO)


class _Caller:
    """One connection from a client."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.waiting = False
        self._sending = threading.Lock()

    def send(self, frame: dict[str, Any]) -> None:
        """Sends a frame, and waits for room if need be."""
        with self._sending, suppress(OSError):  # it left; work that it started is finished all the same
            self.connection.sendall(encode(frame))

    def has_left(self) -> bool:
        """Whether the client has closed its end."""
        try:
            self.connection.send(b"")
        except OSError as error:
            return isinstance(error, ConnectionError)
        return False

    def send_if_free(self, frame: dict[str, Any]) -> None:
        """Sends only if that cannot block."""
        if self.waiting and self._sending.acquire(blocking=False):
            try:
                self.connection.send(encode(frame))
            except OSError:
                self.waiting = False
            finally:
                self._sending.release()


class Server:
    """Passes requests to the service. Each caller has a thread, so a bad or slow one holds up nobody else.

    `describe` gives what `daemon status` shows. `stopping` is set when a caller asks the daemon to go.
    """

    def __init__(self, service: Service, describe: Callable[[], dict[str, Any]], stopping: threading.Event) -> None:
        self._service = service
        self._describe = describe
        self._stopping = stopping
        self._callers: set[_Caller] = set()
        self.build = build()

    def accept_from(self, listener: socket.socket) -> None:
        """Gives each new connection a thread, until the daemon stops."""
        while not self._stopping.is_set():
            try:
                connection, _ = listener.accept()
            except OSError:  # out of descriptors, or closed for the shutdown
                self._stopping.wait(0.05)
                continue
            if len(self._callers) >= MOST_CALLERS:
                self._disconnect_idle()
            caller = _Caller(connection)
            self._callers.add(caller)
            try:
                threading.Thread(target=self._serve_caller, args=(caller,), daemon=True).start()
            except RuntimeError:  # out of threads: this caller does its own work, and the next may be served
                self._callers.discard(caller)
                connection.close()

    def beat(self) -> None:
        """Sends a heartbeat, so that waiting callers can tell a long job from a hung daemon."""
        for caller in list(self._callers):
            caller.send_if_free({})

    def finish(self, seconds: float) -> None:
        """Waits up to `seconds` for the requests under way."""
        end = time.monotonic() + seconds
        self._disconnect_idle()
        while self._callers and time.monotonic() < end:
            time.sleep(0.01)

    def _disconnect_idle(self) -> None:
        """Ends the wait for requests that were never finished. One that has arrived is still read and answered."""
        for caller in list(self._callers):
            with suppress(OSError):
                caller.connection.shutdown(socket.SHUT_RD)

    def _serve_caller(self, caller: _Caller) -> None:
        try:
            with caller.connection, caller.connection.makefile("rb") as incoming:
                caller.connection.settimeout(_CALLER_SECONDS)
                try:
                    header = _read_object(incoming, _HEADER_BYTES)
                    channel = CHANNELS.get(str(header.get("channel")))
                    limit = channel.max_bytes * _JSON_BYTES_PER_CHARACTER if channel else _HEADER_BYTES
                    payload = _read_object(incoming, limit)
                except ValueError as error:
                    caller.send({"reply": Outcome(code=2, error=f"the daemon was sent {error}")._asdict()})
                    return
                except (OSError, EOFError):
                    return
                caller.connection.setblocking(False)
                if caller.has_left():  # it gave up on us and did the work itself, so this would be done twice
                    return
                caller.waiting = True
                reply = self._reply(header, payload, lambda *counts: caller.send_if_free({"progress": counts}))
                caller.waiting = False
                caller.connection.settimeout(_CALLER_SECONDS)
                caller.send({"reply": reply})
        finally:
            self._callers.discard(caller)

    def _reply(
        self, header: dict[str, Any], payload: dict[str, Any], progress: Callable[[int, int], None]
    ) -> dict[str, Any]:
        if control := header.get("control"):
            if control == "stop":
                self._stopping.set()
            return self._describe()
        caller_build = header.get("build")
        if (
            isinstance(caller_build, list)
            and all(isinstance(part, int) for part in caller_build)
            and caller_build > self.build
        ):
            return {"outdated": True}
        if header.get("settings", settings_folder()) != settings_folder():
            return {"foreign": True}  # the caller's own tiers are in a file that we do not read
        if self._has_lost_install():
            return self._give_way()
        outcome = self._service.call(str(header.get("channel")), payload, progress)
        if outcome.error and self._has_lost_install():
            return self._give_way()
        return outcome._asdict()

    def _has_lost_install(self) -> bool:
        """Whether the code that this daemon loads as it goes has been removed or replaced, even in part."""
        return build() != self.build or self._service.lacks_a_module

    def _give_way(self) -> dict[str, Any]:
        """Stops the daemon, and has the caller start one from its own install."""
        self._stopping.set()
        return {"outdated": True}


def _read_object(incoming: io.BufferedIOBase, limit: int) -> dict[str, Any]:
    line = incoming.readline(limit + 1)
    if len(line) > limit:
        raise ValueError(f"a request of over {limit:,} bytes; send less")
    if not line.endswith(b"\n"):
        raise EOFError
    try:
        found = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise ValueError("a line that is not JSON") from error
    if not isinstance(found, dict):
        raise ValueError("JSON that is not an object")
    return found
