"""Remembers which files, folders and tables were already there, and empty, so that an uninstall leaves them.

Any other that an uninstall empties was made by an install. Without this record only empty things can be lost.
"""

import json
from pathlib import Path

from ...vaults.state import private_folder, write_atomically
from .document import Keys

_FILE = "found-empty.v1.json"


class Empties:
    def __init__(self, home: Path) -> None:
        self._home = home
        try:
            self._saved = {tuple(place) for place in json.loads((home / _FILE).read_bytes())}
        except (OSError, ValueError, TypeError):
            self._saved = set()
        self._places = set(self._saved)

    def note(self, path: Path, keys: Keys, *, there: bool, empty: bool) -> None:
        """Call it before an install fills the place. One that is already filled keeps its earlier record."""
        if not there:
            self._places.discard((str(path), *keys))
        elif empty:
            self._places.add((str(path), *keys))

    def was_there(self, path: Path, keys: Keys = ()) -> bool:
        return (str(path), *keys) in self._places

    def save(self) -> None:
        if self._places != self._saved:
            write_atomically(private_folder(self._home) / _FILE, json.dumps(sorted(self._places)).encode())
            self._saved = set(self._places)
