"""The system's file events. This is the only module that knows watchfiles.

It uses a private class, because `watchfiles.watch` can only block and a query must not. For that reason
pyproject.toml gives watchfiles an upper bound.
"""

import os

from watchfiles._rust_notify import RustNotify


class LostTrackError(Exception):
    """Events may be missing."""


class EventQueue:
    """Collects the paths that change in some folders. Raises OSError if the system will not watch them."""

    def __init__(self, folders: list[str], *, recursive: bool) -> None:
        try:
            self._notify = RustNotify(
                folders,
                debug=False,
                force_polling=False,
                poll_delay_ms=0,
                recursive=recursive,
                ignore_permission_denied=False,  # True would hide every error, the watch limit among them
            )
        except (RuntimeError, UnicodeError) as error:
            raise OSError(str(error)) from error

    def take(self, wait_ms: int) -> set[str]:
        """The absolute paths that changed since the last call. An event that arrives meanwhile can be dropped."""
        try:
            events = self._notify.watch(debounce_ms=0, step_ms=wait_ms, timeout_ms=1, stop_event=None)
        except (OSError, RuntimeError) as error:
            raise LostTrackError from error
        if isinstance(events, str):  # the word "timeout"
            return set()
        return {path for _, path in events}

    def close(self) -> None:
        """Ends the watch."""
        self._notify.close()


def polling_is_forced() -> bool:
    """Whether the user has told watchfiles not to rely on events."""
    return os.environ.get("WATCHFILES_FORCE_POLLING", "false").lower() not in ("", "false", "disable", "disabled")
