"""Remembers that a conversation has not had its handoff yet, so that a later event can bring what its start missed."""

import os
from contextlib import suppress

_MAX_TRIES = 3
_FRESH, _COMPACTED = "s", "c"


class DueHandoff:
    """A small file in the state folder, with one letter for each try. Where it cannot be written, there is one try."""

    def __init__(self, home: str, conversation: str) -> None:
        self._folder = os.path.join(home, "handoffs-due")
        self._file = os.path.join(self._folder, conversation.encode("utf-8", "replace").hex()[-200:] or "unnamed")
        self.compacted = False
        """Whether the start that was missed followed a compaction."""
        self.is_last_try = False

    def begin(self, *, compacted: bool) -> None:
        """Counts the first try, at a conversation's start."""
        self.compacted = compacted
        with suppress(OSError):
            os.makedirs(self._folder, 0o700, exist_ok=True)
            with open(self._file, "w", encoding="ascii", opener=_open_private) as file:
                file.write(_COMPACTED if compacted else _FRESH)

    def try_again(self) -> bool:
        """Says whether the handoff is still due, and if so counts another try."""
        with suppress(OSError, ValueError), open(self._file, "r+", encoding="ascii") as file:
            tries = file.read()
            self.compacted = tries.startswith(_COMPACTED)
            if len(tries) < _MAX_TRIES:
                file.write(_FRESH)
                self.is_last_try = len(tries) + 1 == _MAX_TRIES
                return True
            self.settle()
        return False

    def settle(self) -> None:
        """Notes that nothing is due any more."""
        with suppress(OSError):
            os.unlink(self._file)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
