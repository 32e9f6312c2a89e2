"""The kill switch: a file in the state folder, so that it holds with or without a daemon and across restarts."""

from contextlib import suppress
from pathlib import Path

from .state import private_folder, write_atomically

_FILE_NAME = "halt"


def halt_reason(home: Path) -> str | None:
    """None if there is no halt. A switch that cannot be read counts as thrown."""
    try:
        return (home / _FILE_NAME).read_text("utf-8", "replace").strip() or "no reason given"
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        return f"{home / _FILE_NAME} cannot be read ({error.strerror})"


def set_halt(home: Path, reason: str) -> None:
    """An empty file takes no room, so the switch is thrown even when the disk is too full for the reason."""
    switch = private_folder(home) / _FILE_NAME
    switch.touch(0o600)
    with suppress(OSError):
        write_atomically(switch, reason.encode())


def clear_halt(home: Path) -> None:
    (home / _FILE_NAME).unlink(missing_ok=True)
