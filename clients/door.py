"""How every front door reaches the service."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..daemon.outcome import Outcome

if TYPE_CHECKING:
    from ..daemon.service import Service


class Door:
    def __init__(self, *, daemon: bool) -> None:
        self._service: Service | None = None

    def call(
        self, channel: str, payload: dict[str, Any], progress: Callable[[int, int], None] | None = None
    ) -> Outcome:
        if self._service is None:
            from ..daemon.service import Service

            self._service = Service()
        return self._service.call(channel, payload, progress)

    def close(self) -> None:
        if self._service:
            self._service.close()
        self._service = None
