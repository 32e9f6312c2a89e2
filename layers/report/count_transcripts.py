"""Counts the tokens and the reads of files in a project's transcripts, with subagents and what was taken back.

A read is a call of the agent's tool for that, or a shell command that only prints one file. Its tokens are estimated.
Rows go to a temporary database, so memory does not grow with their number.
"""

import os
from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import apsw
from cachetools import LRUCache

from ..indexing.visible_files import VisibleFiles
from ..parsing.languages import language_of
from ..parsing.outline import Document
from ..ridges.file import fold_outline
from ..text.decoding import storable
from ..text.display import counted
from ..text.tokens import count_tokens
from ..transcripts.events import CountedElsewhere, Damaged, FileRead, Transcript, Usage
from ..transcripts.sources import modified, read_events
from .figures import FileReads, ReadFigures, Tokens

_SAMPLES = 8
_SAMPLE_CHARS = 250
_MAX_DENSITIES = 20_000
_CACHED_NAMES = 10_000
_LISTED_FILES, _MOST_TRIED, _OPENED_AT_ONCE = 10, 300, 15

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


class Tally:
    """The totals of tokens and reads. Each counts once, in however many transcripts it stands."""

    def __init__(self, root: Path, zone: tzinfo) -> None:
        """Days begin in `zone`."""
        self._zone, self._name_of = zone, lru_cache(_CACHED_NAMES)(partial(_name_in, root))
        self._db = apsw.Connection("")
        self._db.execute(_SCHEMA).fetchall()
        self._densities: LRUCache[int, float] = LRUCache(_MAX_DENSITIES)
        self._skipped_records = self._unreadable_files = 0

    def close(self) -> None:
        """Deletes the temporary database."""
        self._db.close()

    def add_all(self, transcripts: Sequence[Transcript], since: str) -> None:
        """Counts the transcripts from the day `since`. Older ones are read too: they say what a newer one repeats."""
        for number, transcript in enumerate(transcripts):
            try:
                self._add(number, transcript)
            except OSError:
                self._unreadable_files += 1
        self._db.execute(
            "DELETE FROM usage WHERE day < ? OR key IN elsewhere OR uncached + cached + written = 0", [since]
        )
        self._db.execute("DELETE FROM reads WHERE day < ?", [since])
        self._db.execute("CREATE INDEX by_path ON reads (path, tokens, conversation)")

    def tokens_by(self, column: Literal["client", "day"]) -> dict[str, Tokens]:
        """The tokens that were used."""
        sums = "count(*), sum(uncached), sum(cached), sum(written)"
        rows = self._rows(f"SELECT {column}, {sums} FROM usage GROUP BY 1 ORDER BY 1")
        return {name: Tokens.counted(*counts) for name, *counts in rows}

    def reading(self, visible: VisibleFiles) -> ReadFigures:
        """All the reads, with the largest and the most repeated among the files that may be named."""
        unnamed: set[str] = set()
        largest, repeated = (
            list(islice(self._nameable(order, visible, unnamed), _LISTED_FILES))
            for order in ("ORDER BY max(tokens) DESC, path", "HAVING count(*) > 1 ORDER BY sum(tokens) DESC, path")
        )
        reads, tokens = next(self._rows("SELECT count(*), coalesce(sum(tokens), 0) FROM reads"))
        return ReadFigures(reads=reads, tokens=tokens, largest=largest, repeated=repeated, unnamed=len(unnamed))

    def notes(self) -> list[str]:
        """What could not be counted."""
        left_out = [
            ("half written, damaged or too long", self._skipped_records, "record"),
            ("unreadable", self._unreadable_files, "transcript"),
        ]
        return [f"left out as {why}: {counted(count, noun)}" for why, count, noun in left_out if count]

    def _nameable(self, order: str, visible: VisibleFiles, unnamed: set[str]) -> Iterator[FileReads]:
        """The files in this order, opened a few at a time. Those that are passed over are added to `unnamed`."""

        def allowed_by_name() -> Iterator[str]:
            for (path,) in self._rows(f"SELECT path FROM reads GROUP BY path {order}"):
                if os.path.isabs(path) or visible.tier_by_name(path) > visible.ceiling:
                    unnamed.add(path)
                else:
                    yield path

        candidates = islice(allowed_by_name(), _MOST_TRIED)
        while batch := list(islice(candidates, _OPENED_AT_ONCE)):
            visible.prepare(batch)
            for path in batch:
                if may_name(visible, path):
                    yield self._reads_of(path, visible.view(path).document)
                else:
                    unnamed.add(path)

    def _reads_of(self, path: str, document: Document | None) -> FileReads:
        ridge = fold_outline(document.outline, document.text).tokens if document and document.outline.symbols else None
        names = "reads", "conversations", "tokens", "largest", "as_ridges"
        sums = "count(*), count(DISTINCT conversation), sum(tokens), max(tokens), sum(min(tokens, ifnull(?, tokens)))"
        row = next(self._rows(f"SELECT {sums} FROM reads WHERE path = ?", ridge, path))
        return FileReads(path=path, ridge=ridge, **dict(zip(names, row, strict=True)))

    def _rows(self, query: str, *values: str | int | None) -> Iterator[Any]:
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
                    self._skipped_records += records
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


def may_name(visible: VisibleFiles, path: str) -> bool:
    """Whether a report may show this file's name.

    A note that is gone or unreadable may have been private by its front matter. Code has none.
    """
    state = "hidden" if os.path.isabs(path) else visible.view(path).state
    return state == "text" or (state != "hidden" and language_of(path) is not None)


def _name_in(root: Path, path: str) -> str:
    """The name under which a read file is counted: relative to the root, through any link; absolute outside it."""
    real = Path(os.path.realpath(root / path.replace("\0", " ")))
    name = real.relative_to(root).as_posix() if real.is_relative_to(root) else str(real)
    return storable(name)


def _density(text: str) -> float:
    """Tokens for each character: exact for short text, else from a few evenly spread samples."""
    if len(text) > _SAMPLES * _SAMPLE_CHARS:
        stride = len(text) // _SAMPLES
        starts = (number * stride + (stride - _SAMPLE_CHARS) // 2 for number in range(_SAMPLES))
        text = "".join(text[start : start + _SAMPLE_CHARS] for start in starts)
    return count_tokens(text) / max(len(text), 1)
