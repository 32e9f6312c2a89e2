"""Counts the bytes that queries served, and the size of the files that they pointed into. It holds no names."""

import json
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import NamedTuple

from .roots import file_stamp
from .state import index_folder, locked, write_atomically

FORMAT = 1
_FLUSH_SECONDS = 60.0
_LOCK_SECONDS = 0.2


class Totals(NamedTuple):
    """What queries have served since a date."""

    answers: int = 0
    served_bytes: int = 0
    file_bytes: int = 0
    since: str = ""

    def plus(self, later: "Totals") -> "Totals":
        """These counts and later ones together."""
        return Totals(
            answers=self.answers + later.answers,
            served_bytes=self.served_bytes + later.served_bytes,
            file_bytes=self.file_bytes + later.file_bytes,
            since=self.since or later.since,
        )


class UsageCounter:
    """Counts one project's answers in memory, and adds them to a file now and then. It never raises."""

    def __init__(self, home: Path, root: Path) -> None:
        self._file = index_folder(home, root) / "served.json"
        self._lock = threading.Lock()
        self._unsaved = Totals()
        self._last_flush = time.monotonic()

    def add(self, served_bytes: int, files: Iterable[Path | str]) -> None:
        """Counts one answer, and the files that it points into. An answer with none still counts."""
        file_bytes = sum(stamp[0] for file in set(files) if (stamp := file_stamp(file)))
        with self._lock:
            self._unsaved = self._unsaved.plus(Totals(1, served_bytes, file_bytes, date.today().isoformat()))
            if time.monotonic() - self._last_flush >= _FLUSH_SECONDS:
                self._flush(wait=0)

    def totals(self) -> Totals:
        """The saved counts and the unsaved ones together."""
        with self._lock:
            return (self._read_file() or Totals()).plus(self._unsaved)

    def close(self) -> None:
        """Saves what has been counted."""
        with self._lock:
            self._flush(_LOCK_SECONDS)

    def _flush(self, wait: float) -> None:
        self._last_flush = time.monotonic()
        if not self._unsaved.answers:
            return
        with suppress(OSError), locked(self._file.with_suffix(".lock"), wait) as acquired:
            saved = self._read_file() if acquired else None
            if saved is not None:
                record = {"format": FORMAT} | saved.plus(self._unsaved)._asdict()
                write_atomically(self._file, json.dumps(record).encode())
                self._unsaved = Totals()

    def _read_file(self) -> Totals | None:
        """The saved counts. A damaged file starts the count again. None for a newer format, which is left alone."""
        with suppress(OSError, ValueError, TypeError, KeyError, OverflowError):
            record = json.loads(self._file.read_bytes())
            if record["format"] > FORMAT:
                return None
            answers, served_bytes, file_bytes = (int(record[name]) for name in Totals._fields[:3])
            return Totals(answers, served_bytes, file_bytes, date.fromisoformat(record["since"]).isoformat())
        return Totals()
