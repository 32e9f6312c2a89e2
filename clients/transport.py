"""How every front door reaches the service: through the daemon where it can, else in this process."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..daemon.outcome import Outcome
from ..daemon.server.protocol import NoDaemonError, SilentDaemonError, exchange, is_private, socket_folder, socket_path
from ..vaults.errors import RefusedError
from ..vaults.home import settings_folder, state_folder
from ..vaults.version import build

if TYPE_CHECKING:
    from ..daemon.service import Service

_SILENCE_SECONDS = 5.0
_SHUNNED_SECONDS = 60.0
_TRIES = 3


class ServiceClient:
    """May be shared by threads."""

    def __init__(self, *, daemon: bool) -> None:
        declined = any(
            os.environ.get(name, "0") not in ("", "0") for name in ("RIDGELINE_NO_DAEMON", "RIDGELINE_DEBUG")
        )
        self._daemon = daemon and not declined and sys.platform != "win32"
        self._home = state_folder()
        self._services: dict[str, Service] = {}

    def call(
        self, channel: str, payload: dict[str, Any], progress: Callable[[int, int], None] | None = None
    ) -> Outcome:
        if self._daemon and (outcome := self._through_daemon(channel, payload, progress)):
            return outcome
        if self._home not in self._services:
            from ..daemon.service import Service

            self._services.setdefault(self._home, Service())
        return self._services[self._home].call(channel, payload, progress)

    def close(self) -> None:
        while self._services:
            self._services.popitem()[1].close()

    def _through_daemon(
        self, channel: str, payload: dict[str, Any], progress: Callable[[int, int], None] | None
    ) -> Outcome | None:
        header = {"channel": channel, "build": build(), "settings": settings_folder()}
        for tries_left in reversed(range(_TRIES)):
            if _is_shunned(self._home):
                return None
            try:
                reply = exchange(self._home, header, payload, silence=_SILENCE_SECONDS, progress=progress)
            except SilentDaemonError:
                _shun(self._home)
                return None
            except NoDaemonError:
                reply = {}
            if "output" in reply:
                return Outcome(reply["output"], reply["code"], reply["error"], tuple(reply["notices"]))
            if reply.get("foreign") or not tries_left or not self._launch(replacing=bool(reply.get("outdated"))):
                return None
        return None

    def _launch(self, *, replacing: bool) -> bool:
        from pathlib import Path

        from ..daemon.server.launch import start
        from ..vaults.switches import halt_reason

        home = Path(self._home)
        if halt_reason(home) is not None:
            return False
        try:
            start(home, replacing=replacing)
        except (RefusedError, OSError):
            _shun(self._home)
            return False
        return True


def give_daemon_another_chance(home: str) -> None:
    with suppress(OSError):
        os.unlink(_shun_mark(home))


def _shun(home: str) -> None:
    """For a minute, commands do not wait for a daemon that hangs or cannot start."""
    if is_private(socket_folder()):
        with suppress(OSError), open(_shun_mark(home), "w"):
            pass


def _is_shunned(home: str) -> bool:
    try:
        return abs(time.time() - os.stat(_shun_mark(home)).st_mtime) < _SHUNNED_SECONDS
    except OSError:
        return False


def _shun_mark(home: str) -> str:
    return f"{socket_path(home)}.failed"
