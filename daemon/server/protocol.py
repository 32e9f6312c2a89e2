"""The daemon's address, and the caller's end of its socket. Hooks import this, so it keeps to the standard library.

One request takes one connection. The caller sends two lines of JSON, a header and a payload. The daemon sends any
number of `{}` (it is still at work) and `{"progress": [done, total]}` lines, then `{"reply": ...}`.
"""

import json
import os
import socket
import stat
import time
from collections.abc import Callable, Iterator

_LARGE_PRIME = 0x7FFFFFFFFFFFCD538EAFB6F00FCB5E03
_CHUNK_BYTES = 1 << 16

HEARTBEAT_SECONDS = 1.0


class NoDaemonError(Exception):
    """No daemon listens, or it went away before it replied."""


class SilentDaemonError(NoDaemonError):
    """The daemon is there, but does not answer."""


def socket_folder() -> str:
    """The folder of this user's sockets: short, for the 103 bytes of a socket's path, and the same in any shell."""
    return f"/tmp/ridgeline-{os.getuid()}"


def socket_path(home: str) -> str:
    """Where the daemon of this state folder listens."""
    number = int.from_bytes(os.fsencode(os.path.realpath(home))) % _LARGE_PRIME  # hashlib is slow to import
    return f"{socket_folder()}/{number:032x}.sock"


def is_private(folder: str) -> bool:
    """Whether only this user can use the folder. Another user may have taken the name first."""
    try:
        status = os.lstat(folder)
    except OSError:
        return False
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077


def encode(message: object) -> bytes:
    """A message as one line of JSON."""
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def exchange(
    home: str,
    header: dict,
    payload: dict,
    *,
    silence: float,
    deadline: float = float("inf"),
    progress: Callable[[int, int], None] | None = None,
) -> dict:
    """Sends one request, and returns the daemon's reply.

    The daemon may be quiet for `silence` seconds at a time, until `deadline` on the monotonic clock.
    """
    if not hasattr(socket, "AF_UNIX") or not is_private(socket_folder()):
        raise NoDaemonError
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(silence)
            connection.connect(socket_path(home))
            connection.sendall(encode(header) + encode(payload))
            for frame in _frames(connection, silence, deadline):
                match frame:
                    case {"reply": dict(reply)}:
                        return reply
                    case {"progress": [int(done), int(total)]} if progress:
                        progress(done, total)
        raise SilentDaemonError
    except (TimeoutError, BlockingIOError) as error:  # the second: its queue of callers is full
        raise SilentDaemonError from error
    except (OSError, ValueError, RecursionError) as error:
        raise NoDaemonError from error


def _frames(connection: socket.socket, silence: float, deadline: float) -> Iterator[object]:
    buffer = bytearray()
    while (seconds_left := deadline - time.monotonic()) > 0:
        connection.settimeout(min(silence, seconds_left))
        if not (received := connection.recv(_CHUNK_BYTES)):
            raise NoDaemonError
        buffer += received
        if b"\n" in received:
            *lines, buffer = buffer.split(b"\n")
            yield from (json.loads(each.decode()) for each in lines)
