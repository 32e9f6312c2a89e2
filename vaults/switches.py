"""Which projects and conversations have their hooks switched off. It is the user's choice, so no project holds it.

A switch is an empty file, which a full disk still takes. The hook imports this, so it keeps to the
standard library.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .index.locations import index_file
from .roots import same_place_in_worktrees
from .state import private_folder, write_atomically

_FOLDER = "hooks-off"

_FILE_NAME = "halt"


def hooks_are_off(home: Path, root: Path) -> bool:
    """The switch holds in every worktree, since an agent may make one and move into it."""
    return (home / _FOLDER).is_dir() and any(mark.exists() for mark in _project_marks(home, root))


def switch_hooks(home: Path, root: Path, *, off: bool) -> None:
    for mark in _project_marks(home, root):
        _set(home, mark, off)


def conversation_is_off(home: Path, conversation: str) -> bool:
    """In every project, since an agent changes folders."""
    return _conversation_mark(home, conversation).exists()


def switch_conversation(home: Path, conversation: str, *, off: bool) -> None:
    _set(home, _conversation_mark(home, conversation), off)


def _set(home: Path, mark: Path, off: bool) -> None:
    if off:
        private_folder(home, _FOLDER)
        mark.touch(0o600)
    else:
        mark.unlink(missing_ok=True)


def _project_marks(home: Path, root: Path) -> Iterator[Path]:
    return (home / _FOLDER / index_file(home, place).parent.name for place in (root, *same_place_in_worktrees(root)))


def _conversation_mark(home: Path, conversation: str) -> Path:
    return home / _FOLDER / hashlib.sha256(conversation.encode("utf-8", "replace")).hexdigest()[:32]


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
