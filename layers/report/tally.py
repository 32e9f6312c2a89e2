"""Adds up a project's transcripts. Rows go to a temporary database, so memory does not grow with their number."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

import apsw
from cachetools import LRUCache

from ..text.tokens import count_tokens
from ..transcripts.events import CountedElsewhere, Damaged, FileRead, Transcript, Usage
from ..transcripts.sources import modified, read_events

_SAMPLES = 8
_SAMPLE_CHARS = 250
_MAX_DENSITIES = 20_000

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE usage (client, key, day, uncached, cached, written, PRIMARY KEY (client, key)) WITHOUT ROWID;
CREATE TABLE elsewhere (key PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE reads (client, key, day, conversation, path, tokens, PRIMARY KEY (client, key)) WITHOUT ROWID;
BEGIN;
"""
_ADD_USAGE = """
INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET
    day = min(day, ?3),
    uncached = iif(?4 + ?5 + ?6 > uncached + cached + written, ?4, uncached),
    cached = iif(?4 + ?5 + ?6 > uncached + cached + written, ?5, cached),
    written = iif(?4 + ?5 + ?6 > uncached + cached + written, ?6, written)
"""
_ADD_READ = "INSERT INTO reads VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET day = min(day, ?3)"


class TokenUse(NamedTuple):
    """The tokens that one client used on one day."""

    day: str
    client: str
    responses: int
    uncached: int
    cached: int
    written: int


class Reads(NamedTuple):
    """All the reads of one file, added up."""

    path: str
    reads: int
    conversations: int
    tokens: int
    largest: int


class Tally:
    """The totals of tokens and reads. Each counts once, in however many transcripts it stands."""

    def __init__(self, zone: tzinfo, name_of: Callable[[str], str]) -> None:
        """`name_of` gives the one name under which the reads of a file are added up."""
        self._zone, self._name_of = zone, name_of
        self._db = apsw.Connection("")
        self._db.execute(_SCHEMA).fetchall()
        self._densities: LRUCache[int, float] = LRUCache(_MAX_DENSITIES)
        self.skipped_records = 0
        self.unreadable_files = 0

    def close(self) -> None:
        """Deletes the temporary database."""
        self._db.close()

    def add_all(self, transcripts: Sequence[Transcript], since: str) -> None:
        """Counts the transcripts from the day `since`. Older ones are read too: they say what a newer one repeats."""
        for number, transcript in enumerate(transcripts):
            try:
                self._add(number, transcript)
            except OSError:
                self.unreadable_files += 1
        self._db.execute(
            "DELETE FROM usage WHERE day < ? OR key IN elsewhere OR uncached + cached + written = 0", [since]
        )
        self._db.execute("DELETE FROM reads WHERE day < ?", [since])
        self._db.execute("CREATE INDEX by_path ON reads (path, tokens, conversation)")

    def spent(self) -> list[TokenUse]:
        """The tokens used, by day and client."""
        sums = "count(*), sum(uncached), sum(cached), sum(written)"
        return [
            TokenUse(*row) for row in self._rows(f"SELECT day, client, {sums} FROM usage GROUP BY 1, 2 ORDER BY 1, 2")
        ]

    def all_reads(self) -> tuple[int, int]:
        """How many reads there were, and their tokens."""
        return next(self._rows("SELECT count(*), coalesce(sum(tokens), 0) FROM reads"))

    def largest_reads(self) -> Iterator[Reads]:
        """The files, by their largest single read."""
        return self._by_file("ORDER BY max(tokens) DESC, path")

    def repeated_reads(self) -> Iterator[Reads]:
        """The files that were read more than once, the costliest first."""
        return self._by_file("HAVING count(*) > 1 ORDER BY sum(tokens) DESC, path")

    def tokens_if_capped(self, path: str, cap: int) -> int:
        """What the reads of a file come to if none is larger than `cap`."""
        return next(self._rows("SELECT sum(min(tokens, ?)) FROM reads WHERE path = ?", cap, path))[0]

    def _by_file(self, order: str) -> Iterator[Reads]:
        columns = "path, count(*), count(DISTINCT conversation), sum(tokens), max(tokens)"
        return (Reads(*row) for row in self._rows(f"SELECT {columns} FROM reads GROUP BY path {order}"))

    def _rows(self, query: str, *values: str | int) -> Iterator[Any]:
        return self._db.execute(query, values)

    def _add(self, number: int, transcript: Transcript) -> None:
        client, run = transcript.client, self._db.cursor().execute
        day = self._day(modified(transcript.path))
        for event in read_events(transcript):
            match event:
                case Usage(key, at, uncached, cached, written):
                    day = self._day(at) or day
                    run(_ADD_USAGE, (client, key, day, uncached, cached, written))
                case CountedElsewhere(key):
                    run("INSERT OR IGNORE INTO elsewhere VALUES (?)", (key,))
                case Damaged(records):
                    self.skipped_records += records
                case FileRead(key, at, path, text):
                    day = self._day(at) or day
                    run(_ADD_READ, (client, key, day, number, self._name_of(path), self._tokens(client, path, text)))

    def _tokens(self, client: str, path: str, text: str) -> int:
        """Counting is slow, so one client's reads of one file, within a factor of two in length, share a density."""
        kind = hash((client, path, len(text).bit_length()))
        if kind not in self._densities:
            self._densities[kind] = _density(text)
        return round(self._densities[kind] * len(text))

    def _day(self, at: float) -> str:
        return datetime.fromtimestamp(at, self._zone).date().isoformat() if at else ""


def _density(text: str) -> float:
    """Tokens for each character: exact for short text, else from a few evenly spread samples."""
    if len(text) > _SAMPLES * _SAMPLE_CHARS:
        stride = len(text) // _SAMPLES
        starts = (number * stride + (stride - _SAMPLE_CHARS) // 2 for number in range(_SAMPLES))
        text = "".join(text[start : start + _SAMPLE_CHARS] for start in starts)
    return count_tokens(text) / max(len(text), 1)
