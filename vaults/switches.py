"""Which projects and conversations have their hooks switched off. It is the user's choice, so no project holds it.

A switch is an empty file, which a full disk still takes. The hook imports this, so it keeps to the
standard library.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from .locations import index_file
from .state import private_folder
from .worktrees import same_place_in_worktrees

_FOLDER = "hooks-off"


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
