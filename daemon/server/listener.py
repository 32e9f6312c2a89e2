"""The daemon's end of the socket. Each caller has a thread, so a bad or slow one holds up nobody else."""

import io
import json
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ...vaults.home import settings_folder
from ...vaults.version import build
from ..channels.table import CHANNELS
from ..outcome import Outcome
from ..service import Service
from .protocol import encode

MOST_CALLERS = 256
_HEADER_BYTES = 10_000
_JSON_BYTES_PER_CHARACTER = 12
_CALLER_SECONDS = 10.0
"""How long a caller may leave its request unfinished, or the reply unread."""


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
    """Accepts connections and passes their requests to the service.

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
