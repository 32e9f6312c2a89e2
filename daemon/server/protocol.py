"""The daemon's address, and the caller's end of its socket. Hooks import this, so it keeps to the standard library.

One request takes one connection. The caller sends two lines of JSON, a header and a payload. The daemon sends any
number of `{}` (it is still at work) and `{"progress": [done, total]}` lines, then `{"reply": ...}`.
"""

import _socket  # `socket` builds enums as it loads, which takes a fifth of a hook's time
import os
import stat
import time
from _collections_abc import Callable, Iterator  # loaded already, unlike `collections`

from .quick_json import dumps, loads

_LARGE_PRIME = 0x7FFFFFFFFFFFCD538EAFB6F00FCB5E03
_CHUNK_BYTES = 1 << 16

HEARTBEAT_SECONDS = 1.0


class NoDaemonError(Exception):
    """Nothing listens, or it went away before it replied."""


class SilentDaemonError(NoDaemonError):
    """It is there, but does not answer."""


def socket_folder() -> str:
    """Short, since a socket's path is limited to 103 bytes, and the same whatever the caller's environment."""
    return f"/tmp/ridgeline-{os.getuid()}"


def socket_path(home: str) -> str:
    number = int.from_bytes(os.fsencode(os.path.realpath(home))) % _LARGE_PRIME  # hashlib is slow to import
    return f"{socket_folder()}/{number:032x}.sock"


def is_private(folder: str) -> bool:
    """Another user may have taken the name first."""
    try:
        status = os.lstat(folder)
    except OSError:
        return False
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077


def encode(message: object) -> bytes:
    return dumps(message).encode() + b"\n"


def exchange(
    home: str,
    header: dict,
    payload: dict,
    *,
    silence: float,
    deadline: float = float("inf"),
    progress: Callable[[int, int], None] | None = None,
) -> dict:
    """The daemon's reply. It may be quiet for `silence` seconds at a time, until `deadline` on the monotonic clock."""
    if not hasattr(_socket, "AF_UNIX") or not is_private(socket_folder()):
        raise NoDaemonError
    line = None
    try:
        line = _socket.socket(_socket.AF_UNIX)
        line.settimeout(silence)
        line.connect(socket_path(home))
        line.sendall(encode(header) + encode(payload))
        for frame in _frames(line, silence, deadline):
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
    finally:
        if line:
            line.close()


def _frames(line: _socket.socket, silence: float, deadline: float) -> Iterator[object]:
    held = bytearray()
    while (left := deadline - time.monotonic()) > 0:
        line.settimeout(min(silence, left))
        if not (received := line.recv(_CHUNK_BYTES)):
            raise NoDaemonError
        held += received
        if b"\n" in received:
            *whole, held = held.split(b"\n")
            yield from (loads(each.decode()) for each in whole)
