"""How every client reaches the service: through the daemon where it can, else in this process."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..daemon.outcome import Outcome
from ..daemon.server.protocol import NoDaemonError, SilentDaemonError, exchange, is_private, socket_folder, socket_path
from ..vaults.errors import RefusedError
from ..vaults.home import absolute, build, is_set, settings_folder, state_folder

if TYPE_CHECKING:
    from ..daemon.service import Service

_SILENCE_SECONDS = 5.0
_AVOID_SECONDS = 60.0
_TRIES = 3
_HOME_VARIABLES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME")


class ServiceClient:
    """Sends requests to the service, and starts the daemon if need be. Threads may share it."""

    def __init__(self, *, daemon: bool, once: bool = False) -> None:
        """`once` says that the process is ours and ends after one request, so that it may fork."""
        self._may_fork = once and sys.platform == "linux"  # the system libraries of macOS do not bear it
        declined = is_set("RIDGELINE_NO_DAEMON") or is_set("RIDGELINE_DEBUG")
        self._use_daemon = daemon and not declined and sys.platform != "win32"
        self._home = state_folder()
        self._services: dict[str, Service] = {}

    def call(
        self, channel: str, payload: dict[str, Any], progress: Callable[[int, int], None] | None = None
    ) -> Outcome:
        """Has one request answered: by the daemon or, failing that, by a service in this process."""
        if self._use_daemon and (outcome := self._through_daemon(channel, payload, progress)):
            return outcome
        if self._home not in self._services:
            from ..daemon.service import Service

            service = self._services.setdefault(self._home, Service())
            if self._may_fork and channel == "query":
                service.load_while_sweeping(Path(payload["root"]))
                payload = {**payload, "sweep": False}
        return self._services[self._home].call(channel, payload, progress)

    def close(self) -> None:
        """Closes the service in this process, if one was needed."""
        while self._services:
            self._services.popitem()[1].close()

    def _through_daemon(
        self, channel: str, payload: dict[str, Any], progress: Callable[[int, int], None] | None
    ) -> Outcome | None:
        header = {"channel": channel, "build": build(), "settings": settings_folder()}
        for tries_left in reversed(range(_TRIES)):
            if _failed_lately(self._home):
                return None
            try:
                reply = exchange(self._home, header, payload, silence=_SILENCE_SECONDS, progress=progress)
            except SilentDaemonError:
                _mark_failed(self._home)
                return None
            except NoDaemonError:
                reply = {}
            if "output" in reply:
                return Outcome(reply["output"], reply["code"], reply["error"], tuple(reply["notices"]))
            if reply.get("foreign") or not tries_left:
                return None
            if not self._launch(replacing=bool(reply.get("outdated"))):
                return None
        return None

    def _launch(self, *, replacing: bool) -> bool:
        from ..daemon.server.launch import start
        from ..vaults.switches import halt_reason

        home = Path(self._home)
        if halt_reason(home) is not None:
            return False
        try:
            start(home, replacing=replacing)
        except (RefusedError, OSError):
            _mark_failed(self._home)
            return False
        return True


def agent_homes() -> dict[str, Any]:
    """The request fields that say where this user's agents keep their files."""
    moved = {name: absolute(os.environ[name]) for name in _HOME_VARIABLES if os.environ.get(name)}
    return {"user_home": os.path.expanduser("~"), "environment": moved}


def give_daemon_another_chance(home: str) -> None:
    """Forgets that the daemon failed, so that the next command tries it again."""
    with suppress(OSError):
        os.unlink(_failure_mark(home))


def _mark_failed(home: str) -> None:
    """Notes that the daemon hangs or cannot start. For a minute, commands do not wait for it."""
    if is_private(socket_folder()):
        with suppress(OSError), open(_failure_mark(home), "w"):
            pass


def _failed_lately(home: str) -> bool:
    try:
        return abs(time.time() - os.stat(_failure_mark(home)).st_mtime) < _AVOID_SECONDS
    except OSError:
        return False


def _failure_mark(home: str) -> str:
    return f"{socket_path(home)}.failed"
